"""Appends records to the result file, of which it is the only writer."""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import cast

from ttprobe._contract.errors import NotReady, UsageError
from ttprobe._contract.records import AnyRecord, Digests, RunRecord, SourcesRecord
from ttprobe._results.lines import BOM, Line, holds_results, line_of, read_lines
from ttprobe._results.reading import ResultFile, lines_text
from ttprobe._results.rewriting import replacement

_SYNC_SECONDS = 1.0
_RECORD_START = b'{"type": "'


class Recorder:
    def __init__(self, path: Path, run_id: str, observe: Callable[[AnyRecord], None]) -> None:
        """Takes the file's lock, and changes nothing until `begin`."""
        self.path = path = path.expanduser()
        self.run_id = run_id
        self.begun = False
        self._observe = observe
        self._lock = threading.Lock()
        self._synced = 0.0
        self._sources: dict[str, dict[str, str]] = {}
        self._created = not path.exists()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None
        try:
            if not stat.S_ISREG(os.fstat(self._file).st_mode):
                raise UsageError(
                    f"{path} is not a regular file, and results are read back. Choose another --out."
                )
            self._take_lock(self._file)
            if not (self.is_empty or holds_results(path)):
                self._refuse_other_file()
            if os.fstat(self._file).st_nlink == 0:  # the run that held it was refused, and removed it
                raise UsageError(f"Another run has just removed {path}. Try again.")
        except UsageError:
            os.close(self._file)
            raise

    def _refuse_other_file(self) -> None:
        """No flag lets a run replace a file that is not one of results."""
        try:
            ResultFile(self.path, may_be_torn=True)
        except UsageError as error:
            raise UsageError(f"{error} It is left as it is: choose another --out.") from None

    def _take_lock(self, file: int) -> None:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"Another run is writing {self.path}. Wait for it, or choose another --out."
            ) from None
        except OSError:
            pass  # some network file systems have no locks

    @property
    def is_empty(self) -> bool:
        return os.fstat(self._file).st_size == 0

    def folder_beside(self, ending: str) -> Path:
        return self.path.absolute().with_name(f"{self.path.stem}-{ending}")

    def begin(self, run: RunRecord, *, overwrite: bool) -> str | None:
        """Returns a notice, if the file had torn lines."""
        if overwrite:
            os.ftruncate(self._file, 0)
        earlier = None if self.is_empty else ResultFile(self.path, may_be_torn=True)
        notice = self._drop_torn_lines(earlier.torn) if earlier and earlier.torn else None
        size = os.fstat(self._file).st_size
        if size and os.pread(self._file, 1, size - 1) != b"\n":
            self._append(b"\n")  # a whole record may lack only this
        self.write([cast(RunRecord, {**run, "resumes": list(earlier.by_id) if earlier else []})])
        self.begun = True
        return notice

    def _drop_torn_lines(self, torn: list[int]) -> str:
        """Each way takes effect in one step, so a kill meanwhile loses nothing."""
        what = f"a torn record at {lines_text(torn)} of {self.path}"
        try:
            with self.path.open("rb") as stream:
                first = next(line for line in read_lines(stream) if line.torn)
                only_the_end = not (first.values or stream.read(1) or _edited(first))
            if only_the_end:
                os.ftruncate(self._file, first.start)
            elif saved := self._rewrite():
                return f"Dropped {what}. Lines that look edited by hand are now in {saved}."
        except OSError as error:
            return (
                f"Could not drop {what}: {error.strerror}. ttprobe passes over it, but other readers may not."
            )
        return f"Dropped {what}. Every finished case is kept."

    def _rewrite(self) -> Path | None:
        """Returns where it put any lines that look edited."""
        saved = None
        with contextlib.ExitStack() as undo:
            with self.path.open("rb") as old, replacement(self.path) as new:
                for line in read_lines(old):
                    for (start, size), _ in line.values:
                        new.write(line.data[start - line.start :][:size].removeprefix(BOM).strip() + b"\n")
                    if line.torn and _edited(line):
                        with (saved := self.path.with_name(f"{self.path.name}.dropped")).open("ab") as aside:
                            aside.write(line.data)
                # Locked before it has the name, so that no other run can slip in.
                file = os.open(new.name, os.O_RDWR | os.O_APPEND)
                undo.callback(os.close, file)
                self._take_lock(file)
            undo.pop_all()
        self._file, file = file, self._file
        os.close(file)
        return saved

    def write(self, records: Iterable[AnyRecord]) -> None:
        records = list(records)
        data = b"".join(map(line_of, records))
        with self._lock:
            self._append(data)
            for record in records:
                self._observe(record)

    def note_sources(self, probe: str, files: Digests) -> list[str]:
        """Returns those that have changed since they were first noted."""
        known = self._sources.setdefault(probe, {})
        new = {path: digest for path, digest in files.items() if known.get(path) != digest}
        changed = [path for path in new if path in known]
        if new:
            self.write([SourcesRecord(type="sources", run_id=self.run_id, probe=probe, files=new)])
            known.update(new)
        return changed

    def close(self) -> None:
        if self._created and self.is_empty:
            self.path.unlink(missing_ok=True)
        os.close(self._file)

    def _append(self, data: bytes) -> None:
        size = os.fstat(self._file).st_size
        try:
            while data:
                data = data[os.write(self._file, data) :]
            if time.monotonic() - self._synced > _SYNC_SECONDS:  # a hung card can take the host down
                os.fsync(self._file)
                self._synced = time.monotonic()
        except OSError as error:
            if data:  # half a line would swallow the next record that does fit
                with contextlib.suppress(OSError):
                    os.ftruncate(self._file, size)
            raise NotReady(
                f"Cannot write {self.path}: {error.strerror}. Make room; every finished case is kept."
            ) from None


def _edited(line: Line) -> bool:
    """Whether it may be typed in, or a finished record with a slip in it. Those are not ours to destroy."""
    data = line.data.removeprefix(BOM).strip()
    if line.values or b"\0" in data:
        return False
    closed = data.count(b"}") >= data.count(b"{")
    return closed or not _RECORD_START.startswith(data[: len(_RECORD_START)])
