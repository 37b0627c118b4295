"""The chips that `--device sim:BOARD` names, and how each is described to ttnn."""

from __future__ import annotations

import itertools
import json
import math
import re
from typing import NamedTuple

from ttprobe import UsageError
from ttprobe.plugin import P150_GRID

UNHARVESTED = (13, 10)
_CORE_COUNTS = (1, 2, 4, 7, 8, 12, 16, 20, 32, 48, 56, 63, 64, 70, 72, 80, 110, 120, 130)
"""ttnn opens no grid with another number of cores, since it could not interleave L1 over them."""
_TWO_COLUMNS = 0b11000000
_PRODUCTS = {"p150": 0x40, "p100a": 0x43}


class Board(NamedTuple):
    grid: tuple[int, int]
    kind: str = "p150"

    @property
    def dram_banks(self) -> int:
        """A p100a lacks one. Here it is the last, which leaves the others' coordinates alone."""
        return 7 if self.kind == "p100a" else 8

    @property
    def harvesting(self) -> int:
        """A bit for each column of cores that is fused off."""
        return _TWO_COLUMNS if self.grid[0] <= P150_GRID[0] else 0

    def cluster_descriptor(self) -> str:
        """The Ethernet cores are not modelled, so they are all given as fused off. JSON is valid YAML."""
        masks = {
            "harvest_mask": self.harvesting,
            "dram_harvesting_mask": 0xFF >> self.dram_banks << self.dram_banks,
            "eth_harvesting_mask": (1 << 14) - 1,
            "pcie_harvesting_mask": 2,
        }
        return json.dumps(
            {
                "arch": {0: "blackhole"},
                "chips": {},
                "chip_unique_ids": {0: 1},
                "ethernet_connections": [],
                "chips_with_mmio": [{0: 0}],
                "harvesting": {0: {"noc_translation": True, **masks}},
                "boards": [
                    [{"board_id": _PRODUCTS[self.kind] << 36}, {"board_type": self.kind[:4]}, {"chips": [0]}]
                ],
                "asic_locations": {0: 0},
                "chip_to_bus_id": {0: "0x01"},
            }
        )


def board_named(name: str) -> Board:
    if (kind := name.casefold() or "p150") in _PRODUCTS:
        return Board(P150_GRID, kind)
    if not (size := re.fullmatch(r"([1-9][0-9]?)[xX]([1-9][0-9]?)", name)):
        raise UsageError(
            f"sim has no board {name!r}. Write sim, sim:p150, sim:p100a, or a grid such as sim:2x2."
        )
    columns, rows = int(size[1]), int(size[2])
    if columns > UNHARVESTED[0] or rows > UNHARVESTED[1]:
        raise UsageError(f"No Blackhole has {columns}x{rows} cores. The most is sim:13x10.")
    larger = itertools.product(range(columns, UNHARVESTED[0] + 1), range(rows, UNHARVESTED[1] + 1))
    grid = min((each for each in larger if math.prod(each) in _CORE_COUNTS), key=math.prod)
    if grid != (columns, rows):
        raise UsageError(
            f"ttnn opens no grid of {columns * rows} cores. The next larger is sim:{grid[0]}x{grid[1]}."
        )
    return Board(grid)
