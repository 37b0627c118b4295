"""The two networks on the chip, and DRAM behind them. docs/simulator.md gives the reason for each cost."""

from __future__ import annotations

from typing import Any

from framework.device.clock import TileClock
from framework.device.tt_device import TT_Device

from ttprobe_wolfpine.server.noc import registers
from ttprobe_wolfpine.server.noc.interface import Interface
from ttprobe_wolfpine.server.noc.network import Network
from ttprobe_wolfpine.server.patching import around


def apply() -> None:
    registers.apply()

    @around(TT_Device, "_register_tile_internals")
    def connect(original: Any, chip: Any, tile: Any) -> None:
        original(chip, tile)
        if not hasattr(chip, "network"):
            network = chip.network = Network()
            network.clock = TileClock([network], next_wake=network.next_wake)
            chip.clocks[0].add_tile_clock(network.clock)
        for shipped in tile.noc0_router, tile.noc1_router:
            shipped.interface = Interface(shipped, chip.network)
            if hasattr(tile, "core"):
                shipped.interface.on_change = tile.core.stir
