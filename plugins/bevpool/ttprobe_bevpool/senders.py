"""Makes tiles of partial sums from each block's runs, and deals the blocks out over the senders."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

import numpy as np

from ttprobe_bevpool.geometry import Indices
from ttprobe_bevpool.runs import TILE, Runs

_BLOCK, _LAYER, _TILE = 900, 110, 350
"""About a sender's cycles for each, from a profile on the simulator."""

Partial = tuple[int, ...]
"""The runs of one partial sum: one, or two that share a block and a cell."""
Tile = list[Partial]
"""Up to 32 partial sums with equally many runs. Their first runs are a layer, and so are their second."""


class Block(NamedTuple):
    number: int
    tiles: list[Tile]

    @property
    def layers(self) -> int:
        return sum(len(tile[0]) for tile in self.tiles)


def plan_senders(runs: Runs, count: int) -> list[list[Block]]:
    """Each sender's blocks. They take the grid part by part, so that DRAM has work after the first part."""
    runs_of = {int(number): np.flatnonzero(runs.block == number) for number in np.unique(runs.block)}
    numbers = sorted(runs_of, key=lambda number: runs.cell[runs_of[number]].mean())
    blocks = [Block(number, _tiles(runs, runs_of[number])) for number in numbers]
    senders: list[list[Block]] = [[] for _ in range(count)]
    for first in range(0, len(blocks), count):
        least_busy = sorted(senders, key=lambda own: sum(block.layers for block in own))
        largest = sorted(blocks[first : first + count], key=lambda block: -block.layers)
        for own, block in zip(least_busy, largest, strict=False):
            own.append(block)
    return senders


def sending_times(senders: list[list[Block]]) -> dict[Partial, int]:
    """For each partial sum, about the cycle in which it is sent."""
    times: dict[Partial, int] = {}
    for blocks in senders:
        now = 0
        for block in blocks:
            now += _BLOCK + _LAYER * block.layers
            for tile in block.tiles:
                now += _TILE
                times |= dict.fromkeys(tile, now)
    return times


def _tiles(runs: Runs, own: Indices) -> list[Tile]:
    """Far runs go first. Their cells have the fewest partial sums, so they give DRAM most to do soonest.

    A tilted camera's block meets a cell at several depths. Such runs are paired, as far as that takes no
    more layers, which spares the NoC and the receivers.
    """

    def nearness(partial: Partial) -> int:
        return -int(runs.depth[partial[0]])

    pairs: list[Partial] = []
    for _, of_cell in groupby(own[np.argsort(runs.cell[own], kind="stable")].tolist(), runs.cell.item):
        same = list(of_cell)
        pairs += zip(same[::2], same[1::2], strict=False)
    pairs.sort(key=nearness)
    if 2 * (-len(pairs) % TILE) > -len(own) % TILE:
        del pairs[len(pairs) // TILE * TILE :]
    singles: list[Partial] = [(run,) for run in np.setdiff1d(own, pairs).tolist()]
    singles.sort(key=nearness)
    tiles = [part[first : first + TILE] for part in (pairs, singles) for first in range(0, len(part), TILE)]
    return sorted(tiles, key=lambda tile: nearness(tile[0]))
