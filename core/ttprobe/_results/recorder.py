"""Appends records to the result file, of which it is the only writer."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import stat
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from ttprobe._contract.errors import NotReady, UsageError
from ttprobe._contract.records import AnyRecord, Digests, RunRecord, SourcesRecord

_SYNC_SECONDS = 1.0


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
            self._take_lock()
            if os.fstat(self._file).st_nlink == 0:  # the run that held it was refused, and removed it
                raise UsageError(f"Another run has just removed {path}. Try again.")
        except UsageError:
            os.close(self._file)
            raise

    def _take_lock(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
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

    def begin(self, run: RunRecord, *, overwrite: bool) -> None:
        if overwrite:
            os.ftruncate(self._file, 0)
        size = os.fstat(self._file).st_size
        if size and os.pread(self._file, 1, size - 1) != b"\n":
            self._append(b"\n")  # a torn last line must not swallow the next record
        self.write([run])
        self.begun = True

    def write(self, records: Iterable[AnyRecord]) -> None:
        records = list(records)
        text = "".join(json.dumps(record, allow_nan=False) + "\n" for record in records)
        with self._lock:
            self._append(text.encode())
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
