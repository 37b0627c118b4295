"""The unit's multiply-add, which is only partly fused.

Both terms are cut to 26 bits below the larger exponent, added, and rounded to nearest even. Every step
before that rounding is exact in float64.
"""

from __future__ import annotations

import numpy as np

from ttprobe_wolfpine.server.fixes.vector.words import SIGN, Words

_NAN = 0x7FC0_0000
_SMALLEST_NORMAL = 0x0080_0000

# By a word's top nine bits.
_EXPONENT = np.arange(512) % 256
_DENORMALS_TO_ZERO = np.where(_EXPONENT == 0, 0.0, 1.0)
_NOT_NORMAL = _EXPONENT % 255 == 0

# By the sum of two biased exponents.
_UNBIASED = np.arange(512) - 254
_RANGE = np.select([_UNBIASED < -127, _UNBIASED > 127], [0.0, 2.0**200], 1.0)
"""A product whose exponent is out of range vanishes or overflows, whatever is then added to it."""
_PAIRS_OF_STEPS = 2.0 ** (25 - _UNBIASED)


def multiply_add(a: Words, b: Words, c: Words) -> Words:
    operands = np.array((a, b, c))
    tops = (operands >> 23).astype(np.intp)
    exponents = _EXPONENT[tops]
    with np.errstate(all="ignore"):
        values = operands.view(np.float32) * _DENORMALS_TO_ZERO[tops]
        product_exponent = exponents[0] + exponents[1]
        values[1] *= values[0] * _RANGE[product_exponent]
        product_exponent[values[1] == 0] = 0
        scale = _PAIRS_OF_STEPS[np.maximum(product_exponent, exponents[2] + 127)]
        pairs = values[1:] * scale
        # Lost bits make the count of steps odd, but a term below one step leaves no trace.
        steps = (np.floor(pairs) + np.ceil(pairs)) * (np.abs(pairs) >= 0.5)
        total = (steps[0] + steps[1]) / (scale + scale)
        result: Words = total.astype(np.float32).view(np.uint32)
        if np.count_nonzero(_NOT_NORMAL.take(result >> 23)):
            # Below the normal range, a mantissa that rounds up gives the smallest normal, and any other zero.
            rounds_up = np.abs(np.frexp(total)[0]) >= 1 - 2.0**-24
            tiny = result & SIGN | rounds_up * np.uint32(_SMALLEST_NORMAL)
            np.copyto(result, tiny, where=np.abs(total) < 2.0**-126)
            result[np.isnan(total)] = _NAN
    return result
