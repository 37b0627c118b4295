"""The pieces of BEVPool's work, and about the cycles that each takes, from a profile on the simulator."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

TILE = 32
"""The cells of a group and the pixels of a block: the two sides of a tile of depth weights."""

_READ, _READ_BLOCK, FETCH_BLOCK = 36, 100, 200
"""To ask for a pixel's row, to start and end a block of them, and to fetch a block that a writer gathered."""
LANDING = 400
"""From a block's last read until its rows are there."""
CELL, _WRITE_GROUP = 36, 100
"""The writer's."""
TERM, RUN, _FILL_BLOCK, _PRODUCT, _SUM_GROUP = 3, 12, 190, 120, 150
"""The compute kernel's. A run is the terms of one cell, ray and depth."""
_SHARE_FOR_OTHERS = 0.4
"""The first part of a core's time, within which its prefetches for other cores should end."""


class Load(NamedTuple):
    """Cycles of things that go on side by side, so a core takes at least the largest of their sums."""

    moving: int
    """The reader and the writer share this."""
    computing: int
    helping: int = 0
    """Prefetches for other cores, stretched, since they must end early."""


@dataclass(eq=False)
class Group:
    """Cells that are summed in one pair of output tiles."""

    cells: list[int] = field(default_factory=list)
    reads: set[int] = field(default_factory=set)
    """A read is a pixel. In exact tables a pixel that meets a cell twice is read twice."""
    points: int = 0
    scattering: int = 0
    """The compute kernel's cycles for its terms."""
    lent: int = 0
    """Its last blocks, which other cores gather. One cell near a camera can be more than a core's share."""

    @property
    def blocks(self) -> int:
        return math.ceil(len(self.reads) / TILE)

    @property
    def cost(self) -> int:
        return max(self.load)

    @property
    def load(self) -> Load:
        return load_of(len(self.reads), len(self.cells), self.scattering, self.lent)

    def gathering(self, block: int) -> int:
        return gathering(min(TILE, len(self.reads) - TILE * block))

    @property
    def summing(self) -> int:
        """Its products are all made after its last block."""
        return _SUM_GROUP + _PRODUCT * self.blocks

    @property
    def writing(self) -> int:
        return _WRITE_GROUP + CELL * len(self.cells)


class Prefetch(NamedTuple):
    """A block that a writer gathers: for its own core's reader, or for a core with more than its share."""

    group: Group
    block: int

    @property
    def writing(self) -> int:
        return self.group.gathering(self.block) + LANDING

    @property
    def load(self) -> Load:
        return Load(self.writing // 2, 0, int(self.writing / _SHARE_FOR_OTHERS))


@dataclass
class Share:
    """The work of one core."""

    groups: list[Group] = field(default_factory=list)
    empty_cells: list[int] = field(default_factory=list)
    prefetches: list[Prefetch] = field(default_factory=list)
    cycles: int = 0
    """As it was scheduled."""

    @property
    def load(self) -> Load:
        loads = [group.load for group in self.groups] + [prefetch.load for prefetch in self.prefetches]
        return Load(*map(sum, zip(Load(CELL * len(self.empty_cells) // 2, 0), *loads, strict=True)))

    @property
    def cost(self) -> int:
        return max(self.load)


def gathering(reads: int) -> int:
    return _READ * reads + _READ_BLOCK * math.ceil(reads / TILE)


def load_of(reads: int, cells: int, scattering: int, lent: int = 0) -> Load:
    blocks = math.ceil(reads / TILE)
    reading = gathering(min(reads, TILE * (blocks - lent))) + FETCH_BLOCK * lent
    computing = scattering + (_FILL_BLOCK + _PRODUCT) * blocks + _SUM_GROUP
    return Load((reading + _WRITE_GROUP + CELL * cells) // 2, computing)
