"""Gathers cells into groups that share pixels, and deals the groups out over cores by their cost."""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass, field

import numpy as np

from ttprobe_bevpool.geometry import Indices, Ranks

TILE = 32
"""The cells of a group and the pixels of a block: the two sides of a tile of depth weights."""

# About the RISC-V cycles that each piece of work takes.
_TERM, _PIXEL, _CELL, _BLOCK, _GROUP = 8, 25, 30, 120, 200
_GROUPS_PER_CORE = (1, 2, 3)


class Misfit(ValueError):
    """The geometry cannot be laid out within the limits."""


@dataclass
class Group:
    """Cells that are summed in one pair of output tiles."""

    cells: list[int] = field(default_factory=list)
    reads: set[int] = field(default_factory=set)
    """A read is a pixel. In exact tables a pixel that meets a cell twice is read twice."""
    points: int = 0

    @property
    def blocks(self) -> int:
        return math.ceil(len(self.reads) / TILE)

    @property
    def cost(self) -> int:
        return _cost(self.points, len(self.reads), len(self.cells))


@dataclass
class Share:
    """The work of one core."""

    groups: list[Group] = field(default_factory=list)
    empty_cells: list[int] = field(default_factory=list)

    @property
    def cost(self) -> int:
        return sum(group.cost for group in self.groups) + _CELL * len(self.empty_cells)


def _cost(points: int, reads: int, cells: int) -> int:
    return _GROUP + _TERM * points + _PIXEL * reads + _CELL * cells + _BLOCK * math.ceil(reads / TILE)


def share_out(ranks: Ranks, read_of_point: Indices, cores: int, block_cap: int) -> list[Share]:
    """Larger groups read less, and smaller ones balance better: try a few sizes, and keep the best."""
    starts = np.searchsorted(ranks.bev, np.arange(ranks.cells + 1)).tolist()
    reads = read_of_point.tolist()
    cells = [(cell, reads[starts[cell] : starts[cell + 1]]) for cell in _along_rays(ranks).tolist()]
    empty = np.flatnonzero(np.diff(starts) == 0).tolist()
    largest = _groups(cells, block_cap, math.inf)
    # A quarter more, since the cells of a group that is cut in two no longer share their pixels.
    fair_share = 1.25 * sum(group.cost for group in largest) / cores
    candidates = [largest, *(_groups(cells, block_cap, fair_share / parts) for parts in _GROUPS_PER_CORE)]
    best = min(
        (_deal(groups, cores) for groups in candidates), key=lambda shares: max(s.cost for s in shares)
    )
    _fill_gaps(best, empty)
    return best


def _along_rays(ranks: Ranks) -> Indices:
    """The cells that have points. Those along one ray see the same pixels, so they go together."""
    cells, first = np.unique(ranks.bev, return_index=True)
    if not cells.size:
        return cells
    nearest, ray = np.minimum.reduceat(ranks.depth_bin, first), np.minimum.reduceat(ranks.ray, first)
    return np.asarray(cells[np.lexsort((nearest, ray))])


def _groups(cells: list[tuple[int, list[int]]], block_cap: int, cost_cap: float) -> list[Group]:
    groups: list[Group] = []
    for cell, reads in cells:
        if not groups or not _has_room(groups[-1], reads, block_cap, cost_cap):
            if (blocks := math.ceil(len(set(reads)) / TILE)) > block_cap:
                raise Misfit(
                    f"cell {cell} alone needs {blocks} blocks, and block_cap is {block_cap}; raise it"
                )
            groups.append(Group())
        group = groups[-1]
        group.cells.append(cell)
        group.reads.update(reads)
        group.points += len(reads)
    return groups


def _has_room(group: Group, reads: list[int], block_cap: int, cost_cap: float) -> bool:
    total = len(group.reads) + len(set(reads) - group.reads)
    fits = len(group.cells) < TILE and total <= TILE * block_cap
    return fits and _cost(group.points + len(reads), total, len(group.cells) + 1) <= cost_cap


def _deal(groups: list[Group], cores: int) -> list[Share]:
    """The costliest group first, each to the core that has least."""
    shares, loads = [Share() for _ in range(cores)], [(0, core) for core in range(cores)]
    for group in sorted(groups, key=lambda group: -group.cost):
        load, core = loads[0]
        shares[core].groups.append(group)
        heapq.heapreplace(loads, (load + group.cost, core))
    return shares


def _fill_gaps(shares: list[Share], empty_cells: list[int]) -> None:
    loads = sorted((share.cost, core) for core, share in enumerate(shares))
    for cell in empty_cells:
        load, core = loads[0]
        shares[core].empty_cells.append(cell)
        heapq.heapreplace(loads, (load + _CELL, core))
