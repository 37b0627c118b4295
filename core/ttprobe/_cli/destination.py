"""A file that a command writes where a flag says, other than a result file."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ttprobe._contract.errors import UsageError
from ttprobe._results.lines import holds_results
from ttprobe._results.rewriting import is_stream, write_whole
from ttprobe._system.paths import file_digest, state_dir


class Destination:
    """Make it before long work: it refuses at once what `write` would refuse, and leaves nothing behind.

    It replaces only a file that ttprobe wrote there, and that nobody has changed since.
    """

    def __init__(self, path: str | os.PathLike[str], flag: str, *, overwrite: bool | None = None) -> None:
        """`overwrite` is that flag's value, if the command has one. Even then a result file is kept."""
        self.path = Path(os.path.expanduser(path))
        self._flag, self._overwrite = flag, overwrite
        name = hashlib.sha256(os.fsencode(os.path.realpath(self.path))).hexdigest()
        self._receipt = state_dir() / "written" / name
        with self._refusing():
            self._check_writable()
            self._check_replaceable()

    def write(self, content: bytes) -> None:
        """All of it, or the file stays as it was."""
        with self._refusing():
            self._check_replaceable()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(self.path, content)
        with contextlib.suppress(OSError):  # without a receipt, the file only counts as the user's
            if self._holds_data():
                self._receipt.parent.mkdir(parents=True, exist_ok=True)
                self._receipt.write_text(file_digest(self.path))

    def _check_writable(self) -> None:
        try:
            self.path.stat()
        except FileNotFoundError:
            folder = next(parent for parent in Path(os.path.realpath(self.path)).parents if parent.exists())
            tempfile.TemporaryFile(dir=folder).close()
            return
        if self.path.is_dir() or not os.access(self.path, os.W_OK):
            code = errno.EISDIR if self.path.is_dir() else errno.EACCES
            raise OSError(code, os.strerror(code))

    def _check_replaceable(self) -> None:
        if not self._holds_data() or self._is_ours():
            return
        if holds_results(self.path):
            raise UsageError(
                f"{self.path} is a result file, and is left as it is. Choose another {self._flag}."
            )
        if not self._overwrite:
            mend = "remove it" if self._overwrite is None else "add --overwrite"
            raise UsageError(
                f"{self.path} already exists, and is not as ttprobe last wrote it. "
                f"Choose another {self._flag}, or {mend}."
            )

    def _holds_data(self) -> bool:
        found = self.path.stat() if self.path.exists() else None
        return bool(found and found.st_size and not is_stream(self.path, found))

    def _is_ours(self) -> bool:
        return os.path.isfile(self._receipt) and self._receipt.read_text() == file_digest(self.path)

    @contextlib.contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(
                f"Cannot write {self.path}: {error.strerror}. Choose another {self._flag}."
            ) from None
