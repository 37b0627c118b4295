"""Sets a measured time against the least that the declared work could take."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ttprobe._contract.chips import CHIPS, CYCLES_PER_PASS, FIDELITY_PASSES, TILE
from ttprobe._contract.nouns import Target, Work


def full_megahertz(arch: str) -> float | None:
    return CHIPS[arch].megahertz if arch in CHIPS else None


def roofline(work: Work, time: Mapping[str, Any], target: Target) -> dict[str, Any] | None:
    """`target.chips` share the work evenly."""
    chip = CHIPS.get(target.arch)
    if chip is None or time["value"] <= 0 or not (work.flops or work.bytes):
        return None
    cores = (work.cores or target.grid[0] * target.grid[1]) * target.chips
    tile_products = work.flops / (2 * TILE**3)
    compute_cycles = tile_products * CYCLES_PER_PASS * FIDELITY_PASSES[work.fidelity] / cores
    dram_cycles = work.bytes / (chip.bank_gbps * target.dram_banks * target.chips * 1e3) * chip.megahertz
    on_silicon = time["unit"] == "us"
    cycles_per_unit = chip.megahertz if on_silicon else 1
    figures = {
        "share": max(compute_cycles, dram_cycles) / cycles_per_unit / time["value"],
        "bound": "compute" if compute_cycles >= dram_cycles else "dram",
        "compute_floor": compute_cycles / cycles_per_unit,
        "dram_floor": dram_cycles / cycles_per_unit,
    }
    if on_silicon:  # a rate per second from simulated cycles would pass for a measured one
        figures |= {"tflops": work.flops / time["value"] / 1e6, "gbps": work.bytes / time["value"] / 1e3}
    return figures
