"""One core's tables, as the 32-bit words that its kernels follow.

A list is a count and that many words, and `|` joins the fields of a word, highest first. A place is an offset
in bytes | a core's place on the NoC.

    A sender's
    compute   the number of its first mask. For each block: its rounds, and for each a list of layers' flags
    reader,   the first block's 16 pixels; its tiles, the words from there to its signals, its writes and its
    writer    signals. Then for each tile its first row and a list of places; before each block's tiles but
              the last's, GATHER and the next block's pixels. Then for each tile a list of semaphores' places
    patterns  a word of bits for each row: the tiles of all selectors, and then those of all masks

    A receiver's
    compute   a list of each batch's tiles | tiles of cells. Then for each step of each batch: the row of its
              first slot to add, and a list of the rows to add them to
    reader    a list of empty slots, and a list of each wave's signals | tiles
    writer    a list of empty strips, as first cell | cells; its batches, and for each a list of its strips
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate, zip_longest
from typing import NamedTuple

import numpy as np

from ttprobe_bevpool.placement import Chip, on_first_noc
from ttprobe_bevpool.receivers import BATCH_TILES, SLOTS, Batch, Receiver
from ttprobe_bevpool.runs import TILE, Runs
from ttprobe_bevpool.senders import Block, Partial, Tile

MOST_OFFSET = 1 << 20
_GATHER = 0xFFFFFFFF
_LAST_LAYER = 4
_SEMAPHORE_BYTES = 16
_SLOT_ROWS = 4
_HEADER_WORDS = 4


class CoreTables(NamedTuple):
    blocks: int
    compute: list[int]
    reader: list[int]
    writer: list[int]
    patterns: list[int]

    @property
    def words(self) -> list[int]:
        """A header, the three parts, and a spare word."""
        starts = accumulate((_HEADER_WORDS, len(self.compute), len(self.reader)))
        return [self.blocks, *starts, *self.compute, *self.reader, *self.writer, 0]


class Address(NamedTuple):
    """Where a partial sum goes."""

    core: int
    wave: int
    offset: int


class _Share(NamedTuple):
    """The rows of a tile that one NoC takes."""

    first_row: int
    addresses: list[Address]


@dataclass
class SenderEncoder:
    runs: Runs
    chip: Chip
    addresses: dict[Partial, Address]
    early_tiles: int
    signals: Counter[tuple[int, int]] = field(default_factory=Counter)
    """Those of the senders so far, by receiver and wave."""

    def tables(self, core: int, blocks: list[Block]) -> CoreTables:
        selectors: list[int] = []
        masks: list[int] = []
        compute: list[int] = []
        shares: list[list[list[_Share]]] = [[[] for _ in blocks] for _ in range(2)]
        row = 0
        for index, block in enumerate(blocks):
            receivers = [self.addresses[partial].core for tile in block.tiles for partial in tile]
            on_first = on_first_noc(self.chip, core, receivers)
            flags = []
            for tile in block.tiles:
                first = [partial for partial in tile if self.addresses[partial].core in on_first]
                second = [partial for partial in tile if partial not in first]
                for own, first_row, part in zip(
                    shares, (row, row + len(first)), (first, second), strict=True
                ):
                    own[index].append(_Share(first_row, [self.addresses[partial] for partial in part]))
                flags.append(self._add_patterns(first + second, selectors, masks))
                row += TILE
            early = self.early_tiles if index == 0 else 0
            rounds = [_listed(_joined(part)) for part in (flags[:early], flags[early:]) if part]
            compute += len(rounds), *_joined(rounds)
        reader, writer = (self._movement(blocks, side, own) for side, own in enumerate(shares))
        return CoreTables(len(blocks), [len(selectors) // TILE, *compute], reader, writer, selectors + masks)

    def _add_patterns(self, tile: Tile, selectors: list[int], masks: list[int]) -> list[int]:
        """Returns each layer's flags. It has a selector for each tile of depth weights that it takes from."""
        unused = [0] * (TILE - len(tile))
        flags = []
        for layer in np.transpose(tile):
            halves, depths = np.divmod(self.runs.depth[layer], TILE)
            for half in np.unique(halves):
                selectors += *np.where(halves == half, 1 << depths, 0).tolist(), *unused
            masks += *self.runs.mask[layer].tolist(), *unused
            flags.append(int(np.bitwise_or.reduce(1 << halves)))
        flags[-1] |= _LAST_LAYER
        return flags

    def _movement(self, blocks: list[Block], side: int, shares: list[list[_Share]]) -> list[int]:
        """A wave gets one signal for a block, after the last tile that has something for it."""
        first, *later = (self.runs.pixels[block.number].reshape(2, -1)[side].tolist() for block in blocks)
        steps: list[int] = []
        signals: list[list[int]] = []
        for pixels, tiles in zip_longest(later, shares):
            if pixels:
                steps += _GATHER, *pixels
            last_tiles: dict[tuple[int, int], int] = {}
            for first_row, addresses in tiles:
                steps += first_row, *_listed(self._place(to.core, to.offset) for to in addresses)
                last_tiles |= {(to.core, to.wave): len(signals) for to in addresses}
                signals.append([])
            for (core, wave), tile in last_tiles.items():
                signals[tile].append(self._place(core, wave * _SEMAPHORE_BYTES))
                self.signals[core, wave] += 1
        writes = sum(len(share.addresses) for tiles in shares for share in tiles)
        counts = [len(signals), 4 + len(steps), writes, sum(map(len, signals))]
        return [*first, *counts, *steps, *_joined(map(_listed, signals))]

    def _place(self, core: int, offset: int) -> int:
        return offset << 12 | self.chip.on_noc(core)


def receiver_tables(receiver: Receiver, signals: list[int]) -> CoreTables:
    """`signals` are those that each wave gets."""
    batches = receiver.batches
    sizes = _listed(batch.tiles << 8 | -(-len(batch.cells) // SLOTS) for batch in batches)
    empty_slots = _listed(slot for slot, _, partial in receiver.slots() if partial is None)
    waves = _listed(
        count << 16 | sum(batch.tiles for batch in wave)
        for count, wave in zip(signals, receiver.waves, strict=True)
    )
    strips = _joined(_strip_list(strip.cells for strip in batch.strips) for batch in batches)
    writer = [*_strip_list(receiver.zeros), len(batches), *strips]
    return CoreTables(0, sizes + _joined(map(_steps, batches)), empty_slots + waves, writer, [])


def _strip_list(strips: Iterable[range]) -> list[int]:
    return _listed(cells.start << 5 | len(cells) for cells in strips)


def _steps(batch: Batch) -> list[int]:
    """The first takes four tiles. Each later one takes one, in the place of the fourth."""
    rows = [_SLOT_ROWS * cell for cell, _ in batch.slots]
    cells, held = len(batch.cells), BATCH_TILES * SLOTS
    words = [_SLOT_ROWS * cells, *_listed(rows[cells:held])]
    for first in range(held, len(rows), SLOTS):
        words += _SLOT_ROWS * (held - SLOTS), *_listed(rows[first : first + SLOTS])
    return words


def _listed(words: Iterable[int]) -> list[int]:
    words = list(words)
    return [len(words), *words]


def _joined(parts: Iterable[list[int]]) -> list[int]:
    return [word for part in parts for word in part]
