"""Gathers cells into groups that share pixels, and deals the groups out over cores by their cost."""

from __future__ import annotations

import heapq
import itertools
import math
import statistics
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ttprobe_bevpool.geometry import Indices, Ranks
from ttprobe_bevpool.schedule import LEAST_WAITS, schedule
from ttprobe_bevpool.work import CELL, RUN, TERM, TILE, Group, Load, Prefetch, Share, gathering, load_of

__all__ = ["TILE", "Group", "Misfit", "Share", "share_out"]

_GROUPS_PER_CORE = (1, 2, 3)
_MOST_EXCHANGES, _MOST_PAIRS, _MOST_TRIALS = 400, 5_000_000, 6000
"""These bound the time that the search takes."""
_EVEN_ENOUGH = 1.015
_MOST_OF_A_SHARE, _LEAST_KEPT_BLOCKS = 0.65, 3
"""A group whose gathering takes more than that is crowded, and lends its later blocks to other cores."""
_MOST_LENT_FOR_EACH_CORE = 3
"""Each takes a block's room in L1."""


class Misfit(ValueError):
    """The geometry cannot be laid out within the limits."""


class _Cell(NamedTuple):
    number: int
    reads: set[int]
    points: int
    scattering: int


def share_out(ranks: Ranks, read_of_point: Indices, cores: int, block_cap: int) -> list[Share]:
    """Larger groups read less, and smaller ones balance better: try a few sizes, and keep the best."""
    starts = np.searchsorted(ranks.bev, np.arange(ranks.cells + 1))
    runs = np.unique((ranks.ray * ranks.depths + ranks.depth_bin) * ranks.cells + ranks.bev) % ranks.cells
    scattering = (TERM * np.diff(starts) + RUN * np.bincount(runs, minlength=ranks.cells)).tolist()
    reads, bounds = read_of_point.tolist(), starts.tolist()
    cells = [
        _Cell(
            cell,
            set(reads[bounds[cell] : bounds[cell + 1]]),
            bounds[cell + 1] - bounds[cell],
            scattering[cell],
        )
        for cell in _along_rays(ranks).tolist()
    ]
    largest = _groups(cells, block_cap, math.inf)
    # A quarter more, since the cells of a group that is cut in two no longer share their pixels.
    fair_share = 1.25 * Share(largest).cost / cores
    candidates = [largest, *(_groups(cells, block_cap, fair_share / parts) for parts in _GROUPS_PER_CORE)]
    best = min(
        (_deal([*groups, *_lend(groups, fair_share, cores)], cores) for groups in candidates),
        key=lambda shares: max(share.cost for share in shares),
    )
    _even_out(best)
    _fill_gaps(best, np.flatnonzero(np.diff(starts) == 0).tolist())
    for share in best:
        plan = schedule(share)
        share.groups, share.cycles = plan.groups, plan.cycles
        share.prefetches += plan.own_prefetches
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
        group.scattering += cell.scattering
    return groups


def _has_room(group: Group, cell: _Cell, block_cap: int, load_cap: float) -> bool:
    reads = len(group.reads) + len(cell.reads - group.reads)
    fits = len(group.cells) < TILE and reads <= TILE * block_cap
    return fits and max(load_of(reads, len(group.cells) + 1, group.scattering + cell.scattering)) <= load_cap


def _lend(groups: list[Group], fair_share: float, cores: int) -> Iterator[Prefetch]:
    """None, where so many are crowded that no core would have time to help."""
    kept = max(int(fair_share / 2 // gathering(TILE)), _LEAST_KEPT_BLOCKS)
    crowded = [
        group
        for group in groups
        if group.blocks > kept and gathering(len(group.reads)) > _MOST_OF_A_SHARE * fair_share
    ]
    if sum(group.blocks - kept for group in crowded) <= _MOST_LENT_FOR_EACH_CORE * cores:
        for group in crowded:
            group.lent = group.blocks - kept
            yield from (Prefetch(group, block) for block in range(kept, group.blocks))


def _deal(pieces: list[Group | Prefetch], cores: int) -> list[Share]:
    """The costliest piece first, each to the core that it leaves least busy. Then the busiest trades."""
    # Each core also has an empty piece, so that a piece can also just be handed over.
    loads = np.array([piece.load for piece in pieces] + [Load(0, 0)] * cores)
    owners, totals = np.arange(-len(pieces), cores), np.zeros_like(loads[:cores])
    for index in np.argsort(-loads[: len(pieces)].sum(1), kind="stable"):
        owners[index] = np.argmin((totals + loads[index]).max(1))
        totals[owners[index]] += loads[index]
    for _ in range(min(_MOST_EXCHANGES, _MOST_PAIRS * cores // len(pieces) ** 2) if pieces else 0):
        own = np.flatnonzero(owners[: len(pieces)] == (busiest := np.argmax(totals.max(1))))
        moved = loads[own, None] - loads
        worst = np.maximum((totals[busiest] - moved).max(2), (totals[owners] + moved).max(2))
        given, taken = np.unravel_index(np.argmin(worst), worst.shape)
        if worst[given, taken] >= totals[busiest].max():
            break
        other = owners[taken]
        totals[busiest] -= moved[given, taken]
        totals[other] += moved[given, taken]
        owners[own[given]], owners[taken] = other, busiest if taken < len(pieces) else other
    shares = [Share() for _ in range(cores)]
    for piece, owner in zip(pieces, owners, strict=False):
        if isinstance(piece, Group):
            shares[owner].groups.append(piece)
        else:
            shares[owner].prefetches.append(piece)
    return shares


def _even_out(shares: list[Share]) -> None:
    """Loads leave out the waits between a core's processors. So the slowest trades again, by its schedule."""
    for share in shares:
        share.cycles = schedule(share).cycles
    trials = 0
    while trials < _MOST_TRIALS:
        slowest, *others = sorted(shares, key=lambda share: -share.cycles)
        if slowest.cycles <= _EVEN_ENOUGH * statistics.mean(share.cycles for share in shares):
            return
        for other, kept, handed in itertools.islice(_trades(slowest, others[::-1]), _MOST_TRIALS - trials):
            trials += 1
            ours, theirs = schedule(kept).cycles, schedule(handed).cycles
            if max(ours, theirs) < slowest.cycles:
                slowest.groups, slowest.cycles = kept.groups, ours
                other.groups, other.cycles = handed.groups, theirs
                break
        else:
            return


def _trades(slowest: Share, others: list[Share]) -> Iterator[tuple[Share, Share, Share]]:
    """A core, and what the two would have if the slowest gave it a group, for one of its own or for none."""
    for other, given in itertools.product(others, slowest.groups):
        for taken in [[], *([group] for group in other.groups)]:
            kept = Share(
                [each for each in slowest.groups if each is not given] + taken, [], slowest.prefetches
            )
            handed = Share(
                [each for each in other.groups if each not in taken] + [given], [], other.prefetches
            )
            if max(kept.cost, handed.cost) + LEAST_WAITS < slowest.cycles:
                yield other, kept, handed


def _fill_gaps(shares: list[Share], empty_cells: list[int]) -> None:
    """To the writers that have most time left."""
    ends = sorted((plan.cycles - plan.idle_writing, core) for core, plan in enumerate(map(schedule, shares)))
    for cell in empty_cells:
        end, core = ends[0]
        shares[core].empty_cells.append(cell)
        heapq.heapreplace(ends, (end + CELL, core))
