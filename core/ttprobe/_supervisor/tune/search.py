"""Proposes the next configuration to try: by a probe's estimate, or with Optuna's TPE and a local descent."""

from __future__ import annotations

import itertools
import math
import random
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, cast

from ttprobe._contract.errors import NotReady
from ttprobe._contract.records import Params
from ttprobe._contract.span import Span, Sweep

if TYPE_CHECKING:
    from ttprobe._supervisor.tune.factor import Factor, LongFactor, Point
    from ttprobe._supervisor.tune.guide import Guide

RANDOM_TRIALS = 8
_POLISH_FROM = 0.4
"""TPE finds the valley but seldom its lowest point, so from this share of the budget on the best
configurations' neighbours go first."""
_LONG_STEPS = 16
_LONG = 64
"""Levels beyond which a dimension is searched by narrowing, since fixed steps would never arrive."""
_TURNS = 6
"""Proposals in a row along one long dimension: enough to try both sides, and to follow what they show."""
_CONTINUOUS = 10**6
"""Levels beyond which the sampler gets a share of the way, as its arithmetic is in floats."""
_MOST_REPEATS = 8
"""Proposals of what is already known, before a neighbour of the best is taken instead."""
_MOST_ESTIMATED = 100_000
_SAMPLE = 2000
"""Of a larger space, these many are estimated, and the best of them stand in for the random trials."""


def _factors(grids: Sequence[Mapping[str, Sweep]], names: list[str]) -> list[Factor | LongFactor]:
    """One for each parameter that all grids sweep alike, and one for the rest: a probe's listed cases."""
    from ttprobe._supervisor.tune.factor import Factor, LongFactor  # their numpy comes with Optuna

    shared = {
        name: values
        for name, values in grids[0].items()
        # By `repr`, since 1, 1.0 and True are equal, and yet three cases.
        if all(grid.get(name) is values or repr(grid.get(name)) == repr(values) for grid in grids)
    }
    factors: list[Factor | LongFactor] = [
        LongFactor(name, values) if isinstance(values, Span) else Factor([name], ({name: v} for v in values))
        for name, values in shared.items()
    ]
    if rest := [name for name in names if name not in shared]:
        parts = ({name: cast(list[Any], grid[name]) for name in rest if name in grid} for grid in grids)
        rows = (
            dict(zip(part, row, strict=True)) for part in parts for row in itertools.product(*part.values())
        )
        factors.append(Factor(rest, rows))
    return factors


