"""Whether an output keeps the variation around a large mean, which relative errors hardly see."""

from __future__ import annotations

import math

import numpy as np

from ttprobe._measure.verdict.scan import Scan
from ttprobe._measure.verdict.survey import beyond_noise, dot

_MEANS = ((None, "its mean"), (1, "each row's mean"), (0, "each column's mean"))
_FEWEST = 16
_STANDARD_ERRORS = 6


def kept_variation(scan: Scan) -> tuple[float, str] | None:
    """The share that it keeps, and around what, if that is far from all of it. Noise takes none away."""
    assert scan.form
    survey, arithmetic = scan.survey, scan.arithmetic
    # The pieces of an approximated curve are up to 44% too steep or too flat.
    allowed = 0.2 if arithmetic.proportional else 0.5
    grain = max(arithmetic.grain, 2.0 ** (1 - scan.form.bits))
    ref = survey.ref / survey.typical
    energy = dot(ref.ravel(), ref.ravel())
    for axis, around in _MEANS:
        count = ref.size if axis is None else ref.shape[axis]
        means = ref.sum(axis=axis, keepdims=True) / count
        if count < _FEWEST or not dot(means.ravel(), means.ravel()) * count > 0.9 * energy:
            continue
        varying = (ref - means).ravel()
        error = survey.out / survey.typical - ref
        error -= error.mean(axis=axis, keepdims=True)
        lost = beyond_noise(error.ravel(), varying, dot(varying, varying), _STANDARD_ERRORS)
        steps = np.ldexp(grain, np.frexp(means.ravel() * survey.typical)[1] - 1) / survey.typical
        beyond_rounding = abs(lost) * math.sqrt(dot(varying, varying)) > math.sqrt(dot(steps, steps) * count)
        if abs(lost) > allowed and beyond_rounding:
            return 1 + lost, around
    return None
