"""The matrix unit's integer arithmetic: a sign and ten bits in the sources, a sign and 31 bits in Dst."""

from __future__ import annotations

from typing import Any

import numpy as np

from ttprobe_wolfpine.server.fixes.matrix.dst import from_plain, to_plain
from ttprobe_wolfpine.server.fixes.matrix.formats import Formats

_LARGEST = 2**31 - 1


def _value(bits: Any, used: int, flush: bool) -> Any:
    magnitude = (bits >> 8 & used).astype(np.int64)
    if flush:
        magnitude *= bits & 255 != 0
    return np.where(bits >> 18 & 1, -magnitude, magnitude)


def _factors(a: Any, b: Any, kind: Formats, phase: int) -> tuple[Any, Any]:
    return _value(a, 0x1F if phase & 1 else 0xE0, True), _value(b, 0xF if phase & 2 else 0x3F0, kind.flush)


def dot(a: Any, b: Any, kind: Formats, phase: int) -> Any:
    a, b = _factors(a, b, kind, phase)
    return b @ a


def multiply(a: Any, b: Any, kind: Formats, phase: int) -> Any:
    a, b = _factors(a, b, kind, phase)
    return a * b


def add(a: Any, b: Any, kind: Formats, phase: int) -> Any:
    return _value(a, 0x3FF, True) + _value(b, 0x3FF, kind.flush)


def accumulate(terms: Any, dst: Any, kind: Formats) -> Any:
    old = to_plain(dst).astype(np.int64)
    total = terms + np.where(old >> 31, -(old & _LARGEST), old)
    return from_plain(np.minimum(np.abs(total), _LARGEST) | (total < 0) * (1 << 31))
