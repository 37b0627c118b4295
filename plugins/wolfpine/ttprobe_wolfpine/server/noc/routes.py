"""The links that a packet takes, after RoutingPaths.md in tenstorrent/tt-isa-documentation.

Each NoC counts its routers in the direction in which its packets travel, and both axes wrap around.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

SIZE = (17, 12)
X, Y, INTO_ROUTER, OUT_OF_ROUTER = range(4)

Place = tuple[int, int]


class Hop(NamedTuple):
    place: Place
    way: int
    has_wrapped: bool = False
    """Past an edge a packet changes its virtual channel, so that a ring cannot deadlock."""


def _walk(place: Place, *legs: tuple[int, int]) -> list[Hop]:
    """Each leg is an axis, and the coordinate to reach on it."""
    hops, at = [Hop(place, INTO_ROUTER)], list(place)
    for axis, goal in legs:
        start = at[axis]
        while at[axis] != goal:
            hops.append(Hop((at[X], at[Y]), axis, at[axis] < start))
            at[axis] = (at[axis] + 1) % SIZE[axis]
    return [*hops, Hop((at[X], at[Y]), OUT_OF_ROUTER)]


def unicast(noc: int, start: Place, end: Place) -> list[Hop]:
    """NoC 0 goes along its row first, and NoC 1 along its column."""
    return _walk(start, *((axis, end[axis]) for axis in ((Y, X) if noc else (X, Y))))


def multicast(start: Place, ends: Sequence[Place], major: int) -> list[list[Hop]]:
    """Along the major axis as far as the rectangle, down a trunk on the other, and out to each end."""
    span = [end[major] for end in ends]
    trunk = start[major] if min(span) <= start[major] <= max(span) else min(span)
    return [_walk(start, (major, trunk), (1 - major, end[1 - major]), (major, end[major])) for end in ends]
