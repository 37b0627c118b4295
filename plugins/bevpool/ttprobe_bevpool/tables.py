"""The tables of one program. They depend on the calibration alone, never on a frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ttprobe_bevpool.encoding import Address, CoreTables, SenderEncoder, receiver_tables
from ttprobe_bevpool.geometry import CHANNELS
from ttprobe_bevpool.placement import Chip, place_receivers
from ttprobe_bevpool.receivers import Receiver, plan_receivers
from ttprobe_bevpool.runs import TILE, Runs
from ttprobe_bevpool.senders import plan_senders, sending_times

DEPTH_WIDTH = 64
"""A source row is this many depth weights, of which the last few are padding, and then the channels."""
ROW_WIDTH = DEPTH_WIDTH + CHANNELS
_ALIGNED_WORDS = 16

Words = NDArray[np.uint32]


@dataclass(frozen=True)
class Schedule:
    """What can be tuned. None of it changes which products a cell sums."""

    receivers: float = 0.37
    """Their share of the cores."""
    early_tiles: int = 2
    """Those that a sender finishes before it starts on the rest of its first block."""
    gap: int = 2
    """The most empty cells in a row that a strip takes in."""
    slack: int = 0
    """The cycles for which a wave may wait for one more batch."""


@dataclass(frozen=True, eq=False)
class Tables:
    words: Words
    """A row for each core."""
    patterns: Words
    """[cores, rows], each a word of bits."""
    blocks: int
    block_layers: int
    tiles: int
    slot_tiles: int
    waves: int
    """Those five are the most that a core has."""
    statistics: dict[str, int]


def build_tables(runs: Runs, cells: range, chip: Chip, schedule: Schedule, slot_bytes: int) -> Tables:
    """For a program that writes those cells. The first of them lies in the first bank."""
    runs = runs[(runs.cell >= cells.start) & (runs.cell < cells.stop)]
    by_bank = place_receivers(chip, schedule.receivers)
    sending = sorted(set(range(chip.cores)).difference(*by_bank))
    senders = plan_senders(runs, len(sending))
    receivers = plan_receivers(runs, sending_times(senders), cells, by_bank, schedule.gap, schedule.slack)
    addresses = {
        partial: Address(core, wave, slot * slot_bytes)
        for core, receiver in receivers.items()
        for slot, wave, partial in receiver.slots()
        if partial
    }

    encoder = SenderEncoder(runs, chip, addresses, schedule.early_tiles)
    cores: list[CoreTables] = [receiver_tables(Receiver(), [])] * chip.cores
    for core, blocks in zip(sending, senders, strict=True):
        if blocks:
            cores[core] = encoder.tables(core, blocks)
    for core, receiver in receivers.items():
        signals = [encoder.signals[core, wave] for wave in range(len(receiver.waves))]
        cores[core] = receiver_tables(receiver, signals)

    tiles = [sum(len(block.tiles) for block in blocks) for blocks in senders]
    batches = [receiver.batches for receiver in receivers.values()]
    return Tables(
        _padded([core.words for core in cores], _ALIGNED_WORDS),
        _padded([core.patterns for core in cores], TILE),
        blocks=max(map(len, senders)),
        block_layers=max((block.layers for blocks in senders for block in blocks), default=0),
        tiles=max(tiles),
        slot_tiles=max(sum(batch.tiles for batch in own) for own in batches),
        waves=max(len(receiver.waves) for receiver in receivers.values()),
        statistics={
            "partials": len(addresses),
            "signals": encoder.signals.total(),
            "strips": sum(len(batch.strips) for own in batches for batch in own),
        },
    )


def _padded(rows: list[list[int]], multiple: int) -> Words:
    table = np.zeros((len(rows), max(-(-max(map(len, rows)) // multiple), 1) * multiple), np.uint32)
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)] = row
    return table
