"""What is known of each chip without opening one."""

from __future__ import annotations

from typing import NamedTuple


class Chip(NamedTuple):
    megahertz: float
    """Its clock under load."""
    bank_gbps: float
    """Of one DRAM bank."""
    l1_bytes: int
    """What ttnn leaves of a core's L1."""


CHIPS = {"blackhole": Chip(1350, 512 / 8, 1_461_120), "wormhole": Chip(1000, 288 / 12, 1_393_312)}
P150_GRID = (11, 10)
"""With worker dispatch. A p100a has the same."""
P150_DRAM_BANKS = 8
FEWEST_CORES = 56
"""Of any board: an n300 has 8x7."""
TILE = 32
"""The height and width of a tile."""
FIDELITY_PASSES = {"LoFi": 1, "HiFi2": 2, "HiFi3": 3, "HiFi4": 4}
CYCLES_PER_PASS = 16
"""Of the product of two tiles."""
