"""The work tables that the kernels follow. They depend on the calibration alone, never on a frame.

Each core has two tables of 32-bit words:

    reader  how many of its blocks other cores gather; for each block: a count and its pixels, or else 0,
            the core whose writer gathered it, which of its prefetches that was, and a count
    writer  where the terms start, groups, prefetches; for each of those: its core, a count and its
            pixels; a count and the empty cells; for each group: a count and its cells.
            Then the terms, which the compute kernel follows. For each block: how many copies it has of each
            length, and how many merges; the copies; for each merge: a count, a place in the weight tile, and
            that many places in the gathered rows

A copy moves the depth weights of 8, 4 or 1 successive rows, all of one depth, to successive places in the
block's weight tile. Its low half is a byte offset in the gathered rows, and its high half one in the tile.
Pixels go ray by ray, and a ray's pixels at one depth mostly share a cell, so most copies are long. A merge
adds several weights first.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ttprobe_bevpool.geometry import CHANNELS, Indices, Ranks
from ttprobe_bevpool.grouping import Misfit, share_out
from ttprobe_bevpool.work import TILE, Group, Prefetch, Share

DEPTH_WIDTH = 64
"""A source row is this many depth weights, of which the last few are padding, and then the channels."""
ROW_WIDTH = DEPTH_WIDTH + CHANNELS
BLOCK_CAP = 32
_VALUE_BYTES = 2
_FACE = 16
_ALIGNED_WORDS = 16
COPY_LENGTHS = (8, 4, 1)
_NEXT_TERM = _VALUE_BYTES << 16 | _VALUE_BYTES * ROW_WIDTH
"""From a copy of one weight to that of the next in its run."""

Words = NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class Tables:
    reader: Words
    writer: Words
    """A row for each core, padded with at least one zero."""
    blocks_by_group: list[list[int]]
    """For each core: what its compute kernel needs to know."""
    pixels: int
    cells: int
    statistics: dict[str, Any]
    used_bytes: tuple[tuple[int, int], ...] = ()
    """For each core: how much of its two rows it must fetch."""
    most_prefetches: int = 0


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

    remaining = iter(blocks)
    blocks_of = {group: [next(remaining) for _ in range(group.blocks)] for group in groups}
    readers, prefetches = _gathering(
        shares, {group: [pixels for pixels, _ in own] for group, own in blocks_of.items()}
    )
    writers = [
        _writer_table(share, own, [words for group in share.groups for _, words in blocks_of[group]])
        for share, own in zip(shares, prefetches, strict=True)
    ]
    costs = [share.cycles for share in shares]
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
        most_prefetches=max(len(share.prefetches) for share in shares),
        used_bytes=tuple(
            (4 * _width(reader), 4 * _width(writer)) for reader, writer in zip(readers, writers, strict=True)
        ),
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
    ray_by_ray = (
        read_of_point // ranks.pixels * (int(ranks.ray.max()) + 1) + ranks.ray
    ) * ranks.pixels + ranks.feat
    span = int(ray_by_ray.max()) + 1
    reads, read_index = np.unique(group_of[ranks.bev] * span + ray_by_ray, return_inverse=True)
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
    singles = (target << 16 | source)[alone][order]
    copies = list(zip(*_copies(singles, block[alone][order], first_block[-1]), strict=True))
    merges: list[dict[int, list[int]]] = [{} for _ in copies]
    for point in np.flatnonzero(~alone):
        merges[block[point]].setdefault(int(target[point]), []).append(int(source[point]))
    words = [
        [
            *map(len, copied),
            len(merged),
            *(word for of_one_length in copied for word in of_one_length),
            *(w for to, sources in merged.items() for w in (len(sources), to, *sources)),
        ]
        for copied, merged in zip(copies, merges, strict=True)
    ]
    pixels = _by_block(reads % span % ranks.pixels, read_block, first_block[-1])
    return list(zip(pixels, words, strict=True)), terms.size


def _copies(singles: Indices, blocks: Indices, count: int) -> Iterator[list[list[int]]]:
    """For each length, each block's copies. Those at the end of a run overlap, and write a weight twice."""
    is_first = np.ones(singles.size, bool)
    is_first[1:] = (np.diff(singles) != _NEXT_TERM) | (np.diff(blocks) != 0)
    run, firsts = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
    step, length = np.arange(singles.size) - firsts[run], np.bincount(run)[run]
    long, short, _ = COPY_LENGTHS
    rest = length % long
    in_rest = step >= length - rest
    ends_long = (length > long) & (rest > short)
    starts = (
        (step % long == 0) & ~in_rest | ends_long & (step == length - long),
        (length >= short)
        & (rest > 0)
        & ~ends_long
        & ((step == length - short) | (length < long) & (step == 0)),
        length < short,
    )
    return (_by_block(singles[chosen], blocks[chosen], count) for chosen in starts)


def _by_block(values: Indices, sorted_blocks: Indices, blocks: int) -> list[list[int]]:
    return [part.tolist() for part in np.split(values, np.searchsorted(sorted_blocks, np.arange(1, blocks)))]


def _gathering(
    shares: list[Share], pixels_of: dict[Group, list[list[int]]]
) -> tuple[list[list[int]], list[list[int]]]:
    """For each core: its reader's table, and the prefetches of its writer's."""
    owners = {group: core for core, share in enumerate(shares) for group in share.groups}
    runners = {
        prefetch: (core, number)
        for core, share in enumerate(shares)
        for number, prefetch in enumerate(share.prefetches)
    }
    readers, prefetches = [], []
    elsewhere = Counter(owners[group] for (group, _), (core, _) in runners.items() if core != owners[group])
    for core, share in enumerate(shares):
        readers.append(reader := [elsewhere[core]])
        for group in share.groups:
            for block, pixels in enumerate(pixels_of[group]):
                runner = runners.get(Prefetch(group, block))
                reader += (0, *runner, len(pixels)) if runner else (len(pixels), *pixels)
        prefetches.append(own := [len(share.prefetches)])
        for group, block in share.prefetches:
            own += owners[group], len(pixels := pixels_of[group][block]), *pixels
    return readers, prefetches


def _writer_table(share: Share, prefetches: list[int], words_by_block: list[list[int]]) -> list[int]:
    cells = [share.empty_cells, *(group.cells for group in share.groups)]
    own = [len(share.groups), *prefetches, *(word for each in cells for word in (len(each), *each))]
    return [1 + len(own), *own, *(word for block in words_by_block for word in block)]


def _width(row: list[int]) -> int:
    return (len(row) // _ALIGNED_WORDS + 1) * _ALIGNED_WORDS


def _padded(rows: list[list[int]]) -> Words:
    table = np.zeros((len(rows), max(map(_width, rows))), np.uint32)
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)] = row
    return table
