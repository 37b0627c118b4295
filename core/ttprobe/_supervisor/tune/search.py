"""Proposes the next configuration to try, with Optuna's TPE sampler and then a local descent."""

from __future__ import annotations

import itertools
import json
import math
import random
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ttprobe._contract.errors import NotReady
from ttprobe._contract.text import value_text

Params = dict[str, Any]
Point = tuple[int, ...]

_RANDOM_TRIALS = 8
_POLISH_FROM = 0.4
"""TPE finds the valley but seldom its lowest point, so from this share of the budget on the best
configurations' neighbours go first."""
_LONG_STEPS = 16
_MOST_REPEATS = 8
"""Proposals of what is already known, before a neighbour of the best is taken instead."""


@dataclass(frozen=True)
class _Axis:
    """Settings that exclude each other, laid out in one or more dimensions."""

    settings: list[Params]
    sizes: tuple[int, ...]
    ordered: bool


def _axis(name: str, values: list[Any]) -> _Axis:
    """Numbers have an order, and so has each side of values like `8x3`. The sampler learns faster from it."""
    if all(type(value) in (int, float) for value in values):
        return _Axis([{name: value} for value in sorted(values)], (len(values),), True)
    if all(re.fullmatch(r"\d+(x\d+)+", value_text(value)) for value in values):
        by_sides = {tuple(map(int, value_text(value).split("x"))): value for value in values}
        if len(set(map(len, by_sides))) == 1:
            sizes = tuple(len(set(side)) for side in zip(*by_sides, strict=True))
            settings = [{name: by_sides[sides]} for sides in sorted(by_sides)]
            return _Axis(settings, sizes if math.prod(sizes) == len(settings) else (len(settings),), True)
    return _Axis([{name: value} for value in values], (len(values),), False)


class Search:
    """Over the union of `grids`, each of which maps a name to its values. Nothing is proposed twice."""

    def __init__(self, grids: Sequence[Mapping[str, list[Any]]], seed: int) -> None:
        self._names = list(grids[0])
        shared = [name for name in self._names if all(grid[name] == grids[0][name] for grid in grids)]
        self._axes = [_axis(name, grids[0][name]) for name in shared]
        if rest := [name for name in self._names if name not in shared]:  # a probe's explicit cases
            rows = {
                json.dumps(row): dict(zip(rest, row, strict=True))
                for grid in grids
                for row in itertools.product(*(grid[name] for name in rest))
            }
            self._axes.append(_Axis(list(rows.values()), (len(rows),), False))
        self._sizes = [size for axis in self._axes for size in axis.sizes]
        self.size = math.prod(self._sizes)
        self.searched = [name for axis in self._axes if len(axis.settings) > 1 for name in axis.settings[0]]
        self._times: dict[Point, float] = {}
        """Infinite where it did not pass, or has not run yet."""
        self._random = random.Random(seed)
        self._optuna = _import_optuna()
        self._ordered = [axis.ordered for axis in self._axes for _ in axis.sizes]
        kinds = self._optuna.distributions
        self._distributions = {
            str(index): kinds.IntDistribution(0, size - 1)
            if in_order
            else kinds.CategoricalDistribution(range(size))
            for index, (size, in_order) in enumerate(zip(self._sizes, self._ordered, strict=True))
        }
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that `multivariate` is experimental
            sampler = self._optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=_RANDOM_TRIALS, multivariate=True
            )
        self._study = self._optuna.create_study(sampler=sampler)

    def ask(self, spent: float) -> Params | None:
        """A configuration that is new; None when there is none left. `spent` is the budget's share so far."""
        if len(self._times) == self.size:
            return None
        point = next(point for point in self._candidates(spent >= _POLISH_FROM) if point not in self._times)
        self._times[point] = math.inf
        settings: Params = {}
        indices = iter(point)
        for axis in self._axes:
            flat = 0
            for size in axis.sizes:
                flat = flat * size + next(indices)
            settings |= axis.settings[flat]
        return {name: settings[name] for name in self._names}

    def tell(self, params: Params, time: float | None) -> bool:
        """`time` is None for a configuration that did not pass. False if it is not in this space."""
        point: list[int] = []
        for axis in self._axes:
            setting = {name: params.get(name) for name in axis.settings[0]}
            if setting not in axis.settings:
                return False
            flat = axis.settings.index(setting)
            point += [flat // math.prod(axis.sizes[i + 1 :]) % size for i, size in enumerate(axis.sizes)]
        self._times[tuple(point)] = math.inf if time is None else time
        self._study.add_trial(
            self._optuna.trial.create_trial(
                params=dict(zip(self._distributions, point, strict=True)),
                distributions=self._distributions,
                value=self._times[tuple(point)],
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
            yield tuple(trial.params[name] for name in self._distributions)
        for point in known:
            yield from self._neighbours(point)

    def _neighbours(self, point: Point) -> list[Point]:
        """What differs in one setting. Settings that are untried, or did best elsewhere, come first."""
        moves = [
            (index, level)
            for index, (size, ordered) in enumerate(zip(self._sizes, self._ordered, strict=True))
            for level in (_levels_near(point[index], size) if ordered else range(size))
            if level != point[index]
        ]
        self._random.shuffle(moves)
        moves.sort(
            key=lambda move: min(
                (t for other, t in self._times.items() if other[move[0]] == move[1]), default=0
            )
        )
        return [(*point[:index], level, *point[index + 1 :]) for index, level in moves]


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
