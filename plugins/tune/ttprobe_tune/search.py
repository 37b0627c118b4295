"""The search: each configuration that it proposes is the one expected to improve most on the best time.

A Gaussian process learns how the times differ from the probe's estimates, which are all equal if it gives
none. A second one learns which configurations do not pass.
"""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from ttprobe.commands import Grid, Params
from ttprobe_tune.layout import Layout, Point
from ttprobe_tune.surrogate import Array, Surrogate

INITIAL_POINTS = 8
"""The most proposals that need no measurement."""
_WORTH_OPENING = math.log(4)
"""A choice is tried once even if its best estimate is this many times the lowest."""
_MOST_ESTIMATED = 100_000
_SAMPLE = 2000
"""Of a larger space, these many are estimated, and the lowest open the search."""
_MOST_WEIGHED = 1200
_MOST_LEARNT_FROM = 100
"""With `_MOST_WEIGHED`, it bounds the cost of a proposal, whatever the space and the budget."""
_DRAWS = 3
_TIME_SCALE = 0.25
_FAILURE_SCALE = 0.5


class Search:
    """Over the union of `grids`, each of which maps a name to its values. Nothing is proposed twice."""

    def __init__(self, grids: Sequence[Grid], seed: int) -> None:
        self.layout = layout = Layout(grids)
        self._chance = random.Random(seed)
        self._times: dict[Point, float] = {}
        """Infinite where it did not pass, or has not run yet."""
        self._waiting: list[Point] = []
        self._costs: dict[Point, float] = {}
        """The logarithm of each estimate over the lowest, from the lowest. Empty unless all have one."""
        self._initial = [layout.any(self._chance) for _ in range(INITIAL_POINTS)]
        self._speed = Surrogate(layout.ordered, _TIME_SCALE, seed)
        self._passing = Surrogate(layout.ordered, _FAILURE_SCALE, seed)

    def follow(self, estimate: Callable[[list[Params]], list[float | None]]) -> bool:
        """Go by the rough costs that `estimate` gives for configurations. False if they say nothing."""
        layout = self.layout
        is_whole = layout.size <= _MOST_ESTIMATED
        points = list(layout.points()) if is_whole else [layout.any(self._chance) for _ in range(_SAMPLE)]
        self._chance.shuffle(points)  # breaks ties
        estimates = estimate(list(map(layout.configuration, points)))
        if len(set(estimates) - {None}) < 2:
            return False
        costs = dict(sorted(zip(points, _log_costs(estimates), strict=True), key=lambda pair: pair[1]))
        self._costs = costs if is_whole else {}
        self._initial = list(itertools.islice(self._each_choice() if is_whole else costs, INITIAL_POINTS))
        return True

    def start_with(self, params: Params) -> None:
        """Propose that first, if it is in the space. `params` needs only the names that are searched."""
        fixed = self.layout.configuration(self._initial[0])
        if (point := self.layout.locate({**fixed, **params})) is not None:
            self._initial = [point, *self._initial[:-1]]

    def ask(self) -> Params | None:
        """A configuration that is new; None when there is none left."""
        if len(self._times) == self.layout.size:
            return None
        point = next(self._new(self._initial if len(self._times) < INITIAL_POINTS else ()), None)
        if point is None:
            point = self._most_promising()
        self._times[point] = math.inf
        self._waiting.append(point)
        return self.layout.configuration(point)

    def tell(self, params: Params, time: float | None) -> bool:
        """`time` is None for a configuration that did not pass. False if it is not in this space."""
        if (point := self.layout.locate(params)) is None:
            return False
        self._times[point] = math.inf if time is None else time
        self._waiting = [each for each in self._waiting if each != point]
        return True

    def _new(self, points: Iterable[Point]) -> Iterator[Point]:
        return (point for point in points if point not in self._times)

    def _each_choice(self) -> Iterator[Point]:
        """The lowest estimate of each unordered choice, since estimates err most between kinds of config."""
        unordered = [at for at, dimension in enumerate(self.layout.dimensions) if not dimension.ordered]
        seen: set[tuple[int, int]] = set()
        for rank, (point, cost) in enumerate(self._costs.items()):
            choices = {(at, point[at]) for at in unordered}
            if cost <= _WORTH_OPENING and not (rank and choices <= seen):
                seen |= choices
                yield point

    def _candidates(self, best: list[Point]) -> list[Point]:
        """All of a small space. Else the lowest estimates, some at random, and those around the best."""
        layout, chance, sixth = self.layout, self._chance, _MOST_WEIGHED // 6
        if layout.size - len(self._times) <= _MOST_WEIGHED:
            points = list(layout.points())
        else:
            points = list(itertools.islice(self._new(self._costs), 2 * sixth))
            points += [layout.any(chance) for _ in range(sixth)]
            for centre in best[:1] + best[:3]:
                points += [layout.near(centre, chance) for _ in range(sixth)]
            points += itertools.islice(self._new(layout.points()), 1)  # so that there is one
        points = list(dict.fromkeys(self._new(points)))
        chance.shuffle(points)
        return points

    def _most_promising(self) -> Point:
        times = self._times
        passed = sorted((point for point in times if times[point] < math.inf), key=times.__getitem__)
        failed = [point for point in times if times[point] == math.inf and point not in self._waiting]
        passed, failed = passed[:_MOST_LEARNT_FROM], failed[-_MOST_LEARNT_FROM:]
        candidates = self._candidates(passed)
        wanted = self._rows(candidates)
        promise = self._improvement(passed, wanted) if passed else np.exp(-wanted[:, -1])
        if failed:
            outcomes = np.array([0.5] * len(passed) + [-0.5] * len(failed))
            mean, deviation = next(self._passing.draws(self._rows(passed + failed), outcomes, wanted))
            promise *= np.maximum(_below(mean / deviation), 1e-9)
        return candidates[int(promise.argmax())]

    def _rows(self, points: list[Point]) -> Array:
        """Each one's coordinates, and last its cost."""
        return np.array([[*self.layout.coordinates(point), self._costs.get(point, 0)] for point in points])

    def _improvement(self, passed: list[Point], wanted: Array) -> Array:
        """How far each is expected to get below the best time, in logarithms."""
        seen = self._rows(passed + self._waiting)
        logs = np.log([max(self._times[point], 1e-300) for point in passed])
        misses = logs - seen[: len(passed), -1]
        total = np.zeros(len(wanted))
        draws = self._speed.draws(seen, misses - misses.mean(), wanted)
        for mean, deviation in itertools.islice(draws, _DRAWS):
            lead = (logs[0] - (wanted[:, -1] + misses.mean() + mean)) / deviation
            total += deviation * _expected_excess(lead)
        return total


def _log_costs(estimates: Sequence[float | None]) -> list[float]:
    """From 0 for the lowest. A point with no estimate gets the median."""
    costs = np.array(estimates, dtype=np.float64)
    costs[np.isnan(costs)] = np.nanmedian(costs)
    if (least := costs.min()) <= 0:  # no ratio means anything, so only the order and spacing are kept
        costs = 1 + (costs - least) / ((costs.mean() - least) or 1)
    return list(np.log(costs) - np.log(costs.min()))


def _below(z: Array) -> Array:
    """The normal distribution's function."""
    return np.array([0.5 * math.erfc(-each / math.sqrt(2)) for each in z.tolist()])


def _expected_excess(z: Array) -> Array:
    """The mean of max(0, z + a standard normal). Far below zero it still rises, so that there is an order."""
    excess: Array = z * _below(z) + np.exp(-0.5 * z**2) / math.sqrt(2 * math.pi)
    return np.maximum(excess, 1e-12 / (1 + z**2))
