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
_SOC_DESCRIPTORS = {"blackhole": "blackhole_140_arch.yaml", "wormhole": "wormhole_b0_80_arch.yaml"}


class Board(NamedTuple):
    name: str
    arch: str
    type_code: int
    """The board's type as its id encodes it."""
    harvesting: int
    """A bit for each column of cores that is fused off; on Wormhole, for each row."""
    dram_banks: int
    """A p100a lacks one. Here it is the last, which leaves the others' coordinates alone."""
    grid: tuple[int, int]
    eth_grid: tuple[int, int] | None = None
    """With ETH dispatch, where stock ttnn has it."""

    @property
    def soc_descriptor(self) -> str:
        return _SOC_DESCRIPTORS[self.arch]

    def with_grid(self, grid: tuple[int, int]) -> Board:
        is_whole = self.arch == "blackhole" and grid[0] > P150_GRID[0]
        return self._replace(grid=grid, harvesting=0 if is_whole else self.harvesting)

    def cluster_descriptor(self) -> str:
        """Of one chip with no link. Blackhole's Ethernet cores are given as fused off. JSON is valid YAML."""
        is_blackhole = self.arch == "blackhole"
        masks = {
            "harvest_mask": self.harvesting,
            "dram_harvesting_mask": 0xFF >> self.dram_banks << self.dram_banks,
            "eth_harvesting_mask": (1 << 14) - 1 if is_blackhole else 0,
            "pcie_harvesting_mask": 2 if is_blackhole else 0,
        }
        return json.dumps(
            {
                "arch": {0: "blackhole" if is_blackhole else "wormhole_b0"},
                "chips": {} if is_blackhole else {0: [0, 0, 0, 0]},
                "chip_unique_ids": {0: 1},
                "ethernet_connections": [],
                "chips_with_mmio": [{0: 0}],
                "harvesting": {0: {"noc_translation": True, **masks}},
                "boards": [
                    [{"board_id": self.type_code << 36}, {"board_type": self.name[:4]}, {"chips": [0]}]
                ],
                "asic_locations": {0: 0},
                "chip_to_bus_id": {0: "0x01"},
            }
        )


BOARDS = {
    board.name: board
    for board in (
        Board("p150", "blackhole", 0x40, 0b11000000, 8, P150_GRID),
        Board("p100a", "blackhole", 0x43, 0b11000000, 7, P150_GRID),
        Board("n150", "wormhole", 0x18, 0b1000000, 12, (8, 8), eth_grid=(8, 8)),
        Board("n300", "wormhole", 0x14, 0b1000001, 12, (8, 7), eth_grid=(8, 8)),
    )
}


def board_named(name: str) -> Board:
    if board := BOARDS.get(name.casefold() or "p150"):
        return board
    if not (size := re.fullmatch(r"(n150-)?([1-9][0-9]?)x([1-9][0-9]?)", name.casefold())):
        named = ", ".join(f"sim:{each}" for each in BOARDS)
        raise UsageError(
            f"sim has no board {name!r}. Write sim, {named}, or a grid such as sim:2x2 or sim:n150-2x2."
        )
    start, columns, rows = f"sim:{size[1] or ''}", int(size[2]), int(size[3])
    board, most = (BOARDS["n150"], BOARDS["n150"].grid) if size[1] else (BOARDS["p150"], UNHARVESTED)
    if columns > most[0] or rows > most[1]:
        raise UsageError(
            f"No {board.arch.title()} has {columns}x{rows} cores. The most is {start}{most[0]}x{most[1]}."
        )
    larger = itertools.product(range(columns, most[0] + 1), range(rows, most[1] + 1))
    grid = min((each for each in larger if math.prod(each) in _CORE_COUNTS), key=math.prod)
    if grid != (columns, rows):
        raise UsageError(
            f"ttnn opens no grid of {columns * rows} cores. The next larger is {start}{grid[0]}x{grid[1]}."
        )
    return board.with_grid(grid)._replace(eth_grid=board.eth_grid and grid)
