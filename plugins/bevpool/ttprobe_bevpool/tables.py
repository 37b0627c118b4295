"""The work tables that the kernels follow. They depend on the calibration alone, never on a frame.

Each core has two tables of 32-bit words:

    reader  groups, blocks, empty cells, where the cells start;
            for each block: a count and its pixels; for each group: a count and its cells; the empty cells
    writer  blocks; for each block: its number of copies and of merges; the copies;
            for each merge: a count, a place in the weight tile, and that many places in the gathered rows

A copy moves one depth weight: its low half is a byte offset in the block's gathered rows, and its high half
one in the block's weight tile. A merge adds several weights first.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ttprobe_bevpool.geometry import CHANNELS, Indices, Ranks
from ttprobe_bevpool.grouping import TILE, Group, Misfit, Share, share_out

DEPTH_WIDTH = 64
"""A source row is this many depth weights, of which the last few are padding, and then the channels."""
ROW_WIDTH = DEPTH_WIDTH + CHANNELS
BLOCK_CAP = 32
_VALUE_BYTES = 2
_FACE = 16
_ALIGNED_WORDS = 16

Words = NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class Tables:
    reader: Words
    writer: Words
    """A row for each core, padded with zeros."""
    blocks_by_group: list[list[int]]
    """For each core: what its compute kernel needs to know."""
    pixels: int
    cells: int
    statistics: dict[str, Any]


def build_tables(ranks: Ranks, cores: int, *, exact: bool = True, block_cap: int = BLOCK_CAP) -> Tables:
    """Tables for that many cores. `block_cap` is the most blocks of 32 pixels in a group, which bounds L1.

    Without `exact`, points that share a pixel and a cell are merged into one term.
    """
    if ranks.depths > DEPTH_WIDTH:
        raise Misfit(f"a source row holds {DEPTH_WIDTH} depth weights, not {ranks.depths}")
    if np.any(np.diff(ranks.bev) < 0):
        raise Misfit("the points must be sorted by ranks_bev")
    read_of_point = ranks.feat + ranks.pixels * _repeat_numbers(ranks) if exact else ranks.feat
    shares = share_out(ranks, read_of_point, cores, block_cap)
    groups = [group for share in shares for group in share.groups]
    blocks, terms = _encode_blocks(ranks, read_of_point, groups)

    readers, writers = [], []
    remaining = iter(blocks)
    for share in shares:
        own = [next(remaining) for group in share.groups for _ in range(group.blocks)]
        readers.append(_reader_table(share, [pixels for pixels, _ in own]))
        writers.append([len(own), *(word for _, words in own for word in words)])
    costs = [share.cost for share in shares]
    reads = sum(len(group.reads) for group in groups)
    return Tables(
        reader=_padded(readers),
        writer=_padded(writers),
        blocks_by_group=[[group.blocks for group in share.groups] for share in shares],
        pixels=ranks.pixels,
        cells=ranks.cells,
        statistics={
            "points": ranks.bev.size,
            "terms": terms,
            "blocks": len(blocks),
            "padding": 1 - reads / (TILE * len(blocks)) if blocks else 0.0,
            "busiest/mean": max(costs) * cores / sum(costs),
        },
    )


def _repeat_numbers(ranks: Ranks) -> Indices:
    """For each point, how many earlier ones have its cell and pixel."""
    pair = ranks.bev * ranks.pixels + ranks.feat
    order = np.argsort(pair, kind="stable")
    repeats = np.empty_like(order)
    repeats[order] = np.arange(order.size) - np.searchsorted(pair[order], pair[order])
    return repeats


def _encode_blocks(
    ranks: Ranks, read_of_point: Indices, groups: list[Group]
) -> tuple[list[tuple[list[int], list[int]]], int]:
    """Each block's pixels and its words of the writer's table; and the number of terms in all."""
    if not groups:
        return [], 0
    group_of, row_of = np.zeros((2, ranks.cells), np.int64)
    for index, group in enumerate(groups):
        group_of[group.cells], row_of[group.cells] = index, np.arange(len(group.cells))
    span = int(read_of_point.max()) + 1
    reads, read_index = np.unique(group_of[ranks.bev] * span + read_of_point, return_inverse=True)
    read_group = reads // span
    position = np.arange(reads.size) - np.searchsorted(read_group, read_group)
    first_block = np.cumsum([0, *(group.blocks for group in groups)])
    read_block = first_block[read_group] + position // TILE

    block, slot, row = read_block[read_index], (position % TILE)[read_index], row_of[ranks.bev]
    source = _VALUE_BYTES * (slot * ROW_WIDTH + ranks.depth_bin)
    face = row // _FACE * 2 + slot // _FACE
    target = _VALUE_BYTES * ((face * _FACE + row % _FACE) * _FACE + slot % _FACE)
    terms, term_index, sizes = np.unique(block << 16 | target, return_inverse=True, return_counts=True)

    alone = sizes[term_index] == 1
    order = np.argsort(term_index[alone])
    copies = _by_block((target << 16 | source)[alone][order], block[alone][order], first_block[-1])
    merges: list[dict[int, list[int]]] = [{} for _ in copies]
    for point in np.flatnonzero(~alone):
        merges[block[point]].setdefault(int(target[point]), []).append(int(source[point]))
    words = [
        [
            len(copied),
            len(merged),
            *copied,
            *(w for to, sources in merged.items() for w in (len(sources), to, *sources)),
        ]
        for copied, merged in zip(copies, merges, strict=True)
    ]
    pixels = _by_block(reads % span % ranks.pixels, read_block, first_block[-1])
    return list(zip(pixels, words, strict=True)), terms.size


def _by_block(values: Indices, sorted_blocks: Indices, blocks: int) -> list[list[int]]:
    return [part.tolist() for part in np.split(values, np.searchsorted(sorted_blocks, np.arange(1, blocks)))]


def _reader_table(share: Share, pixels_by_block: list[list[int]]) -> list[int]:
    pixels = [word for block in pixels_by_block for word in (len(block), *block)]
    cells = [word for group in share.groups for word in (len(group.cells), *group.cells)]
    header = [len(share.groups), len(pixels_by_block), len(share.empty_cells)]
    return [*header, len(header) + 1 + len(pixels), *pixels, *cells, *share.empty_cells]


def _padded(rows: list[list[int]]) -> Words:
    width = -(-max(map(len, rows)) // _ALIGNED_WORDS) * _ALIGNED_WORDS
    table = np.zeros((len(rows), width), np.uint32)
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)] = row
    return table
