"""Puts a folder into the cache whole or not at all, whatever else is running or gets interrupted."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from ttprobe.plugin import Progress, writing_to_cache


def install_folder(target: Path, make: Callable[[Path], Path], progress: Progress) -> None:
    """Unless `target` exists, calls `make(scratch)` and renames the folder that it returns to `target`."""
    scratch = target.with_name(f".{target.name}.partial")
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    with writing_to_cache(target.parent), _held(lock, progress):
        if target.exists():
            return
        shutil.rmtree(scratch, ignore_errors=True)  # What a killed set-up left.
        scratch.mkdir()
        try:
            make(scratch).rename(target)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _held(lock: FileLock, progress: Progress) -> AbstractContextManager[object]:
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        progress.detail("waiting for another ttprobe that is fetching it", lasting=True)
        return lock.acquire()
