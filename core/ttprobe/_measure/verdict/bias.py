"""The errors that run through a whole output, its gain and its offset, fitted to a sample."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ttprobe._contract.precision import Precision
from ttprobe._measure.verdict.number_formats import NumberFormat
from ttprobe._measure.verdict.output import Array, dot

STANDARD_ERRORS = 4
"""Noise moves a fit further in under one output of 10,000."""
_OUTLIER = 3
"""Upper quartiles, which a normal value passes once in 2,000."""


class Bias(NamedTuple):
    gain: float = 0.0
    allowed_gain: float = 0.0
    """The nearest to it that the precision allows."""
    offset: float = 0.0
    """What that gain leaves."""
    gain_is_over: bool = False
    offset_is_over: bool = False


def bias_of(out: Array, ref: Array, usual: Array | float, form: NumberFormat, precision: Precision) -> Bias:
    """By least squares, in units of each element's `usual` size. An outlier counts as a large value."""
    sizes = np.maximum(np.abs(ref), usual)
    room, units = precision.offset * sizes, np.maximum(usual, sizes / _OUTLIER)
    # A little noise flips a value by a whole step now and then.
    variance = precision.noise * (precision.noise + form.step(ref) / units)

    # Where a step is far above the noise, as in a format of 3 or 4 bits, only rounded values count.
    forms: list[Callable[[Array], Array]] = [np.asarray, form.round] if form.bits > 4 else [form.round]

    def fit(errors: Array, direction: Array) -> float:
        return dot(errors / units, direction) / (dot(direction, direction) or 1)

    def is_outside(low: Array, high: Array, direction: Array) -> bool:
        """Equal values all round the same way, and noisy ones do not, so both must be outside."""
        chance = math.sqrt(dot(variance * direction, direction)) / (dot(direction, direction) or 1)
        most = STANDARD_ERRORS * chance
        is_under = all(fit(stored(low) - out, direction) > most for stored in forms)
        return is_under or all(fit(out - stored(high), direction) > most for stored in forms)

    signal, (low, high) = ref / units, precision.gain
    gain = fit(out - forms[0](ref), signal)
    allowed = min(max(gain, low), high)
    gained = ref * (1 + allowed)
    return Bias(
        gain,
        allowed,
        offset=float(np.mean((out - forms[0](gained)) / sizes)),
        gain_is_over=is_outside(ref * (1 + low), ref * (1 + high), signal),
        offset_is_over=is_outside(gained - room, gained + room, units / sizes),
    )
