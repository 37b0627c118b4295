"""A finite mask such as -1e9, beside which every error in the other values looks like nothing."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ttprobe._measure.verdict.number_formats import BLOCK, FLOATS
from ttprobe._measure.verdict.output import Array, Output

_LEAST_NEGATIVE, _LEAST_POSITIVE = 50, 1000
_EMPTY_BINADES = 3


class Mask(NamedTuple):
    value: float
    least: float
    """Smaller magnitudes are not masked."""


def find_mask(sample: Array) -> Mask | None:
    """Huge values of one sign, many of them nearly equal, with a wide gap down to the rest."""
    if sample.min() > -_LEAST_NEGATIVE and sample.max() < _LEAST_POSITIVE:
        return None
    binades = np.flatnonzero(np.bincount(np.frexp(sample.ravel())[1].clip(0)))
    # The lowest gap comes first, since two masks may have been added.
    for binade in binades[1:][np.diff(binades) > _EMPTY_BINADES]:
        least = 2.0 ** (int(binade) - 2)
        is_masked = np.abs(sample) >= least
        masked, rest = sample[is_masked], np.abs(sample[~is_masked])
        value = float(np.quantile(masked, 0.5, method="nearest"))
        is_huge = masked.max() <= -_LEAST_NEGATIVE or masked.min() >= _LEAST_POSITIVE
        is_level = np.mean(np.abs(masked / value - 1) < 0.06) >= 0.3
        # What is left of a cancellation, as on the diagonal of a matrix of distances, is no value.
        has_values = rest.max() > 1e-6 or (not rest.any() and rest.size >= sample.size / 10)
        if is_huge and is_level and has_values and masked.size >= max(16, sample.size / 100):
            return Mask(value, least)
    return None


def without_mask(output: Output, expected: Array, mask: Mask) -> tuple[Output, Array]:
    """Both with zeros where the matrix `expected` is masked."""
    masked = np.abs(expected) >= mask.least
    if FLOATS[output.dtype].shared_exponent:
        width = masked.shape[1]
        blocks = np.logical_or.reduceat(masked, np.arange(0, width, BLOCK), axis=1)
        masked = np.repeat(blocks, BLOCK, axis=1)[:, :width]
    values = np.where(masked.reshape(output.values.shape), 0, output.values)
    return replace(output, values=values), np.where(masked, 0, expected)
