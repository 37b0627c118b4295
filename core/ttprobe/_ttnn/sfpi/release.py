"""Tenstorrent's release of SFPI: the one that a ttnn names, with its hash, in tt_metal/sfpi-version."""

from __future__ import annotations

import platform
import re
from dataclasses import dataclass
from pathlib import Path

from ttprobe._contract.progress import Progress
from ttprobe._system.download import download
from ttprobe._system.paths import cache_dir


@dataclass(frozen=True)
class Release:
    version: str
    url: str
    sha256: str

    @property
    def folder(self) -> Path:
        return cache_dir() / "sfpi" / f"{self.version}-{self.sha256[:12]}"

    @property
    def out_of_reach(self) -> Path:
        """This file says that a download was given up, so that not every run waits for it again."""
        return self.folder.with_name(f"{self.folder.name}.unreachable")

    def fetch(self, scratch: Path, progress: Progress) -> Path:
        from ttprobe._system.archive import unpack_folder  # tarfile is slow to load, and seldom needed.

        archive = scratch / "sfpi.txz"
        download(self.url, archive, self.sha256, progress)
        progress.detail("unpacking")
        with archive.open("rb") as stream:
            return unpack_folder(stream, "sfpi", scratch)


def pinned_version(root: Path) -> str | None:
    """The SFPI that the ttnn at `root` was built for, whether or not this machine has a release of it."""
    return _fields(root).get("version") or None


def named_release(root: Path) -> Release | None:
    """None when the ttnn at `root` names no release for this machine."""
    fields = _fields(root)
    repository, version = fields.get("repo"), fields.get("version")
    if not repository or not version or fields.get("hashtype") != "sha256":
        return None
    for family in (*_os_families(), "debian"):
        flavour = f"{platform.machine()}_{family}"
        if sha256 := fields.get(f"{flavour}_txz_hash"):
            url = f"{repository}/releases/download/{version}/sfpi_{version}_{flavour}.txz"
            return Release(version, url, sha256)
    return None


def _fields(root: Path) -> dict[str, str]:
    try:
        text = (root / "tt_metal" / "sfpi-version").read_text()
    except OSError:
        return {}
    return dict(re.findall(r"""^sfpi_(\w+)=['"]?([^'"\s]*)""", text, re.MULTILINE))


def _os_families() -> list[str]:
    try:
        system = platform.freedesktop_os_release()
    except OSError:
        return []
    return [system["ID"], *system.get("ID_LIKE", "").split()]
