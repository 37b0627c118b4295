"""Gathers cells into groups that share pixels, and deals the groups out over cores by their cost."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ttprobe_bevpool.geometry import Indices, Ranks

TILE = 32
"""The cells of a group and the pixels of a block: the two sides of a tile of depth weights."""

# About the cycles that each piece of work takes, from a profile on wolfpine.
_READ, _READ_BLOCK, _FETCH_BLOCK = 36, 140, 200
"""The reader's."""
_TERM, _RUN, _FILL_BLOCK, _CELL, _GROUP = 3, 12, 200, 40, 100
"""The writer's. A run is the terms of one cell, ray and depth."""
_PRODUCT, _USUAL_BLOCKS = 130, 3
"""A group's products are all made after its last block, which holds up a long one's cells."""
_EMPTY_CELL = 20
"""It takes twice that, but many are written while the writer waits for its first block."""
_LAST_BLOCK = 1200
"""What the writer has left to do when the reader ends, less what it has not begun when that starts."""
_GROUPS_PER_CORE = (1, 2, 3)
_MOST_EXCHANGES = 400
_MOST_OF_A_SHARE = 0.65


class Misfit(ValueError):
    """The geometry cannot be laid out within the limits."""


class _Cell(NamedTuple):
    number: int
    reads: set[int]
    points: int
    writing: int


@dataclass(eq=False)
class Group:
    """Cells that are summed in one pair of output tiles."""

    cells: list[int] = field(default_factory=list)
    reads: set[int] = field(default_factory=set)
    """A read is a pixel. In exact tables a pixel that meets a cell twice is read twice."""
    points: int = 0
    writing: int = _GROUP
    """The writer's cycles for its cells."""
    lent: int = 0
    """Its last blocks, which other cores gather. One cell near a camera can be more than a core's share."""

    @property
    def blocks(self) -> int:
        return math.ceil(len(self.reads) / TILE)

    @property
    def cost(self) -> int:
        return max(self.load)

    @property
    def load(self) -> tuple[int, int]:
        reading, writing = _load(len(self.reads), self.writing)
        if self.lent:
            reading = _load(TILE * (self.blocks - self.lent), 0)[0] + _FETCH_BLOCK * self.lent
        return reading, writing + _PRODUCT * max(self.blocks - _USUAL_BLOCKS, 0)


class Errand(NamedTuple):
    """A block that a core gathers for another."""

    group: Group
    block: int

    @property
    def load(self) -> tuple[int, int]:
        return _load(min(TILE, len(self.group.reads) - TILE * self.block), 0)[0] + _FETCH_BLOCK, 0


@dataclass
class Share:
    """The work of one core."""

    groups: list[Group] = field(default_factory=list)
    empty_cells: list[int] = field(default_factory=list)
    errands: list[Errand] = field(default_factory=list)

    @property
    def cost(self) -> int:
        loads = [group.load for group in self.groups] + [errand.load for errand in self.errands]
        reading, writing = map(sum, zip((0, 0), *loads, strict=True))
        return _cost(reading, writing + _EMPTY_CELL * len(self.empty_cells))


def _load(reads: int, writing: int) -> tuple[int, int]:
    """The cycles of the reader and of the writer."""
    blocks = math.ceil(reads / TILE)
    return _READ * reads + _READ_BLOCK * blocks, writing + _FILL_BLOCK * blocks


def _cost(reading: int, writing: int) -> int:
    """The two work side by side."""
    return max(reading + _LAST_BLOCK, writing)


def share_out(ranks: Ranks, read_of_point: Indices, cores: int, block_cap: int) -> list[Share]:
    """Larger groups read less, and smaller ones balance better: try a few sizes, and keep the best."""
    starts = np.searchsorted(ranks.bev, np.arange(ranks.cells + 1))
    runs = np.unique((ranks.ray * ranks.depths + ranks.depth_bin) * ranks.cells + ranks.bev) % ranks.cells
    writing = (_CELL + _TERM * np.diff(starts) + _RUN * np.bincount(runs, minlength=ranks.cells)).tolist()
    reads, bounds = read_of_point.tolist(), starts.tolist()
    cells = [
        _Cell(
            cell, set(reads[bounds[cell] : bounds[cell + 1]]), bounds[cell + 1] - bounds[cell], writing[cell]
        )
        for cell in _along_rays(ranks).tolist()
    ]
    largest = _groups(cells, block_cap, math.inf)
    # A quarter more, since the cells of a group that is cut in two no longer share their pixels.
    fair_share = 1.25 * Share(largest).cost / cores
    candidates = [largest, *(_groups(cells, block_cap, fair_share / parts) for parts in _GROUPS_PER_CORE)]
    best = min(
        (_deal([*groups, *_lend(groups, fair_share)], cores) for groups in candidates),
        key=lambda shares: max(s.cost for s in shares),
    )
    _fill_gaps(best, np.flatnonzero(np.diff(starts) == 0).tolist())
    for share in best:  # nothing overlaps a core's last products and writes, so they should be few
        share.groups.sort(key=lambda group: -group.blocks)
    return best


