"""A Gaussian process over the points of a space, for the few dozen measurements that a search has.

Its kernel has a part for each coordinate alone, for the estimate's slope, and for all coordinates together.
So few measurements cannot fix the parts' weights, so they are drawn from their posterior and not fitted.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
_Parts = tuple[Array, Array, Array]

_STEPS_PER_DRAW = 30
_REACH = 0.35
"""The share of an ordered coordinate over which its own effect changes."""
_LEVEL_VARIANCE = 4.0


class Surrogate:
    """Models a value as a constant plus effects of about `scale`.

    A point is a row: its coordinates, and last a number with which the value may rise or fall.
    """

    def __init__(self, ordered: Sequence[bool], scale: float, seed: int) -> None:
        self._ordered = ordered
        self._chance = np.random.default_rng(seed)
        count = len(ordered)
        alone = [scale * (0.35 if each else 0.7) for each in ordered]
        # Logarithms of: each coordinate's own amplitude; its weight in the joint part; that part's amplitude;
        # the slope's; the noise.
        self._prior = np.log([*alone, *[0.5] * count, 0.6 * scale, 0.3, 0.04 * scale])
        self._spread = np.array([*[1.0] * count, *[1.1] * count, 0.8, 0.6, 0.8])
        self._weights = self._prior.copy()

    def draws(self, seen: Array, values: Array, wanted: Array) -> Iterator[tuple[Array, Array]]:
        """The mean and deviation at `wanted`, under new weights each time.

        The first rows of `seen` have `values`. The others are being measured, so little is learnt near them.
        """
        count = len(values)
        known, among, towards = (
            self._parts(*pair) for pair in ((seen[:count], seen[:count]), (seen, seen), (seen, wanted))
        )
        none_apart = np.zeros((len(self._ordered), 1))
        while True:
            self._walk(known, values)
            own = self._covariance(self._weights, *among) + self._noise(self._weights, len(seen))
            across = self._covariance(self._weights, *towards)
            mean = np.linalg.solve(own[:count, :count], values) @ across[:count]
            explained = np.linalg.inv(np.linalg.cholesky(own)) @ across
            whole = self._covariance(self._weights, none_apart, none_apart + 1, wanted[:, -1] ** 2)
            yield mean, np.sqrt(np.maximum(whole - (explained**2).sum(axis=0), 1e-10))

    def _walk(self, parts: _Parts, values: Array) -> None:
        """Elliptical slice sampling (Murray, Adams and MacKay, 2010), which has no step size to choose."""
        chance = self._chance

        def likelihood(weights: Array) -> float:
            root = np.linalg.cholesky(self._covariance(weights, *parts) + self._noise(weights, len(values)))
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

    def _parts(self, rows: Array, columns: Array) -> _Parts:
        """For each pair: how far apart and how alike they are in each coordinate, and the slopes."""
        apart = np.empty((len(self._ordered), len(rows), len(columns)))
        for index, is_ordered in enumerate(self._ordered):
            one, other = rows[:, index, None], columns[None, :, index]
            # Where a number does not apply, it is as far from all levels as their ends are apart.
            apart[index] = np.minimum(np.abs(one - other), 1) if is_ordered else one != other
        reaches = np.array([_REACH if each else 0.01 for each in self._ordered])
        return apart, np.exp(-apart / reaches[:, None, None]), np.outer(rows[:, -1], columns[:, -1])

    def _covariance(self, weights: Array, apart: Array, alike: Array, slopes: Array) -> Array:
        count, sizes = len(self._ordered), np.exp(weights)
        joint = np.exp(-np.tensordot(sizes[count : 2 * count], apart, 1))
        total: Array = np.tensordot(sizes[:count] ** 2, alike, 1) + sizes[-3] ** 2 * joint
        return _LEVEL_VARIANCE + total + float(sizes[-2]) ** 2 * slopes

    @staticmethod
    def _noise(weights: Array, count: int) -> Array:
        return np.eye(count) * (float(np.exp(2 * weights[-1])) + 1e-6)
