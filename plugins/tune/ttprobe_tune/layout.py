"""Lays settings out by their parameters, so that a search can tell which of them are alike."""

from __future__ import annotations

import functools
import itertools
import math
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ttprobe.commands import Grid, Params, Span
from ttprobe.views import value_text
from ttprobe_tune.ranges import Numbers

Point = tuple[int, ...]
"""A level in each dimension."""
UNUSED = -1
"""The level of a number that is None: it does not apply there, so it has no place in the order."""
_LONG = 64
"""Levels beyond which a number may matter by its magnitude, and so also has a logarithmic coordinate."""


@dataclass(frozen=True)
class Dimension:
    size: int
    ordered: bool

    def coordinates(self, level: int) -> tuple[float, ...]:
        """Ordered ones run from 0 to 1."""
        if not self.ordered:
            return (level,)
        if level == UNUSED:
            return (UNUSED,) * len(self.coordinates(0))
        share = level / (self.size - 1)
        return (share, math.log(level + 1) / math.log(self.size)) if self.size > _LONG else (share,)


class Layout:
    """The union of grids as a product of factors."""

    def __init__(self, grids: Sequence[Grid]) -> None:
        self._names = list(dict.fromkeys(name for grid in grids for name in grid))
        factors = _factors(grids, self._names)
        ends = list(itertools.accumulate(len(factor.dimensions) for factor in factors))
        self._parts = list(zip(factors, map(slice, [0, *ends], ends), strict=True))
        """Each factor, and its part of a point."""
        self._varying = [(factor, part) for factor, part in self._parts if factor.dimensions]
        self.dimensions = [dimension for factor in factors for dimension in factor.dimensions]
        self.ordered = [each.ordered for each in self.dimensions for _ in each.coordinates(0)]
        """For each coordinate."""
        self.size = math.prod(factor.size for factor in factors)
        self.searched = [name for factor, _ in self._varying for name in factor.names]

    def points(self, first: int = 0) -> Iterator[Point]:
        """One at a time, since a factor may be too long to list."""
        if first == len(self._varying):
            return iter([()])
        return (own + rest for own in self._varying[first][0].points() for rest in self.points(first + 1))

    def any(self, chance: random.Random) -> Point:
        return tuple(level for factor, _ in self._varying for level in factor.any(chance))

    def near(self, point: Point, chance: random.Random) -> Point:
        """It differs in one factor, and less often in more."""
        moved = list(point)
        while True:
            factor, part = chance.choice(self._varying)
            moved[part] = factor.near(point[part], chance)
            if chance.random() < 0.5:
                return tuple(moved)

    def coordinates(self, point: Point) -> list[float]:
        return [
            x for each, level in zip(self.dimensions, point, strict=True) for x in each.coordinates(level)
        ]

    def configuration(self, point: Point) -> Params:
        settings: Params = {}
        for factor, part in self._parts:
            settings |= factor.setting(point[part])
        return {name: settings[name] for name in self._names if name in settings}

    def locate(self, params: Params) -> Point | None:
        """Names that this space lacks are not looked at."""
        point: Point = ()
        for factor, _ in self._parts:
            if (part := factor.locate(params)) is None:
                return None
            point += part
        return point

    def find(self, params: Params) -> Params | None:
        """The configuration of this space that has those values."""
        return None if (point := self.locate(params)) is None else self.configuration(point)


def _factors(grids: Sequence[Grid], names: list[str]) -> list[Factor | LongFactor]:
    """One for each parameter that all grids sweep alike, and one for the rest: a probe's listed cases."""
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


def _any_magnitude(end: int, chance: random.Random) -> int:
    """A number below `end`, as likely to be of one magnitude as of another."""
    return chance.randrange(max(1, end >> chance.randrange(max(1, end.bit_length() - 1))))


def _any_level(size: int, chance: random.Random) -> int:
    """Perhaps only small values fit, which an even draw never reaches."""
    return chance.randrange(size) if chance.random() < 0.5 else _any_magnitude(size, chance)