def _along_rays(ranks: Ranks) -> Indices:
    """The cells that have points. Those along one ray see the same pixels, so they go together."""
    cells, first = np.unique(ranks.bev, return_index=True)
    if not cells.size:
        return cells
    nearest, ray = np.minimum.reduceat(ranks.depth_bin, first), np.minimum.reduceat(ranks.ray, first)
    return np.asarray(cells[np.lexsort((nearest, ray))])


def _groups(cells: list[_Cell], block_cap: int, load_cap: float) -> list[Group]:
    groups: list[Group] = []
    for cell in cells:
        if not groups or not _has_room(groups[-1], cell, block_cap, load_cap):
            if (blocks := math.ceil(len(cell.reads) / TILE)) > block_cap:
                raise Misfit(
                    f"cell {cell.number} alone needs {blocks} blocks, and block_cap is {block_cap}; raise it"
                )
            groups.append(Group())
        group = groups[-1]
        group.cells.append(cell.number)
        group.reads |= cell.reads
        group.points += cell.points
        group.writing += cell.writing
    return groups


def _has_room(group: Group, cell: _Cell, block_cap: int, load_cap: float) -> bool:
    reads = len(group.reads) + len(cell.reads - group.reads)
    fits = len(group.cells) < TILE and reads <= TILE * block_cap
    return fits and max(_load(reads, group.writing + cell.writing)) <= load_cap


def _lend(groups: list[Group], fair_share: float) -> Iterator[Errand]:
    for group in groups:
        if group.load[0] > _MOST_OF_A_SHARE * fair_share:
            kept = max(int(fair_share / 2 // _load(TILE, 0)[0]), _USUAL_BLOCKS)
            group.lent = max(group.blocks - kept, 0)
            yield from (Errand(group, block) for block in range(kept, group.blocks))


def _deal(groups: list[Group | Errand], cores: int) -> list[Share]:
    """The costliest group first, each to the core that it leaves least busy. Then the busiest trades."""
    # Each core also has an empty group, so that a group can also just be handed over.
    loads = np.array([group.load for group in groups] + [(0, 0)] * cores)
    owners, totals = np.arange(-len(groups), cores), np.tile([_LAST_BLOCK, 0], (cores, 1))
    for index in np.argsort(-loads[: len(groups)].sum(1), kind="stable"):
        owners[index] = np.argmin((totals + loads[index]).max(1))
        totals[owners[index]] += loads[index]
    for _ in range(_MOST_EXCHANGES if groups else 0):
        own = np.flatnonzero(owners[: len(groups)] == (busiest := np.argmax(totals.max(1))))
        moved = loads[own, None] - loads
        worst = np.maximum((totals[busiest] - moved).max(2), (totals[owners] + moved).max(2))
        given, taken = np.unravel_index(np.argmin(worst), worst.shape)
        if worst[given, taken] >= totals[busiest].max():
            break
        other = owners[taken]
        totals[busiest] -= moved[given, taken]
        totals[other] += moved[given, taken]
        owners[own[given]], owners[taken] = other, busiest if taken < len(groups) else other
    shares = [Share() for _ in range(cores)]
    for piece, owner in zip(groups, owners, strict=False):
        if isinstance(piece, Group):
            shares[owner].groups.append(piece)
        else:
            shares[owner].errands.append(piece)
    return shares


def _fill_gaps(shares: list[Share], empty_cells: list[int]) -> None:
    """To the writers that have least to do."""
    loads = sorted((sum(group.load[1] for group in share.groups), core) for core, share in enumerate(shares))
    for cell in empty_cells:
        load, core = loads[0]
        shares[core].empty_cells.append(cell)
        heapq.heapreplace(loads, (load + 2 * _EMPTY_CELL, core))
