"""Divides the pixels into blocks, and a block's points into runs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ttprobe_bevpool.geometry import FEATURE_COLUMNS, FEATURE_ROWS, PIXELS_PER_CAMERA, Indices, Ranks

TILE = 32
"""The pixels of a block, and the runs that are multiplied together."""


@dataclass(frozen=True, eq=False)
class Runs:
    """A run is the points of one block that share a depth and a cell. Its sum is one partial sum."""

    block: Indices
    depth: Indices
    cell: Indices
    mask: Indices
    """A bit for each of the block's pixels that takes part."""
    pixels: Indices
    """[blocks, 32]. The last block is filled up with pixel 0."""

    def __getitem__(self, chosen: NDArray[np.bool_]) -> Runs:
        return Runs(self.block[chosen], self.depth[chosen], self.cell[chosen], self.mask[chosen], self.pixels)


def find_runs(ranks: Ranks) -> Runs:
    place = _places(ranks)
    pixels = np.zeros(-(-ranks.pixels // TILE) * TILE, np.int64)
    pixels[place] = np.arange(ranks.pixels)
    block, column = np.divmod(place[ranks.feat], TILE)
    key = _run_keys(ranks, block)
    # A mask takes a pixel once, so a point that is listed again goes into another run.
    key = key * (key.size + 1) + _repeat_numbers(key * TILE + column)
    _, first, run = np.unique(key, return_index=True, return_inverse=True)
    mask = np.bincount(run, 1 << column, first.size).astype(np.int64)
    return Runs(block[first], ranks.depth_bin[first], ranks.bev[first], mask, pixels.reshape(-1, TILE))


def _run_keys(ranks: Ranks, block_of_point: Indices) -> Indices:
    return (block_of_point * ranks.depths + ranks.depth_bin) * ranks.cells + ranks.bev


def _places(ranks: Ranks) -> Indices:
    """Each pixel's place, in an order whose every 32 are a block.

    At one depth, an upright camera's column falls in one cell or two, so two columns make the best block.
    One that is rolled or looks down has fewer runs in a wider patch. Each camera gets its best.
    """
    pixel = np.arange(ranks.pixels)
    if ranks.pixels_per_camera != PIXELS_PER_CAMERA:
        return pixel
    camera, within = np.divmod(pixel, PIXELS_PER_CAMERA)
    row, column = np.divmod(within, FEATURE_COLUMNS)
    orders = np.array(
        [
            camera * PIXELS_PER_CAMERA + (row // height * FEATURE_COLUMNS + column) * height + row % height
            for height in (FEATURE_ROWS, 8, 4, 2, 1)
        ]
    )
    counts = []
    for order in orders:
        _, first = np.unique(_run_keys(ranks, order[ranks.feat] // TILE), return_index=True)
        counts.append(np.bincount(camera[ranks.feat[first]], minlength=camera[-1] + 1))
    places: Indices = orders[np.argmin(counts, axis=0)[camera], pixel]
    return places


def _repeat_numbers(values: Indices) -> Indices:
    """For each value, how many earlier ones equal it."""
    order = np.argsort(values, kind="stable")
    repeats = np.empty_like(order)
    repeats[order] = np.arange(order.size) - np.searchsorted(values[order], values[order])
    return repeats
