"""Orders the versions of ttnn and of SFPI."""

from __future__ import annotations

import re


def is_older(version: str | None, than: str) -> bool:
    """By their leading numbers, so 0.74.0rc1 is not older than 0.74.0. False where either has none."""
    one, other = (re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", text or "") for text in (version, than))
    if not one or not other:
        return False
    return [*map(int, one.groups("0"))] < [*map(int, other.groups("0"))]
