"""Unpacks one folder of a tar stream, and nothing outside the destination."""

from __future__ import annotations

import tarfile
from pathlib import Path, PurePosixPath
from typing import IO

from ttprobe import NotReady


def unpack_folder(stream: IO[bytes], folder: str, destination: Path) -> Path:
    """Returns where the archive's `folder` now is, below `destination`."""
    unpacked = destination.resolve() / folder
    try:
        with tarfile.open(fileobj=stream, mode="r|*") as tar:
            # Pythons before 3.10.12 have no filters; _stays_inside guards them all.
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            for member in tar:
                if PurePosixPath(member.name).is_relative_to(folder):
                    if not _stays_inside(member, destination, unpacked):
                        raise tarfile.TarError(f"{member.name} is not a plain part of {folder}")
                    tar.extract(member, destination)
    except tarfile.TarError as error:
        raise NotReady(f"The downloaded archive was not installed: {error}.") from None
    if not unpacked.is_dir():
        raise NotReady(f"The downloaded archive was not installed: it has no {folder} folder.")
    return unpacked


def _stays_inside(member: tarfile.TarInfo, destination: Path, boundary: Path) -> bool:
    path = destination / member.name
    touched = [path]
    if member.issym():
        touched.append(path.parent / member.linkname)
    elif member.islnk():
        touched.append(destination / member.linkname)
    return not member.isdev() and all(each.resolve().is_relative_to(boundary) for each in touched)
