"""GMPOOL: the largest in each column, of Dst's first row and of SrcA's rows scaled by SrcB's exponents."""

from __future__ import annotations

from typing import Any

import numpy as np

from ttprobe_wolfpine.server.fixes.matrix import moves
from ttprobe_wolfpine.server.fixes.matrix.dst import to_plain
from ttprobe_wolfpine.server.fixes.matrix.formats import Formats, Style

_LARGEST_RANK = (1 << 19) - 1


def _signed(magnitude: Any, negative: Any) -> Any:
    magnitude = magnitude.astype(np.int64)
    return np.where(negative, -magnitude, magnitude)


def _rank(bits: Any, exponent: Any) -> Any:
    """Integers in the order of source values that have been given these exponents."""
    return _signed(exponent << 10 | bits >> 8 & 1023, bits >> 18)


def maximum(a: Any, scales: Any, dst: Any, kind: Formats) -> Any:
    a, scales = a & (Style.TF32 if kind.integer else kind.a).value, scales[:, None] & 255
    if kind.integer:
        ranks, old = _rank(a, 0), _signed(to_plain(dst) & _LARGEST_RANK, dst >> 31)
    else:
        bias, exponents = (15, 31) if kind.a == Style.FP16 else (127, 255)
        if kind.wide and kind.a == Style.FP16:
            raise NotImplementedError("GMPOOL with float16 operands and a 32-bit Dst")
        style = Style.TF32 if kind.wide else Style.FP16 if kind.a == Style.FP16 else Style.BF16
        dst = moves.from_dst(dst, style, kind.wide)
        ranks, old = _rank(a, (a & 255) + (scales & exponents)), _rank(dst, (dst & 255) + bias)
    ranks = np.where(scales, np.where(a & 255, ranks, 0), -_LARGEST_RANK)
    best = np.maximum(ranks.max(0), old)
    magnitude, negative = np.abs(best), (best < 0).astype(np.int64)
    if kind.integer:
        return negative << 31 | magnitude & 0x1FFF
    bits = negative << 18 | (magnitude & 1023) << 8 | (magnitude >> 10) - bias & exponents
    return moves.to_dst(np.where(magnitude >> 10, bits, 0), style)
