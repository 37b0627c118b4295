"""Where ttprobe keeps things. It writes nothing into the working directory."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ttprobe._contract.errors import NotReady


def cache_dir() -> Path:
    """What can be fetched or built again: environments, compilers, simulators and kernels."""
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


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def file_size(path: str | Path) -> int:
    """0 for one that is not there."""
    try:
        return os.path.getsize(path)
    except OSError:
        return 0
