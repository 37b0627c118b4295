"""Values between a source register's order of bits and Dst's."""

from __future__ import annotations

from typing import Any

import numpy as np

from ttprobe_wolfpine.server.fixes.matrix.formats import Style


def flushed(bits: Any) -> Any:
    return np.where(bits & 255, bits, 0)


def to_dst(bits: Any, style: Style) -> Any:
    """32 bits for TF32, and 16 for the others."""
    if style == Style.FP16:
        return bits >> 3 & 0xFFE0 | bits & 0x1F
    half = bits >> 3 & 0xFF00 | bits & 0xFF
    return half << 16 | (bits & 0x700) << 5 if style == Style.TF32 else half


def from_dst(values: Any, style: Style, wide: bool) -> Any:
    half = values >> 16 if wide else values
    if style == Style.FP16:
        return (half & 0xFFE0) << 3 | half & 0x1F
    bits = (half & 0xFF00) << 3 | half & 0xFF
    return bits | values >> 5 & 0x700 if style == Style.TF32 else bits