class Factor:
    """Settings of which a configuration takes one: the values of a parameter, or a probe's listed cases."""

    def __init__(self, names: Sequence[str], settings: Iterable[Params]) -> None:
        self.names = names
        by_key = {self._key(setting): setting for setting in settings}
        columns = [
            column for name in names for column in _columns([each.get(name) for each in by_key.values()])
        ]
        columns = _without_labels([(d, levels) for d, levels in columns if d.size > 1], len(by_key))
        self.dimensions = [dimension for dimension, _ in columns]
        points = list(zip(*(levels for _, levels in columns), strict=True)) or [()]
        self._point_of = dict(zip(by_key, points, strict=True))
        self.size = len(points)
        self._settings: dict[Point, Params] = dict(zip(points, by_key.values(), strict=True))
        self._points = sorted(points)  # so that the order of listing makes no difference
        self._levels = np.array(self._points, dtype=np.int32).T.copy()
        self._by_distance = functools.lru_cache(maxsize=4)(self._sorted_by_distance)

    def points(self) -> Iterator[Point]:
        return iter(self._points)

    def any(self, chance: random.Random) -> Point:
        is_long = len(self.dimensions) == 1 and self.size > _LONG
        return self._points[_any_level(self.size, chance)] if is_long else chance.choice(self._points)

    def setting(self, point: Point) -> Params:
        return self._settings[point]

    def locate(self, params: Params) -> Point | None:
        return self._point_of.get(self._key(params))

    def near(self, point: Point, chance: random.Random) -> Point:
        rank = 1 + _any_magnitude(self.size - 1, chance)
        return self._points[int(self._by_distance(point)[rank])]

    def _sorted_by_distance(self, point: Point) -> NDArray[np.intp]:
        distances = np.zeros(self.size)
        for dimension, levels, level in zip(self.dimensions, self._levels, point, strict=True):
            distances += (
                np.abs(levels - level) / (dimension.size - 1) if dimension.ordered else levels != level
            )
        return np.argsort(distances, kind="stable")

    def _key(self, params: Params) -> str:
        return repr([params.get(name) for name in self.names])


class LongFactor:
    """A parameter whose numbers are too many to list. With None among them, a first dimension says so."""

    def __init__(self, name: str, span: Span) -> None:
        self.names = [name]
        self._span, self._numbers, self._has_none = span, Numbers(span), None in span
        self.size = self._numbers.count + self._has_none
        number = Dimension(self._numbers.count, ordered=True)
        self.dimensions = [Dimension(2, ordered=False), number] if self._has_none else [number]

    def points(self) -> Iterator[Point]:
        return map(self._point, range(-self._has_none, self._numbers.count))

    def any(self, chance: random.Random) -> Point:
        is_none = self._has_none and chance.random() < 0.25
        return self._point(UNUSED if is_none else _any_level(self.dimensions[-1].size, chance))

    def setting(self, point: Point) -> Params:
        return {self.names[0]: None if point[-1] == UNUSED else self._numbers.at(point[-1])}

    def locate(self, params: Params) -> Point | None:
        if (value := params.get(self.names[0])) not in self._span:
            return None
        return self._point(UNUSED if value is None else self._numbers.rank(value))

    def near(self, point: Point, chance: random.Random) -> Point:
        if point[-1] == UNUSED:
            return self.any(chance)
        size = self.dimensions[-1].size
        level = point[-1] + chance.choice((-1, 1)) * (1 + _any_magnitude(size, chance))
        return self._point(min(max(level, 0), size - 1))

    def _point(self, level: int) -> Point:
        return (int(level == UNUSED), level) if self._has_none else (level,)


_Column = tuple[Dimension, list[int]]


def _columns(values: list[Any]) -> list[_Column]:
    """Numbers have an order, and so has each side of values like `8x3`. A search learns faster from it."""
    keys = list(map(repr, values))
    sides = {
        key: _sides(value) for key, value in dict(zip(keys, values, strict=True)).items() if key != "None"
    }
    lengths = set(map(len, sides.values()))
    if len(lengths) != 1 or 0 in lengths or len(set(sides.values())) < len(sides):
        return [_column(keys, ordered=False)]
    return [
        _column([key == "None" for key in keys], ordered=False),
        *(
            _column([sides[key][side] if key in sides else None for key in keys], ordered=True)
            for side in range(lengths.pop())
        ),
    ]


def _sides(value: Any) -> tuple[float, ...]:
    if type(value) in (int, float):
        return (value,)
    text = value_text(value)
    return tuple(map(int, text.split("x"))) if re.fullmatch(r"\d+(x\d+)+", text) else ()


def _column(values: list[Any], *, ordered: bool) -> _Column:
    levels = {value: level for level, value in enumerate(sorted(set(values) - {None}))}
    return Dimension(len(levels), ordered), [levels.get(value, UNUSED) for value in values]


def _without_labels(columns: list[_Column], count: int) -> list[_Column]:
    """A name that nearly every case has to itself says nothing, where the rest tells them apart."""
    rest = [column for column in columns if column[0].ordered or column[0].size <= count // 2]
    if len(rest) < len(columns) and len(set(zip(*(levels for _, levels in rest), strict=True))) == count:
        return rest
    return columns
