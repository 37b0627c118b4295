"""The default limits for each dtype, and how they follow a call's arithmetic."""

from __future__ import annotations

import math
from typing import NamedTuple

from ttprobe._measure.verdict.arithmetic import BFLOAT16_STEP, Arithmetic
from ttprobe._measure.verdict.survey import Survey

# The reference may have a constant before it was rounded to bfloat16.
_LEAST_SCALE = 0.005
_LEAST_L2 = 0.015
_HEADROOM = 2.5
# In fewer values, one that cancels decides the figures.
_FEWEST = 16
_FOUR_BIT_L2 = 0.17
_MOST_DRIFT = 0.1


class Limits(NamedTuple):
    rel_l2: float
    scale: float
    """The fitted gain's distance from 1."""
    offset: float
    """The mean error, as a share of the typical value."""
    element: float
    """Any one element's error, as a share of the typical value around it."""

    def with_rel_l2(self, rel_l2: float) -> Limits:
        """A tighter limit stands alone; a looser one takes the others with it."""
        factor = rel_l2 / self.rel_l2
        if factor <= 1:
            return self._replace(rel_l2=rel_l2)
        # Whoever allows 10% of error expects a gain that is 9% off to pass.
        scale, offset = max(self.scale * factor, rel_l2), max(self.offset * factor, rel_l2)
        return Limits(rel_l2, scale, offset, self.element * factor)


# The 8-bit and 4-bit formats are held to these after their own rounding has been set aside.
DEFAULT_LIMITS = {
    "float64": Limits(rel_l2=1e-6, scale=1e-6, offset=1e-6, element=1e-5),
    "float32": Limits(rel_l2=0.03, scale=0.03, offset=0.03, element=0.3),
    "float16": Limits(rel_l2=0.04, scale=0.035, offset=0.03, element=0.4),
    "bfloat16": Limits(rel_l2=0.04, scale=0.035, offset=0.03, element=0.4),
    "bfloat8_b": Limits(rel_l2=0.04, scale=0.035, offset=0.025, element=0.4),
    "bfloat4_b": Limits(rel_l2=0.04, scale=0.035, offset=0.025, element=0.4),
    "fp8_e4m3": Limits(rel_l2=0.04, scale=0.035, offset=0.025, element=0.4),
}


def limits_for(dtype: str, arithmetic: Arithmetic, survey: Survey) -> Limits:
    limits = DEFAULT_LIMITS[dtype]
    if arithmetic.bias is None or dtype == "float64":
        return limits
    if arithmetic.four_bit_operands:
        # Against their values before rounding. That adds noise, and a shrink that comes only with the noise.
        limits = _noisier(limits, _FOUR_BIT_L2 * math.sqrt(min(arithmetic.four_bit_operands, 3)))
        return _with_gain(limits, survey) if 0 < -survey.scale < 0.4 * survey.scatter else limits
    if _has_drifted(limits, arithmetic, survey):
        rel_l2 = math.hypot(limits.rel_l2, 1.4 * survey.scale)
        return _with_gain(_noisier(limits, rel_l2), survey)
    if survey.variation < BFLOAT16_STEP and limits.offset < -survey.scale <= min(arithmetic.cut, _MOST_DRIFT):
        # Equal operands all lose the same bits.
        return _with_gain(limits._replace(rel_l2=max(limits.rel_l2, -1.2 * survey.scale)), survey)
    if dtype in ("bfloat4_b", "fp8_e4m3") or survey.live < _FEWEST:
        return limits
    scale = _LEAST_SCALE + arithmetic.bias + (2 * arithmetic.drift if survey.scale > 0 else 0)
    if survey.variation < 2 * BFLOAT16_STEP:
        # Values that are nearly equal all round the same way, at each step of a sum too.
        scale += BFLOAT16_STEP * (survey.variation < BFLOAT16_STEP) + 12 * arithmetic.drift
    rel_l2 = limits.rel_l2
    if arithmetic.noise is not None:
        rel_l2 = max(_LEAST_L2, _HEADROOM * arithmetic.noise, scale) * (1 + 3 / math.sqrt(survey.weighty))
    offset = scale + _LEAST_SCALE + 2 * arithmetic.drift
    return Limits(*map(min, limits, (rel_l2, scale, offset, limits.element)))


def _has_drifted(limits: Limits, arithmetic: Arithmetic, survey: Survey) -> bool:
    """Long sums in bfloat16 both grow and scatter. A wrong factor does the one, and a lost term the other."""
    is_explained = limits.scale / 2 < survey.scale <= min(1.5 * arithmetic.drift, _MOST_DRIFT)
    # Sums of one sign scatter less.
    return is_explained and survey.scatter > survey.scale / (2 if survey.variation > 0.5 else 5)


def _with_gain(limits: Limits, survey: Survey) -> Limits:
    """Allows the gain that was found, and the offset that it gives to values of one sign."""
    gain = abs(survey.scale)
    return limits._replace(
        scale=max(limits.scale, gain), offset=limits.offset + gain / (1 + survey.variation)
    )


def _noisier(limits: Limits, rel_l2: float) -> Limits:
    return limits._replace(rel_l2=rel_l2, element=limits.element * rel_l2 / limits.rel_l2)
