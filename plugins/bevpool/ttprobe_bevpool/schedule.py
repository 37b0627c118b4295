"""Puts one core's work in order, and divides its gathering between the reader and the writer.

It takes every buffer to have room, as they have with the default `nb`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ttprobe_bevpool.work import CELL, FETCH_BLOCK, LANDING, Group, Prefetch, Share

_WRITER_STARTS = 400
"""After the reader, since it first zeroes tiles."""
_OTHERS_END = 4500
"""By when other cores have done their prefetches."""
_PACKING = 600
LEAST_WAITS = 2000
"""About the least that a schedule takes beyond its load: the first block's gathering, and the last writes."""
_MOST_PREFETCHES = 6
"""For its own reader. Each takes a block's room in L1."""
_LAST_GROUPS_TRIED = 4


class Schedule(NamedTuple):
    cycles: int
    groups: list[Group]
    own_prefetches: list[Prefetch]
    idle_writing: int
    """Cycles of empty cells that would not make it longer."""


def schedule(share: Share) -> Schedule:
    """The shortest of a few. Nothing overlaps the last group's writes, so small groups are tried there."""
    ordered = sorted(share.groups, key=_turn)
    lasts = sorted(ordered, key=lambda group: group.writing)[:_LAST_GROUPS_TRIED]
    orders = [ordered, *([*(each for each in ordered if each is not last), last] for last in lasts)]
    return min(
        (found for groups in orders for found in _divisions(share, groups)), key=lambda each: each.cycles
    )


def _divisions(share: Share, groups: list[Group]) -> Iterator[Schedule]:
    """With as many prefetches as help the reader, and then with fewer while that helps the writer."""
    yield (found := _follow(share, groups, _MOST_PREFETCHES))
    while found.own_prefetches and not found.idle_writing:
        yield (found := _follow(share, groups, len(found.own_prefetches) - 1))


def _turn(group: Group) -> tuple[bool, int]:
    """Johnson's rule for two stages: what is quick to gather goes first, and quick to compute last."""
    gathering, computing = sum(map(group.gathering, range(group.blocks))), group.load.computing
    return (False, gathering) if gathering < computing else (True, -computing)


def _follow(share: Share, groups: list[Group], most_prefetches: int) -> Schedule:
    """Each processor's clock, block by block. The writer takes a block if the reader gets it sooner so."""
    reader, writer, compute = 0, _WRITER_STARTS + sum(prefetch.writing for prefetch in share.prefetches), 0
    own: list[Prefetch] = []
    summed = []
    for group in groups:
        blocks = group.blocks
        filling = (group.load.computing - group.summing) // blocks
        for block in range(blocks):
            gathering = group.gathering(block)
            if block >= blocks - group.lent:
                reader = max(reader, _OTHERS_END) + FETCH_BLOCK
            elif len(own) < most_prefetches and writer + LANDING + FETCH_BLOCK < reader:
                writer += gathering + LANDING
                reader = max(reader, writer) + FETCH_BLOCK
                own.append(Prefetch(group, block))
            else:
                reader += gathering
            compute = max(compute, reader + LANDING) + filling
        compute += group.summing
        summed.append(compute + _PACKING)
    writer += CELL * len(share.empty_cells)
    unhindered = writer + sum(group.writing for group in groups)
    for group, ready in zip(groups, summed, strict=True):
        writer = max(writer, ready) + group.writing
    return Schedule(writer, groups, own, writer - unhindered)
