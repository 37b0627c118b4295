"""What the script's process tells the command: a line for each event, so that a crash loses nothing."""

from __future__ import annotations

import contextlib
import errno
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ttprobe import NotReady
from ttprobe.plugin import Ended

_FILE = "journal.jsonl"
_LOST = "lost-to-errno-"


@dataclass(frozen=True)
class Order:
    """What a command asks of the script's process."""

    folder: str
    """For the journal, and the files beside it."""
    target: str
    is_test: bool
    arguments: list[str]


@dataclass
class Story:
    """What a journal tells of the script as a whole. A subclass reads the events of its ops."""

    notes: list[str] = field(default_factory=list)
    started: bool = False
    ended: bool = False
    fault: str | None = None
    only_asserted: bool = False
    """Nothing went wrong but the script's own checks."""
    fault_is_expected: bool = False
    """An assertion on the mock's outputs failed."""
    is_whole: bool = False
    """The script ran to its end, or to a last check of the mock's outputs."""
    ran_on: bool = False
    """Tests failed, and pytest went on to the others."""
    needs_dispatch: str | None = None
    """The script must start again, on a device that is made ready for this dispatch."""
    _dead_thread: str | None = None

    def follow(self, folder: Path) -> None:
        for mark in folder.glob(f"{_LOST}*"):
            raise NotReady(
                f"What the script did could not be kept in {folder.parent}: "
                f"{os.strerror(int(mark.name.removeprefix(_LOST)))}. "
                "Nothing was written. Make room there, or name another folder in TMPDIR."
            )
        with contextlib.suppress(FileNotFoundError), (folder / _FILE).open("rb") as lines:
            for line in lines:
                if line.endswith(b"\n"):  # or it was cut short
                    event, fields = json.loads(line)
                    getattr(self, f"_on_{event}")(**fields)
        if self._dead_thread and self.is_whole:
            self.fault, self.is_whole = f"had a thread that raised {self._dead_thread}", False

    def end(self, ended: Ended) -> None:
        """Takes in what only the command could see."""
        if not self.started:
            raise NotReady(f"The script was not started: its Python {ended.fault or 'ended at once'}.")
        if not self.ended or (self.fault and ended.fault and "status" not in ended.fault):
            self.fault = ended.fault or "left Python before its end"
            self.is_whole = self.ran_on = self.only_asserted = False

    def _on_start(self) -> None:
        self.started = True

    def _on_note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _on_needs_dispatch(self, dispatch: str) -> None:
        self.needs_dispatch = dispatch

    def _on_thread_died(self, error: str) -> None:
        self._dead_thread = self._dead_thread or error

    def _on_end(
        self, fault: str | None, expected: bool, is_whole: bool, ran_on: bool = False, asserted: bool = False
    ) -> None:
        self.ended, self.fault, self.fault_is_expected, self.is_whole = True, fault, expected, is_whole
        self.ran_on, self.only_asserted = ran_on, asserted


class Journal:
    """A write that fails never stops the script. The command learns of it, and keeps nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = (folder / _FILE).open("wb")

    def tell(self, event: str, **fields: Any) -> None:
        """`event` and `fields` are those of an `_on_` method of the `Story` that reads it."""
        with self._noting_loss():
            self._file.write(json.dumps([event, fields], default=asdict).encode() + b"\n")
            self._file.flush()

    def keep(self, name: str, content: Callable[[], bytes]) -> None:
        """A file beside the journal, unless there is one of that name."""
        if not (self._folder / name).exists():
            with self._noting_loss():
                (self._folder / name).write_bytes(content())

    def discard(self, name: str) -> None:
        (self._folder / name).unlink(missing_ok=True)

    @contextlib.contextmanager
    def _noting_loss(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with contextlib.suppress(FileNotFoundError):  # a new name needs no room on the disk
                (self._folder / _FILE).rename(self._folder / f"{_LOST}{error.errno or errno.EIO}")
