"""An output format of `probe report`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Format:
    name: str
    suffix: str
    """The ending of `--out` that selects it, such as ".csv"."""
    render: Callable[[Any], str]
    """Turns a `ttprobe.Results` into text."""
