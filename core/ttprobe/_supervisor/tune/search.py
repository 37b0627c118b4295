"""Proposes the next configuration to try, with Optuna's TPE sampler and then a local descent."""

from __future__ import annotations

import itertools
import math
import random
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ttprobe._contract.errors import NotReady
from ttprobe._contract.records import Params

if TYPE_CHECKING:
    from ttprobe._supervisor.tune.factor import Factor, Point

RANDOM_TRIALS = 8
_POLISH_FROM = 0.4
"""TPE finds the valley but seldom its lowest point, so from this share of the budget on the best
configurations' neighbours go first."""
_LONG_STEPS = 16
_MOST_REPEATS = 8
"""Proposals of what is already known, before a neighbour of the best is taken instead."""


def _factors(grids: Sequence[Mapping[str, list[Any]]], names: list[str]) -> list[Factor]:
    """One for each parameter that all grids sweep alike, and one for the rest: a probe's listed cases."""
    from ttprobe._supervisor.tune.factor import Factor  # its numpy comes with Optuna

    shared = [name for name in names if all(grid.get(name) == grids[0].get(name) for grid in grids)]
    factors = [Factor([name], ({name: value} for value in grids[0][name])) for name in shared]
    if rest := [name for name in names if name not in shared]:
        parts = ({name: grid[name] for name in rest if name in grid} for grid in grids)
        rows = (
            dict(zip(part, row, strict=True)) for part in parts for row in itertools.product(*part.values())
        )
        factors.append(Factor(rest, rows))
    return factors


class Search:
    """Over the union of `grids`, each of which maps a name to its values. Nothing is proposed twice."""

    def __init__(self, grids: Sequence[Mapping[str, list[Any]]], seed: int) -> None:
        self._optuna = _import_optuna()
        self._names = list(dict.fromkeys(name for grid in grids for name in grid))
        self._factors = _factors(grids, self._names)
        self._dimensions = [dimension for factor in self._factors for dimension in factor.dimensions]
        ends = list(itertools.accumulate(len(factor.dimensions) for factor in self._factors))
        self._parts = list(zip(self._factors, map(slice, [0, *ends], ends), strict=True))
        """Each factor, and its part of a point."""
        self.size = math.prod(len(factor.settings) for factor in self._factors)
        self.searched = [name for factor in self._factors if factor.dimensions for name in factor.names]
        self._times: dict[Point, float] = {}
        """Infinite where it did not pass, or has not run yet."""
        self._moved: dict[tuple[Point, int, int], Point] = {}
        self._random = random.Random(seed)
        kinds = self._optuna.distributions
        self._distributions = {
            str(index): kinds.IntDistribution(0, dimension.size - 1)
            if dimension.ordered
            else kinds.CategoricalDistribution(range(dimension.size))
            for index, dimension in enumerate(self._dimensions)
        }
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that `multivariate` is experimental
            sampler = self._optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=RANDOM_TRIALS, multivariate=True
            )
        self._study = self._optuna.create_study(sampler=sampler)

    def ask(self, spent: float) -> Params | None:
        """A configuration that is new; None when there is none left. `spent` is the budget's share so far."""
        if len(self._times) == self.size:
            return None
        point = next(point for point in self._candidates(spent >= _POLISH_FROM) if point not in self._times)
        self._times[point] = math.inf
        settings: Params = {}
        for factor, part in self._parts:
            settings |= factor.settings[point[part]]
        return {name: settings[name] for name in self._names if name in settings}

    def tell(self, params: Params, time: float | None) -> bool:
        """`time` is None for a configuration that did not pass. False if it is not in this space."""
        point: Point = ()
        for factor in self._factors:
            if (part := factor.locate(params)) is None:
                return False
            point += part
        self._times[point] = math.inf if time is None else time
        levels = [  # an unused number gets any level, so that the sampler favours none for it
            level if level >= 0 else self._random.randrange(dimension.size)
            for level, dimension in zip(point, self._dimensions, strict=True)
        ]
        self._study.add_trial(
            self._optuna.trial.create_trial(
                params=dict(zip(self._distributions, levels, strict=True)),
                distributions=self._distributions,
                value=self._times[point],
            )
        )
        return True

    def _candidates(self, polishing: bool) -> Iterator[Point]:
        known = sorted(self._times, key=self._times.__getitem__)
        for point in known if polishing else ():
            if self._times[point] < math.inf:
                yield from self._neighbours(point)
        for _ in range(_MOST_REPEATS):
            trial = self._study.ask(self._distributions)
            self._study.tell(trial, state=self._optuna.trial.TrialState.FAIL)  # `tell` adds it, if it runs
            wanted = tuple(trial.params[name] for name in self._distributions)
            yield _joined([factor.nearest(wanted[part], self._random) for factor, part in self._parts])
        for point in known:
            yield from self._neighbours(point)
        # Holes can cut a case off from all that are known.
        yield from map(_joined, itertools.product(*(sorted(factor.settings) for factor in self._factors)))

    def _neighbours(self, point: Point) -> Iterator[Point]:
        """What differs in one setting. Settings that are untried, or did best elsewhere, come first."""
        moves = [
            (index, level)
            for index, (at, each) in enumerate(zip(point, self._dimensions, strict=True))
            for level in (_levels_near(at, each.size) if each.ordered else range(each.size))
            if level != at and at >= 0
        ]
        self._random.shuffle(moves)
        best: dict[tuple[int, int], float] = {}
        for other, time in self._times.items():
            for move in enumerate(other):
                best[move] = min(time, best.get(move, math.inf))
        moves.sort(key=lambda move: best.get(move, 0))
        return (self._move(point, index, level) for index, level in moves)

    def _move(self, point: Point, index: int, level: int) -> Point:
        """Where that one change is not listed, the least that must change with it does."""
        if (point, index, level) not in self._moved:
            wanted = [*point[:index], level, *point[index + 1 :]]
            factor, part = next((factor, part) for factor, part in self._parts if index < part.stop)
            wanted[part] = factor.nearest(
                tuple(wanted[part]), self._random, (index - part.start, point[index])
            )
            self._moved[point, index, level] = tuple(wanted)
        return self._moved[point, index, level]


def _joined(parts: Sequence[Point]) -> Point:
    return tuple(itertools.chain(*parts))


def _levels_near(level: int, size: int) -> list[int]:
    steps = {1, max(1, size // _LONG_STEPS)}
    return sorted(near for step in steps for near in (level - step, level + step) if 0 <= near < size)


def _import_optuna() -> Any:
    try:
        import optuna
    except ImportError:
        raise NotReady(
            "`probe tune` needs Optuna. Run `pip install optuna`, which is ttprobe's `tune` extra."
        ) from None
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna
