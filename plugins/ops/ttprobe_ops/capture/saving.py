"""Puts a generated file in place, with its values beside it."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import signal
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from ttprobe import UsageError
from ttprobe.plugin import write_whole
from ttprobe.views import printable

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Destination:
    file: Path
    overwrite: bool = False

    @property
    def values_folder(self) -> Path:
        return self.file.with_name(f"{self.file.stem}_values")

    def check(self, script: Path) -> None:
        """Before the script runs, which may take long."""
        file, folder = self.file, self.file.parent
        if file.suffix != ".py":
            raise _refusal(f"--to {file} must end in .py.")
        if file.stem in ("torch", "ttnn", "ttprobe", "pathlib"):
            raise _refusal(f"{file} would hide the module {file.stem}. Choose another --to.")
        if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
            raise _refusal(f"Cannot write {file}: {folder} is no folder that you may write to.")
        if os.path.exists(file) and file.samefile(script):
            raise _refusal(f"--to {file} is the script itself. Choose another file.")
        if os.path.isdir(file):
            raise _refusal(f"--to {file} is a folder. Name a file.")
        self._check_absent()

    def write(self, text: str, values: Mapping[str, Path]) -> None:
        """`values` maps a name in the values' folder to the file to copy there.

        All is written, or what was there stays: nothing old is replaced until everything new is on the disk.
        """
        self._check_absent()  # the script may have made it
        try:
            with contextlib.ExitStack() as stack:
                if values and not self.values_folder.is_dir():
                    self.values_folder.mkdir()
                    stack.callback(_remove_if_empty, self.values_folder)
                if values:
                    drafts = Path(stack.enter_context(TemporaryDirectory(prefix=".", dir=self.values_folder)))
                for name, source in values.items():
                    with source.open("rb") as old, (drafts / name).open("wb") as new:
                        shutil.copyfileobj(old, new)
                        new.flush()
                        os.fsync(new.fileno())
                held = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
                stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, held)
                write_whole(self.file, text.encode())
                for name in values:
                    (drafts / name).replace(self.values_folder / name)
        except OSError as error:
            raise _refusal(f"Cannot write {self.file}: {error.strerror}.") from None

    def _check_absent(self) -> None:
        for path in () if self.overwrite else filter(os.path.lexists, (self.file, self.values_folder)):
            raise _refusal(f"{path} already exists. Add --overwrite to replace it, or choose another --to.")


def note_signals() -> list[int]:
    """The first one ends the script; the command then decides what to keep."""
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    for number in ENDING_SIGNALS:
        if (previous := signal.getsignal(number)) != signal.SIG_IGN:
            signal.signal(number, interrupt)
            click.get_current_context().call_on_close(functools.partial(signal.signal, number, previous))
    return received


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _refusal(text: str) -> UsageError:
    return UsageError(printable(text))
