"""Tenstorrent's release of SFPI: the one that a ttnn names, with its hash, in tt_metal/sfpi-version."""

from __future__ import annotations

import platform
from dataclasses import dataclass
from pathlib import Path

from ttprobe.plugin import Progress, cache_dir, download, sfpi_pin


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
        from ttprobe_setup.sfpi.archive import unpack_folder  # tarfile is slow to load, and seldom needed.

        archive = scratch / "sfpi.txz"
        download(self.url, archive, self.sha256, progress)
        progress.detail("unpacking")
        with archive.open("rb") as stream:
            return unpack_folder(stream, "sfpi", scratch)


def named_release(root: Path) -> Release | None:
    """None when the ttnn at `root` names no release for this machine."""
    fields = sfpi_pin(root)
    repository, version = fields.get("repo"), fields.get("version")
    if not repository or not version or fields.get("hashtype") != "sha256":
        return None
    for family in (*_os_families(), "debian"):
        flavour = f"{platform.machine()}_{family}"
        if sha256 := fields.get(f"{flavour}_txz_hash"):
            url = f"{repository}/releases/download/{version}/sfpi_{version}_{flavour}.txz"
            return Release(version, url, sha256)
    return None


def _os_families() -> list[str]:
    try:
        system = platform.freedesktop_os_release()
    except OSError:
        return []
    return [system["ID"], *system.get("ID_LIKE", "").split()]
