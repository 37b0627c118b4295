"""ttnn seeks SFPI only below its runtime root, so a tree of links shows it ours and leaves it untouched."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from pathlib import Path

from ttprobe.plugin import cache_dir, writing_to_cache


def root_with_sfpi(root: Path, sfpi: Path) -> Path:
    """A copy of `root` with `sfpi` as runtime/sfpi. Its path is stable, as the kernel cache needs."""
    tree = cache_dir() / "roots" / hashlib.sha256(bytes(root) + b"\0" + bytes(sfpi)).hexdigest()[:12]
    # Every call adds the missing links, which repairs an interrupted call and follows an upgrade of ttnn.
    with writing_to_cache(tree / "runtime"):
        _link(tree / "runtime" / "sfpi", sfpi)
        for original in [*root.glob("*"), *root.glob("runtime/*")]:
            _link(tree / original.relative_to(root), original)
    return tree


def _link(link: Path, original: Path) -> None:
    with suppress(FileExistsError):
        link.symlink_to(original)
