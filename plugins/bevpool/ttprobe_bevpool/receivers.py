"""Cuts the output into strips and batches, and deals those out over their bank's receivers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ttprobe_bevpool.runs import Runs
from ttprobe_bevpool.senders import Partial

SLOTS = 16
"""The partial sums that fill a tile, and the cells that fill a row of DRAM."""
BATCH_TILES = 4
MOST_ZEROS = 4
"""The cells in the firmware's stretch of zeros."""
MOST_WAVES = 8
"""Each takes a semaphore."""
_BATCH, _SLOT, _ADDITION = 130, 3, 17
"""About a receiver's cycles for each, from a profile on the simulator."""


class Strip(NamedTuple):
    """Cells that lie side by side in one bank of DRAM, and so take one write."""

    cells: range
    partials: list[list[Partial]]
    """Of each cell."""


@dataclass
class Batch:
    """Strips that are summed together. Each cell's first partial sum has a slot, and the rest follow."""

    strips: list[Strip]

    @property
    def cells(self) -> list[list[Partial]]:
        return [partials for strip in self.strips for partials in strip.partials]

    @property
    def slots(self) -> list[tuple[int, Partial | None]]:
        """For each: its cell's slot, and its partial sum, which an empty cell lacks."""
        cells = list(enumerate(self.cells))
        firsts = [(slot, partials[0] if partials else None) for slot, partials in cells]
        return [*firsts, *((slot, partial) for slot, partials in cells for partial in partials[1:])]

    @property
    def tiles(self) -> int:
        return -(-len(self.slots) // SLOTS)

    @property
    def cost(self) -> int:
        return _BATCH + _SLOT * len(self.slots) + _ADDITION * (len(self.slots) - len(self.cells))


@dataclass
class Receiver:
    zeros: list[range] = field(default_factory=list)
    """Empty cells, which it writes while the senders multiply."""
    waves: list[list[Batch]] = field(default_factory=list)
    """The partial sums of a wave's batches are awaited together."""
    wave_start: int = 0
    end: int = 0
    """About the cycles in which its last wave starts and ends."""

    @property
    def batches(self) -> list[Batch]:
        return [batch for wave in self.waves for batch in wave]

    def take(self, batch: Batch, complete: int, slack: int) -> None:
        """Each wave costs the senders signals, so a batch joins the last one unless it would hold that up."""
        if not self.waves or (complete > self.wave_start + slack and len(self.waves) < MOST_WAVES):
            self.waves.append([])
            self.wave_start = max(self.end, complete)
        self.waves[-1].append(batch)
        self.end = max(self.end, complete) + batch.cost

    def slots(self) -> Iterator[tuple[int, int, Partial | None]]:
        """Each slot in use: its number in the core, its wave, and its partial sum."""
        first = 0
        for wave, batches in enumerate(self.waves):
            for batch in batches:
                yield from ((slot, wave, partial) for slot, (_, partial) in enumerate(batch.slots, first))
                first += batch.tiles * SLOTS


def plan_receivers(
    runs: Runs, sent_at: dict[Partial, int], cells: range, by_bank: list[list[int]], gap: int, slack: int
) -> dict[int, Receiver]:
    """By core. Each batch, in the order in which they are complete, goes to the one that is free first."""
    partials_of: dict[int, list[Partial]] = {}
    for partial in sent_at:
        partials_of.setdefault(int(runs.cell[partial[0]]), []).append(partial)
    receivers = {core: Receiver() for cores in by_bank for core in cores}
    batches = []
    for bank, cores in enumerate(by_bank):
        own = [receivers[core] for core in cores]
        strips, zeros = _strips(partials_of, cells[bank :: len(by_bank)], gap)
        for index, receiver in enumerate(own):
            receiver.zeros += zeros[index :: len(own)]
        for batch in _batches(strips):
            batches.append((max(sent_at[each] for partials in batch.cells for each in partials), batch, own))
    for complete, batch, own in sorted(batches, key=lambda each: each[0]):
        min(own, key=lambda receiver: receiver.end).take(batch, complete, slack)
    return receivers


def _strips(partials_of: dict[int, list[Partial]], cells: range, gap: int) -> tuple[list[Strip], list[range]]:
    """Each row of a bank, without the empty cells at its ends and in its longer gaps; and those cells."""
    strip_or_zeros = re.compile(rf"x(-{{0,{gap}}}x)*|-{{1,{MOST_ZEROS}}}")
    strips, zeros = [], []
    for start in range(0, len(cells), SLOTS):
        row = cells[start : start + SLOTS]
        for part in strip_or_zeros.finditer("".join("x" if cell in partials_of else "-" for cell in row)):
            own = row[part.start() : part.end()]
            if own[0] in partials_of:
                strips.append(Strip(own, [partials_of.get(cell, []) for cell in own]))
            else:
                zeros.append(own)
    return strips, zeros


def _batches(strips: list[Strip]) -> list[Batch]:
    """Only a batch of one strip can have more than four tiles."""
    batches: list[Batch] = []
    for strip in strips:
        if batches and Batch([*batches[-1].strips, strip]).tiles <= BATCH_TILES:
            batches[-1].strips.append(strip)
        else:
            batches.append(Batch([strip]))
    return batches
