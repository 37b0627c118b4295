"""Chooses among listed points by the probe's estimate, corrected by what has been measured."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ttprobe._supervisor.tune.factor import Dimension, Point
from ttprobe._supervisor.tune.surrogate import Array, Indices, Surrogate

_DRAWS = 4
_MOST_WEIGHED = 3000
"""Points whose promise is worked out for one proposal."""
_MOST_LEARNT_FROM = 100
_MOST_OPENINGS = 8
_WORTH_OPENING = math.log(4)
"""A choice is tried once even if its best estimate is this many times the lowest."""
_TIME_SCALE = 0.25
_FAILURE_SCALE = 0.5


class Guide:
    def __init__(
        self,
        dimensions: Sequence[Dimension],
        points: Sequence[Point],
        estimates: Sequence[float | None],
        seed: int,
    ) -> None:
        """At least one estimate is a number."""
        self._dimensions, self._points = dimensions, points
        self._index = {point: index for index, point in enumerate(points)}
        self._levels = np.array(points, dtype=np.float64)
        self._chance = np.random.default_rng(seed)
        self._cost = _log_costs(estimates)
        self._by_cost = np.lexsort((self._chance.random(len(points)), self._cost))
        self._times = Surrogate(dimensions, self._levels, self._cost, _TIME_SCALE, seed)
        self._failures = Surrogate(dimensions, self._levels, 0 * self._cost, _FAILURE_SCALE, seed)

    def next(self, times: Mapping[Point, float], waiting: Collection[Point]) -> Point:
        """`times` has every point that was proposed: infinite if it did not pass, or is `waiting` to run."""
        is_new = np.ones(len(self._points), dtype=bool)
        is_new[self._indices(times)] = False
        new = self._by_cost[is_new[self._by_cost]]
        passed = sorted((point for point in times if times[point] < math.inf), key=times.__getitem__)
        failed = [point for point in times if times[point] == math.inf and point not in waiting]
        if (opening := self._opening(new, self._indices(times))) is not None:
            return self._points[opening]
        known, ahead = self._indices(passed[:_MOST_LEARNT_FROM]), self._indices(waiting)
        wanted = self._shortlist(new, known[:1])
        logs = np.log([max(times[point], 1e-300) for point in passed[:_MOST_LEARNT_FROM]])
        promise = self._improvement(known, logs, ahead, wanted)
        if failed:
            promise *= self._chance_to_pass(known, self._indices(failed[-_MOST_LEARNT_FROM:]), wanted)
        return self._points[int(wanted[promise.argmax()])]

    def _indices(self, points: Collection[Point]) -> Indices:
        return np.array([self._index[point] for point in points], dtype=np.intp)

    def _opening(self, new: Indices, tried: Indices) -> int | None:
        """The lowest estimate of an untried choice. Estimates err most between kinds of config."""
        if not len(tried):
            return int(new[0])
        if len(tried) >= _MOST_OPENINGS:
            return None
        near = new[self._cost[new] <= _WORTH_OPENING]
        has_untried_choice = np.zeros(len(near), dtype=bool)
        for index, dimension in enumerate(self._dimensions):
            if not dimension.ordered:
                has_untried_choice |= ~np.isin(self._levels[near, index], self._levels[tried, index])
        return int(near[has_untried_choice][0]) if has_untried_choice.any() else None

    def _shortlist(self, new: Indices, best: Indices) -> Indices:
        """The lowest estimates, those most like the best point, and some at random."""
        if len(new) <= _MOST_WEIGHED:
            return new
        third = _MOST_WEIGHED // 3
        parts = [new[:third], self._chance.choice(new, third)]
        if len(best):
            differing = (self._levels[new] != self._levels[best]).sum(axis=1)
            parts.append(new[np.argsort(differing, kind="stable")[:third]])
        chosen: Indices = np.unique(np.concatenate(parts))
        return chosen

    def _improvement(self, known: Indices, logs: Array, waiting: Indices, wanted: Indices) -> Array:
        """How far each is expected to get below the best time, in logarithms."""
        if not len(known):
            return np.exp(-self._cost[wanted])
        misses = logs - self._cost[known]
        total = np.zeros(len(wanted))
        for _ in range(_DRAWS):
            mean, deviation = self._times.draw(known, misses - misses.mean(), waiting, wanted)
            lead = (logs[0] - (self._cost[wanted] + misses.mean() + mean)) / deviation
            total += deviation * _expected_excess(lead)
        return total

    def _chance_to_pass(self, passed: Indices, failed: Indices, wanted: Indices) -> Array:
        outcomes = np.concatenate([np.ones(len(passed)), np.zeros(len(failed))])
        known = np.concatenate([passed, failed])
        mean, deviation = self._failures.draw(known, outcomes - 0.5, known[:0], wanted)
        return np.maximum(_below(mean / deviation), 1e-9)


def _log_costs(estimates: Sequence[float | None]) -> Array:
    """From 0 for the lowest. A point with no estimate gets the median."""
    costs = np.array(estimates, dtype=np.float64)
    costs[np.isnan(costs)] = np.nanmedian(costs)
    if (least := costs.min()) <= 0:  # no ratio means anything, so only the order and spacing are kept
        costs = 1 + (costs - least) / ((costs.mean() - least) or 1)
    logs: Array = np.log(costs) - np.log(costs.min())
    return logs


def _below(z: Array) -> Array:
    """The normal distribution's function."""
    return np.array([0.5 * math.erfc(-each / math.sqrt(2)) for each in z.tolist()])


def _expected_excess(z: Array) -> Array:
    """The mean of max(0, z + a standard normal). Far below zero it still rises, so that there is an order."""
    excess: Array = z * _below(z) + np.exp(-0.5 * z**2) / math.sqrt(2 * math.pi)
    return np.maximum(excess, 1e-12 / (1 + z**2))
