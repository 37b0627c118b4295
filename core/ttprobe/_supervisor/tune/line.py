"""Homes in along a dimension that has too many levels to walk one by one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction

from ttprobe._supervisor.tune.factor import Point

_GOLDEN = Fraction(382, 1000)
_OTHER_SCALE = 16
"""A gap whose ends differ by this factor is split by ratio: sizes often matter by their magnitude."""
_LOPSIDED = 8


def levels_to_try(times: Mapping[Point, float], point: Point, index: int, size: int) -> Iterator[int]:
    """The most promising first, judged by the known points that differ from `point` only at `index`."""
    at, rest = point[index], (point[:index], point[index + 1 :])
    line = {p[index]: time for p, time in times.items() if (p[:index], p[index + 1 :]) == rest}
    below = max((level for level in line if level < at), default=None)
    above = min((level for level in line if level > at), default=None)
    if below is not None and above is not None:
        gaps = sorted((below, above), key=lambda end: -abs(end - at))
        # A parabola creeps where one end stays far away.
        is_even = abs(gaps[0] - at) <= _LOPSIDED * abs(gaps[1] - at) or len(line) % 2
        rises = line[below] - line[at], line[above] - line[at]
        if is_even and any(rises) and all(0 <= rise < math.inf for rise in rises):
            if above + 1 < _OTHER_SCALE * (below + 1):
                yield at + round(_vertex(rises, Fraction(at - below), Fraction(above - at)))
            else:
                left, right = (Fraction(abs(math.log(end + 1) - math.log(at + 1))) for end in (below, above))
                if left and right:
                    level = round((at + 1) * Fraction(math.exp(_vertex(rises, left, right)))) - 1
                    yield min(max(level, below), above)
        yield from (_between(at, end) for end in gaps)
    else:
        others = [abs(p[index] - at) for p in times if p[index] != at and p[index] >= 0]
        known = above if below is None else below
        step = min(others, default=size // 4) if known is None else 2 * abs(known - at)
        for end, edge, level in ((below, 0, at - step), (above, size - 1, at + step)):
            if end is None:
                yield level if 0 < level < size - 1 else edge
        if known is not None:
            yield _between(at, known)
    yield from (level for level in (at - 1, at + 1) if 0 <= level < size)


def _between(at: int, end: int) -> int:
    low, high = sorted((at + 1, end + 1))
    if high >= _OTHER_SCALE * low:
        return math.isqrt(low * high) - 1
    return at + round((end - at) * _GOLDEN)


def _vertex(rises: tuple[float, float], left: Fraction, right: Fraction) -> Fraction:
    """How far the bottom of a parabola is from a point, given how it rises at a distance to each side."""
    pull_right, pull_left = Fraction(rises[0]) * right, Fraction(rises[1]) * left
    return (pull_right * right - pull_left * left) / (2 * (pull_right + pull_left))
