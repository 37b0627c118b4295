"""A file that a command writes where a flag says, other than a result file."""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ttprobe._contract.errors import UsageError
from ttprobe._results.lines import read_lines
from ttprobe._results.rewriting import write_whole


def write(path: Path, content: bytes, flag: str) -> None:
    with _refusing("write", path, flag):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)


def refuse_unwritable(path: Path, flag: str) -> None:
    """For use before long work. It leaves nothing behind."""
    with _refusing("write", path, flag):
        try:
            path.stat()
        except FileNotFoundError:
            folder = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
            tempfile.TemporaryFile(dir=folder).close()
            return
        if path.is_dir() or not os.access(path, os.W_OK):
            code = errno.EISDIR if path.is_dir() else errno.EACCES
            raise OSError(code, os.strerror(code))


def refuse_result_file(path: Path, flag: str, what: str) -> None:
    with _refusing("open", path, flag):
        if not path.is_file():
            return
        try:
            with path.open("rb") as stream:
                lines = itertools.islice(read_lines(stream), 100)
                holds_results = any(_is_record(value) for line in lines for _, value in line.values)
        except UsageError as error:
            raise UsageError(f"{error} It is left as it is: remove it, or choose another {flag}.") from None
    if holds_results:
        raise UsageError(
            f"{path} is a result file, and the {what} would overwrite it. Choose another {flag}."
        )


def _is_record(record: object) -> bool:
    return isinstance(record, dict) and record.get("type") in ("run", "case")


@contextlib.contextmanager
def _refusing(verb: str, path: Path, flag: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot {verb} {path}: {error.strerror}. Choose another {flag}.") from None
