"""Where ttprobe keeps things. It writes nothing into the working directory."""

from __future__ import annotations

import os
import re
from pathlib import Path


def cache_dir() -> Path:
    """What can be fetched or built again: environments, SFPI, ttsim, compiled kernels."""
    return _folder("TTPROBE_CACHE", "XDG_CACHE_HOME", ".cache")


def state_dir() -> Path:
    """What cannot: the results and logs of runs."""
    return _folder("TTPROBE_STATE", "XDG_STATE_HOME", ".local/state")


def kernel_cache_dir() -> Path:
    return Path(os.environ.get("TT_METAL_CACHE") or cache_dir() / "kernels")


def kernel_links_dir() -> Path:
    return cache_dir() / "links"


def is_one_word(path: str | Path) -> bool:
    """Whether it survives ttnn's compiler commands, which quote nothing."""
    return not re.search(r"""[\s'"`$&;|<>()\\]""", str(path))


def unlinked(kernel: str | Path) -> Path:
    """The user's own path of a kernel that `tt.Program` handed to ttnn through a link."""
    path = Path(kernel).absolute()
    return path.resolve() if path.is_relative_to(kernel_links_dir()) else path


def _folder(own_variable: str, xdg_variable: str, below_home: str) -> Path:
    if chosen := os.environ.get(own_variable):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get(xdg_variable) or Path.home() / below_home).absolute() / "ttprobe"
