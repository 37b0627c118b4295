"""Puts a folder into the cache whole or not at all, whatever else is running or gets interrupted."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ttprobe._contract.errors import NotReady
from ttprobe._contract.progress import Progress


def install_folder(target: Path, make: Callable[[Path], Path], progress: Progress) -> None:
    """Unless `target` exists, calls `make(scratch)` and renames the folder that it returns to `target`."""
    scratch = target.with_name(f".{target.name}.partial")
    with writing_to_cache(target.parent), _lock(target.with_name(f".{target.name}.lock"), progress):
        if target.exists():
            return
        shutil.rmtree(scratch, ignore_errors=True)  # What a killed set-up left.
        scratch.mkdir()
        try:
            make(scratch).rename(target)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def writing_to_cache(folder: Path) -> Iterator[None]:
    """Makes `folder`, and turns a failure to write there into a refusal."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise NotReady(
            f"Cannot write to {folder}: {error.strerror or error}. "
            "Set TTPROBE_CACHE to a writable folder with 1 GB or more free."
        ) from None


@contextmanager
def _lock(path: Path, progress: Progress) -> Iterator[None]:
    """The kernel drops this lock with its holder, so none is ever stale."""
    import fcntl  # Not on Windows, where this module must still import.

    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress.detail("waiting for another ttprobe that is fetching it", lasting=True)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
