"""Replaces a file so that a full disk leaves the old one whole."""

from __future__ import annotations

import contextlib
import errno
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacement(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the place and the permissions of `path` once it is whole. A symlink stays."""
    path = Path(os.path.realpath(path))
    draft = path.with_name(f".ttprobe-{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("x+b") as stream:
            if path.exists():
                old = path.stat()
                with contextlib.suppress(OSError):  # only root may give a file away
                    os.fchown(stream.fileno(), -1, old.st_gid)
                    os.fchown(stream.fileno(), old.st_uid, -1)
                with contextlib.suppress(OSError):  # some file systems have no modes
                    os.fchmod(stream.fileno(), stat.S_IMODE(old.st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_whole(path: Path, content: bytes) -> None:
    """Write all of it, or raise OSError and leave the file as it was."""
    try:
        old = path.stat()
    except FileNotFoundError:
        old = None
    if old and is_stream(path, old):
        with path.open("ab") as stream:
            stream.write(content)
    elif old and (old.st_nlink > 1 or old.st_uid != os.geteuid() or not os.access(path, os.W_OK)):
        _overwrite(path, content)  # a new file would lose its other names, its owner or its protection
    else:
        try:
            with replacement(path) as draft:
                draft.write(content)
        except OSError as error:
            # Its folder may be closed to us, or the file may be mounted into a container.
            if not old or error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY):
                raise
            _overwrite(path, content)


def is_stream(path: Path, found: os.stat_result) -> bool:
    """Also /dev/stdout where the shell has sent it to a file."""
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(found, os.fstat(descriptor)):
                return True
    return not stat.S_ISREG(found.st_mode) or os.path.abspath(path).startswith(("/dev/fd/", "/proc/"))


def _overwrite(path: Path, content: bytes) -> None:
    """No block is freed until the end, so there is room to put the old bytes back."""
    with path.open("r+b", buffering=0) as stream:
        size, old, done = path.stat().st_size, stream.read(len(content)), 0
        try:
            while done < len(content):
                done += os.pwrite(stream.fileno(), content[done:], done)
            os.fsync(stream.fileno())
        except BaseException:
            stream.truncate(size)
            os.pwrite(stream.fileno(), old[:done], 0)
            raise
        stream.truncate(done)
