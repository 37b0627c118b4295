"""The order of versions, and the version of SFPI that a ttnn pins."""

from __future__ import annotations

import re
from pathlib import Path


def is_older(version: str | None, than: str) -> bool:
    """By their leading numbers, so 0.74.0rc1 is not older than 0.74.0. False where either has none."""
    one, other = (re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", text or "") for text in (version, than))
    if not one or not other:
        return False
    return [*map(int, one.groups("0"))] < [*map(int, other.groups("0"))]


def pinned_version(root: Path) -> str | None:
    """The SFPI that the ttnn at `root` was built for, whether or not this machine has a release of it."""
    return sfpi_pin(root).get("version") or None


def sfpi_pin(root: Path) -> dict[str, str]:
    """The fields of its tt_metal/sfpi-version, if it has that file."""
    try:
        text = (root / "tt_metal" / "sfpi-version").read_text()
    except OSError:
        return {}
    return dict(re.findall(r"""^sfpi_(\w+)=['"]?([^'"\s]*)""", text, re.MULTILINE))
