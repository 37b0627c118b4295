"""Tenstorrent's release of the ttsim library, checked against the digest that GitHub publishes for it."""

from __future__ import annotations

import json
import platform
import re
import tempfile
from pathlib import Path

from ttprobe import NotReady, UsageError
from ttprobe.plugin import Progress, Unreachable, cache_dir, download

PINNED_TAG = "v1.11.4"
ARCHITECTURES = ("bh", "wh")
RELEASE_API = "https://api.github.com/repos/tenstorrent/ttsim/releases/tags"
RELEASES = "https://github.com/tenstorrent/ttsim/releases"


def find_ttsim(arch: str = "bh", tag: str = PINNED_TAG) -> Path | None:
    """The cached library of that release. Downloads nothing."""
    library = _cached_library(arch, tag)
    return library if library.is_file() else None


def download_ttsim(progress: Progress, arch: str = "bh", tag: str = PINNED_TAG) -> Path:
    """The library of that release, alone in its folder; downloaded unless it is cached."""
    if cached := find_ttsim(arch, tag):
        return cached
    if platform.system() != "Linux":
        raise NotReady(f"ttsim is released for Linux only, and this is {platform.system()}.")
    library = _cached_library(arch, tag)
    url = f"{RELEASES}/download/{tag}/{library.name}"
    progress.step(f"Downloading ttsim {tag} from Tenstorrent")
    try:
        download(url, library, _published_sha256(tag, library.name, progress), progress)
    except Unreachable as unreachable:
        raise NotReady(
            f"ttsim {tag} is not installed. {unreachable}\n"
            f"Fetch {url} another way, or build it from source, and put it at {library}."
        ) from None
    finally:
        progress.clear()
    return library


def _cached_library(arch: str, tag: str) -> Path:
    if arch not in ARCHITECTURES:
        raise UsageError(f"ttsim has no architecture {arch!r}. Choose from: {', '.join(ARCHITECTURES)}.")
    if not re.fullmatch(r"\w[\w.-]*", tag):
        raise UsageError(f"{tag!r} is not a release tag. One looks like {PINNED_TAG}.")
    flavour = f"{arch}_aarch64" if platform.machine() == "aarch64" else arch
    return cache_dir() / "ttsim" / f"{tag}-{flavour}" / f"libttsim_{flavour}.so"


def _published_sha256(tag: str, name: str, progress: Progress) -> str:
    url = f"{RELEASE_API}/{tag}"
    try:
        with tempfile.TemporaryDirectory() as folder:
            download(url, answer := Path(folder, "release.json"), None, progress)
            release = json.loads(answer.read_bytes())
        digests = {asset["name"]: str(asset.get("digest")) for asset in release["assets"]}
    except Unreachable as unreachable:
        if unreachable.status == 404:
            raise NotReady(f"ttsim has no release {tag}. See {RELEASES}.") from None
        raise
    except (ValueError, KeyError, TypeError):
        raise Unreachable(url, "its answer does not describe a release") from None
    if name not in digests:
        raise NotReady(f"ttsim {tag} has no {name}. Choose another release from {RELEASES}.")
    if not digests[name].startswith("sha256:"):
        raise NotReady(f"ttsim {tag} has no sha256 to check {name} by. Choose a newer one from {RELEASES}.")
    return digests[name].removeprefix("sha256:")