class Search:
    """Over the union of `grids`, each of which maps a name to its values. Nothing is proposed twice."""

    def __init__(self, grids: Sequence[Mapping[str, Sweep]], seed: int) -> None:
        self._optuna = _import_optuna()
        self._names = list(dict.fromkeys(name for grid in grids for name in grid))
        self._factors = _factors(grids, self._names)
        self._dimensions = [dimension for factor in self._factors for dimension in factor.dimensions]
        ends = list(itertools.accumulate(len(factor.dimensions) for factor in self._factors))
        self._parts = list(zip(self._factors, map(slice, [0, *ends], ends), strict=True))
        """Each factor, and its part of a point."""
        self.size = math.prod(factor.size for factor in self._factors)
        self.searched = [name for factor in self._factors if factor.dimensions for name in factor.names]
        self._times: dict[Point, float] = {}
        """Infinite where it did not pass, or has not run yet."""
        self._waiting: list[Point] = []
        self._first: list[Point] = []
        self._guide: Guide | None = None
        self._seed = seed
        self._moved: dict[tuple[Point, int, int], Point] = {}
        self._long = [i for i, each in enumerate(self._dimensions) if each.ordered and each.size > _LONG]
        self._polished = 0
        self._random = random.Random(seed)
        kinds = self._optuna.distributions
        self._distributions = {
            str(index): kinds.FloatDistribution(0, 1)
            if dimension.size > _CONTINUOUS
            else kinds.IntDistribution(0, dimension.size - 1)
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

    def follow(self, estimate: Callable[[list[Params]], list[float | None]]) -> bool:
        """Go by the rough costs that `estimate` gives for configurations. False if they say nothing."""
        from ttprobe._supervisor.tune.guide import Guide

        is_whole = self.size <= _MOST_ESTIMATED
        if is_whole:
            points = list(map(_joined, itertools.product(*(factor.points() for factor in self._factors))))
        else:
            points = [_joined([each.any(self._random) for each in self._factors]) for _ in range(_SAMPLE)]
        costs = estimate(list(map(self._configuration, points)))
        known = {point: cost for point, cost in zip(points, costs, strict=True) if cost is not None}
        if len(set(known.values())) < 2:
            return False
        if is_whole:
            self._guide = Guide(self._dimensions, points, costs, self._seed)
        else:
            self._first = sorted(known, key=known.__getitem__)[:RANDOM_TRIALS]
        return True

    def start_with(self, params: Params) -> None:
        """Propose that first, if it is in the space. `params` needs only the names that are searched."""
        fixed = self._configuration(_joined([next(factor.points()) for factor in self._factors]))
        if (point := self._locate({**fixed, **params})) is not None:
            self._first = [point]

    def ask(self, spent: float) -> Params | None:
        """A configuration that is new; None when there is none left. `spent` is the budget's share so far."""
        if len(self._times) == self.size:
            return None
        point = next(point for point in self._candidates(spent >= _POLISH_FROM) if point not in self._times)
        self._times[point] = math.inf
        self._waiting.append(point)
        self._polished += spent >= _POLISH_FROM
        return self._configuration(point)

    def find(self, params: Params) -> Params | None:
        """The configuration of this space that has those values. Names that it lacks are not looked at."""
        point = self._locate(params)
        return None if point is None else self._configuration(point)

    def _configuration(self, point: Point) -> Params:
        settings: Params = {}
        for factor, part in self._parts:
            settings |= factor.setting(point[part])
        return {name: settings[name] for name in self._names if name in settings}

    def _locate(self, params: Params) -> Point | None:
        point: Point = ()
        for factor in self._factors:
            if (part := factor.locate(params)) is None:
                return None
            point += part
        return point

    def tell(self, params: Params, time: float | None) -> bool:
        """`time` is None for a configuration that did not pass. False if it is not in this space."""
        if (point := self._locate(params)) is None:
            return False
        self._times[point] = math.inf if time is None else time
        self._waiting = [each for each in self._waiting if each != point]
        levels = [  # an unused number gets any level, so that the sampler favours none for it
            level if level >= 0 else self._random.randrange(dimension.size)
            for level, dimension in zip(point, self._dimensions, strict=True)
        ]
        self._study.add_trial(
            self._optuna.trial.create_trial(
                params={
                    str(index): level / (each.size - 1) if each.size > _CONTINUOUS else level
                    for index, (level, each) in enumerate(zip(levels, self._dimensions, strict=True))
                },
                distributions=self._distributions,
                value=self._times[point],
            )
        )
        return True

    def _candidates(self, polishing: bool) -> Iterator[Point]:
        yield from self._first
        if self._guide:
            yield self._guide.next(self._times, self._waiting)
        known = sorted(self._times, key=self._times.__getitem__)
        for point in known if polishing else ():
            if self._times[point] < math.inf:
                yield from self._neighbours(point)
        for _ in range(_MOST_REPEATS):
            trial = self._study.ask(self._distributions)
            self._study.tell(trial, state=self._optuna.trial.TrialState.FAIL)  # `tell` adds it, if it runs
            wanted = tuple(
                self._level(index, trial.params[str(index)]) for index in range(len(self._dimensions))
            )
            yield _joined([factor.nearest(wanted[part], self._random) for factor, part in self._parts])
        for point in known:
            yield from self._neighbours(point)
        # Holes can cut a case off from all that are known.
        enough = len(self._times) + 1
        yield from map(
            _joined, itertools.product(*(itertools.islice(f.points(), enough) for f in self._factors))
        )

    def _level(self, index: int, drawn: float) -> int:
        size = self._dimensions[index].size
        if size <= _CONTINUOUS:
            return int(drawn)
        if len(self._times) % 2 and min(self._times.values()) == math.inf:
            # Nothing has passed yet. Perhaps only small values fit, which an even draw never reaches.
            return self._random.randrange(max(1, size >> self._random.randrange(size.bit_length())))
        return round(Fraction(drawn) * (size - 1))

    def _neighbours(self, point: Point) -> Iterator[Point]:
        """What differs in one setting. Settings that are untried, or did best elsewhere, come first."""
        moves = [
            (index, level)
            for index, (at, each) in enumerate(zip(point, self._dimensions, strict=True))
            for level in (_levels_near(at, each.size) if each.ordered else range(each.size))
            if level != at and at >= 0 and index not in self._long
        ]
        self._random.shuffle(moves)
        best: dict[tuple[int, int], float] = {}
        for other, time in self._times.items():
            for move in enumerate(other):
                best[move] = min(time, best.get(move, math.inf))
        moves.sort(key=lambda move: best.get(move, 0))
        return (self._move(point, index, level) for index, level in self._with_long_moves(point, moves))

    def _with_long_moves(self, point: Point, moves: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        """Each long dimension has its turns at coming first, and then the other `moves` have theirs."""
        from ttprobe._supervisor.tune.line import levels_to_try

        groups = [
            [
                (index, level)
                for level in levels_to_try(self._times, point, index, self._dimensions[index].size)
            ]
            for index in self._long
            if point[index] >= 0
        ]
        groups += [moves] if moves else []
        first = self._polished // _TURNS % max(1, len(groups))
        moved = itertools.chain(*groups[first:], *groups[:first])
        return ((index, level) for index, level in moved if level != point[index])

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
