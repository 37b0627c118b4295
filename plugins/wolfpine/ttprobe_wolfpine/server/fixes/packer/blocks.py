"""Block formats such as bfloat8_b, in which each row of 16 values shares its largest exponent."""

from __future__ import annotations

import functools

import numpy as np

from ttprobe_wolfpine.server.fixes.packer.formats import Bits

_VANISHING_GAP = 8
"""A value whose exponent is this far below the shared one rounds to zero."""


def share_exponents(rows: Bits, bits: int) -> tuple[bytes, bytes]:
    """The exponents and the values of rows that are laid out as BF16, with `bits` for each value."""
    exponents = rows >> 7 & 0xFF
    shared = exponents.max(axis=1, keepdims=True)
    gaps = np.minimum(shared - exponents, _VANISHING_GAP)
    significands = rows & 0x7F | np.minimum(exponents, 1) << 7
    codes = _codes(bits)[gaps, rows >> 15, significands].ravel()
    while bits < 8:
        codes, bits = codes[::2] | codes[1::2] << bits, 2 * bits
    return shared.astype(np.uint8).tobytes(), codes.tobytes()


@functools.cache
def _codes(bits: int) -> Bits:
    """By gap, sign and significand. It is rounded to seven bits, and truncated from there."""
    gaps, signs, significands = np.indices((_VANISHING_GAP + 1, 2, 256))
    magnitudes = np.minimum((significands >> gaps) + 1 >> 1, 0x7F) >> 8 - bits
    # A sign with no magnitude would be read as minus infinity.
    return np.where(magnitudes, signs << bits - 1 | magnitudes, 0).astype(np.uint8)
