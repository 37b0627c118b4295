"""Lays settings out by their parameters, so that a search can tell which of them are alike."""

from __future__ import annotations

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttprobe._contract.records import Params
from ttprobe._contract.span import Span, size_of
from ttprobe._contract.text import value_text

Point = tuple[int, ...]
"""A level in each dimension."""
UNUSED = -1
"""The level of a number that is None: it does not apply there, so it is near to every level."""


@dataclass(frozen=True)
class Dimension:
    size: int
    ordered: bool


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

    def points(self) -> Iterator[Point]:
        return iter(self._points)

    def any(self, chance: random.Random) -> Point:
        return chance.choice(self._points)

    def setting(self, point: Point) -> Params:
        return self._settings[point]

    def locate(self, params: Params) -> Point | None:
        return self._point_of.get(self._key(params))

    def nearest(self, wanted: Point, chance: random.Random, moved: tuple[int, int] | None = None) -> Point:
        """The listed point that is most like `wanted`.

        `moved` is a dimension, and the level that it had. That move is kept, and the others give way to it.
        """
        if wanted in self._settings:
            return wanted
        distances = np.zeros(len(self._points))
        for dimension, levels, level in zip(self.dimensions, self._levels, wanted, strict=True):
            if not dimension.ordered:
                distances += levels != level
            elif level != UNUSED:
                distances += np.abs(levels - level) * (levels != UNUSED) / (dimension.size - 1)
        if moved:
            index, was = moved
            levels, level = self._levels[index], wanted[index]
            if self.dimensions[index].ordered:
                arrived = levels >= level if level > was else (levels <= level) & (levels != UNUSED)
            else:
                arrived = levels == level
            distances[~arrived] = np.inf
        tied = np.flatnonzero(distances <= distances.min() + 1e-9)
        return self._points[int(tied[chance.randrange(len(tied))])]

    def _key(self, params: Params) -> str:
        return repr([params.get(name) for name in self.names])


class LongFactor:
    """A parameter whose numbers are too many to list. With None among them, a first dimension says so."""

    def __init__(self, name: str, span: Span) -> None:
        self.names = [name]
        self.size = size_of(span)
        self.dimensions = [Dimension(2, ordered=False)] * span.has_none + [Dimension(span.numbers, True)]
        self._span = span

    def points(self) -> Iterator[Point]:
        return map(self._point, range(-self._span.has_none, self._span.numbers))

    def any(self, chance: random.Random) -> Point:
        return self._point(chance.randrange(-self._span.has_none, self._span.numbers))

    def setting(self, point: Point) -> Params:
        return {self.names[0]: None if point[-1] == UNUSED else self._span.at(point[-1])}

    def locate(self, params: Params) -> Point | None:
        if (value := params.get(self.names[0])) not in self._span:
            return None
        return self._point(UNUSED if value is None else self._span.rank(value))

    def nearest(self, wanted: Point, chance: random.Random, moved: tuple[int, int] | None = None) -> Point:
        if self._span.has_none and wanted[0]:
            return self._point(UNUSED)
        return self._point(chance.randrange(self._span.numbers) if wanted[-1] == UNUSED else wanted[-1])

    def _point(self, level: int) -> Point:
        return (int(level == UNUSED), level) if self._span.has_none else (level,)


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
