"""How SFPLOAD and SFPSTORE convert. Dst keeps a float's exponent below its mantissa."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ttprobe_wolfpine.server.fixes.vector.words import EXPONENT, SIGN, Words, half_to_float

FP16, BF16, FP32, LOW_HALF, HIGH_HALF = 1, 2, 3, 14, 15


class Format(NamedTuple):
    bits: int
    """Of a value in Dst."""
    convert: Callable[[Words], Words]


_HALVES = np.arange(1 << 16, dtype=np.uint32)
_BF16_TO_DST = _HALVES & 0x8000 | (_HALVES & 0x7F) << 8 | _HALVES >> 7 & 0xFF
_BF16_FROM_DST = (_HALVES & 0x8000 | (_HALVES & 0xFF) << 7 | _HALVES >> 8 & 0x7F) << 16
_BF16_FLUSHED_TO_DST = np.where(_HALVES & 0x7F80, _BF16_TO_DST, _HALVES & 0x8000)


def _sign_from_dst(half: Words) -> Words:
    return half >> 15 << 31


def _sign_to_dst(word: Words) -> Words:
    return word >> 31 << 15


def _load_fp16(half: Words) -> Words:
    exponent = half & 31
    wide = half_to_float(half & 0x8000 | exponent << 10 | half >> 5 & 0x3FF)
    return np.where(exponent == 0, wide & ~np.uint32(EXPONENT), wide)


def _store_fp16(word: Words) -> Words:
    """Truncates. What is too small becomes zero, and what is too large the largest value."""
    size = np.minimum((word >> 13 & 0x3FFFF).astype(np.int32) - (112 << 10), 0x7FFF)
    half: Words = _sign_to_dst(word) | np.where(size < 0x400, 0, (size & 0x3FF) << 5 | size >> 10)
    return half


def _store_32(word: Words) -> Words:
    return _BF16_TO_DST.take(word >> 16) << 16 | word & 0xFFFF


_LOAD_32 = Format(32, lambda word: _BF16_FROM_DST.take(word >> 16) | word & 0xFFFF)
LOADS = {
    FP16: Format(16, _load_fp16),
    BF16: Format(16, _BF16_FROM_DST.take),
    # Unlike Wormhole, Blackhole does not convert to two's complement in modes 12 and 13.
    **dict.fromkeys((FP32, 4, 12), _LOAD_32),
    5: Format(16, lambda half: _sign_from_dst(half) | half >> 5 & 0xFF),
    13: Format(16, lambda half: _sign_from_dst(half) | half >> 5 & 0x3FF),
    8: Format(16, lambda half: _sign_from_dst(half) | half & 0x7FFF),
    **dict.fromkeys((6, 9, LOW_HALF), Format(16, lambda half: half)),
    **dict.fromkeys((7, HIGH_HALF), Format(16, lambda half: half << 16)),
    11: Format(16, np.zeros_like),
}
STORES = {
    FP16: Format(16, _store_fp16),
    BF16: Format(16, lambda word: _BF16_FLUSHED_TO_DST.take(word >> 16)),
    FP32: Format(32, lambda word: _store_32(np.where(word & EXPONENT, word, word & SIGN))),
    **dict.fromkeys((4, 12), Format(32, _store_32)),
    **dict.fromkeys((5, 13), Format(16, lambda word: _sign_to_dst(word) | (word & 0x3FF) << 5 | 16)),
    8: Format(16, lambda word: _sign_to_dst(word) | word & 0x7FFF),
    **dict.fromkeys((6, LOW_HALF), Format(16, lambda word: word & 0xFFFF)),
    HIGH_HALF: Format(16, lambda word: word >> 16),
    7: Format(32, lambda word: word),
    9: Format(32, lambda word: word << 16 | word >> 16),
    11: Format(16, np.zeros_like),
}
