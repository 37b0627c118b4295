"""A Gaussian process over the points of a space, for the few dozen measurements that a search has.

Its kernel has a part for each dimension alone, for the estimate's slope, and for all dimensions together.
So few measurements cannot fix the parts' weights, so they are drawn from their posterior and not fitted.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ttprobe._supervisor.tune.factor import UNUSED, Dimension

Array = NDArray[np.float64]
Indices = NDArray[np.intp]

_STEPS_PER_DRAW = 40
_REACH = 0.35
"""The share of an ordered dimension over which its own effect changes."""
_LEVEL_VARIANCE = 4.0


class Surrogate:
    """Models a value as a constant plus effects of about `scale`. Points are rows of `levels`."""

    def __init__(
        self, dimensions: Sequence[Dimension], levels: Array, slope: Array, scale: float, seed: int
    ) -> None:
        """The value may also rise or fall with `slope`, which has a number for each point."""
        self._dimensions, self._levels, self._slope = dimensions, levels, slope
        self._chance = np.random.default_rng(seed)
        count = len(dimensions)
        alone = [scale * (0.35 if each.ordered else 0.7) for each in dimensions]
        # Logarithms of: each dimension's own amplitude; its weight in the joint part; that part's amplitude;
        # the slope's; the noise.
        self._prior = np.log([*alone, *[0.5] * count, 0.6 * scale, 0.3, 0.04 * scale])
        self._spread = np.array([*[1.0] * count, *[1.1] * count, 0.8, 0.6, 0.8])
        self._weights = self._prior.copy()

    def draw(self, known: Indices, values: Array, waiting: Indices, wanted: Indices) -> tuple[Array, Array]:
        """The mean and deviation at `wanted`, under new weights. `waiting` is measured, but not yet read."""
        self._walk(known, values)
        seen, count = np.concatenate([known, waiting]), len(known)
        own = self._covariance(self._weights, *self._parts(seen, seen)) + self._noise(
            self._weights, len(seen)
        )
        across = self._covariance(self._weights, *self._parts(seen, wanted))
        mean = np.linalg.solve(own[:count, :count], values) @ across[:count]
        explained = np.linalg.inv(np.linalg.cholesky(own)) @ across
        none_apart = np.zeros((len(self._dimensions), 1))
        whole = self._covariance(self._weights, none_apart, none_apart + 1, self._slope[wanted] ** 2)
        return mean, np.sqrt(np.maximum(whole - (explained**2).sum(axis=0), 1e-10))

    def _walk(self, known: Indices, values: Array) -> None:
        """Elliptical slice sampling (Murray, Adams and MacKay, 2010), which has no step size to choose."""
        parts, chance = self._parts(known, known), self._chance

        def likelihood(weights: Array) -> float:
            root = np.linalg.cholesky(self._covariance(weights, *parts) + self._noise(weights, len(known)))
            return float(-0.5 * (np.linalg.solve(root, values) ** 2).sum() - np.log(root.diagonal()).sum())

        present, steps = likelihood(self._weights), 0
        while steps < _STEPS_PER_DRAW:
            floor = present - chance.exponential()
            here, other = self._weights - self._prior, chance.normal(0, self._spread)
            angle = chance.uniform(0, 2 * np.pi)
            low, high = angle - 2 * np.pi, angle
            while True:
                steps += 1
                weights = self._prior + here * np.cos(angle) + other * np.sin(angle)
                if (found := likelihood(weights)) >= floor:
                    self._weights, present = weights, found
                    break
                low, high = (angle, high) if angle < 0 else (low, angle)
                angle = chance.uniform(low, high)

    def _parts(self, rows: Indices, columns: Indices) -> tuple[Array, Array, Array]:
        """For each pair of points: how far apart and how alike they are in each dimension, and the slopes."""
        apart = np.empty((len(self._dimensions), len(rows), len(columns)))
        for index, dimension in enumerate(self._dimensions):
            one, other = self._levels[rows, index][:, None], self._levels[columns, index][None, :]
            if dimension.ordered:
                # Where a number does not apply, it is as far from all levels as their ends are apart.
                either_unused = (one == UNUSED) != (other == UNUSED)
                apart[index] = np.where(either_unused, 1, np.abs(one - other) / (dimension.size - 1))
            else:
                apart[index] = one != other
        reaches = np.array([_REACH if each.ordered else 0.01 for each in self._dimensions])
        return (
            apart,
            np.exp(-apart / reaches[:, None, None]),
            np.outer(self._slope[rows], self._slope[columns]),
        )

    def _covariance(self, weights: Array, apart: Array, alike: Array, slopes: Array) -> Array:
        count, sizes = len(self._dimensions), np.exp(weights)
        joint = np.exp(-np.tensordot(sizes[count : 2 * count], apart, 1))
        total: Array = np.tensordot(sizes[:count] ** 2, alike, 1) + sizes[-3] ** 2 * joint
        return _LEVEL_VARIANCE + total + float(sizes[-2]) ** 2 * slopes

    @staticmethod
    def _noise(weights: Array, count: int) -> Array:
        return np.eye(count) * (float(np.exp(2 * weights[-1])) + 1e-6)
