"""Placing tensors, and the configs that go with them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import ttnn

from ttprobe._contract.chips import TILE

_TILE_BYTES = {
    "BFLOAT4_B": 576,
    "BFLOAT8_B": 1088,
    "UINT8": 1024,
    "INT8": 1024,
    "FP8_E4M3": 1024,
    "BFLOAT16": 2048,
    "UINT16": 2048,
}


def tile_bytes(dtype: ttnn.DataType) -> int:
    return _TILE_BYTES.get(dtype.name, 4096)


def largest_divisor(number: int, at_most: int) -> int:
    """The largest block of up to `at_most` that splits `number` evenly."""
    if at_most < 1:
        raise ValueError(f"largest_divisor() needs at_most to be 1 or more, not {at_most}.")
    return next(divisor for divisor in range(at_most, 0, -1) if number % divisor == 0)


def cores(columns: int, rows: int = 1) -> ttnn.CoreRangeSet:
    """The rectangle of that many cores, from core (0, 0)."""
    return ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(columns - 1, rows - 1))])


def width_sharded(shape: Sequence[int], over: ttnn.CoreRangeSet) -> ttnn.MemoryConfig:
    """L1, with the columns of a tensor of that shape dealt out over the cores in whole tiles."""
    return _sharded(
        ttnn.TensorMemoryLayout.WIDTH_SHARDED, ttnn.BufferType.L1, over, _shard(shape, 1, over.num_cores())
    )


def block_sharded(
    shape: Sequence[int], grid: tuple[int, int], *, transposed: bool = False
) -> ttnn.MemoryConfig:
    """L1, in blocks over (columns, rows) of cores. Core rows carry the tensor's rows, unless `transposed`."""
    down, across = grid if transposed else grid[::-1]
    layout = ttnn.TensorMemoryLayout.BLOCK_SHARDED
    return _sharded(layout, ttnn.BufferType.L1, cores(*grid), _shard(shape, down, across), transposed)


def dram_sharded(shape: Sequence[int], device: ttnn.MeshDevice) -> ttnn.MemoryConfig:
    """DRAM, with the columns dealt out over all of the device's banks in whole tiles."""
    banks = device.dram_grid_size().x
    return _sharded(
        ttnn.TensorMemoryLayout.WIDTH_SHARDED, ttnn.BufferType.DRAM, cores(banks), _shard(shape, 1, banks)
    )


def best_fidelity(device: ttnn.MeshDevice) -> str:
    """The best for float32 sums, with which a Wormhole's HiFi4 gets outputs wrong (tt-metal #38306)."""
    return "HiFi3" if device.arch() == ttnn.device.Arch.WORMHOLE_B0 else "HiFi4"


def compute_config(
    device: ttnn.MeshDevice,
    fidelity: str = "HiFi2",
    *,
    fp32: bool = False,
    l1_acc: bool = True,
    approx: bool = False,
) -> Any:
    """The `compute_kernel_config` of a ttnn op."""
    return ttnn.init_device_compute_kernel_config(
        device.arch(),
        math_fidelity=getattr(ttnn.MathFidelity, fidelity),
        math_approx_mode=approx,
        fp32_dest_acc_en=fp32,
        packer_l1_acc=l1_acc,
    )


def free_l1_bytes(device: ttnn.MeshDevice) -> int:
    """The room on each core for a program's circular buffers, which lie below every L1 tensor."""
    view = ttnn.get_memory_view(device, ttnn.BufferType.L1)
    taken = [int(block["address"]) for block in view.block_table if block["allocated"] == "yes"]
    return min(taken, default=int(view.total_bytes_per_bank))


def _shard(shape: Sequence[int], down: int, across: int) -> list[int]:
    *leading, rows, columns = shape
    tile_rows = math.prod(leading) * math.ceil(rows / TILE)
    return [TILE * math.ceil(tile_rows / down), TILE * math.ceil(columns / TILE / across)]


def _sharded(
    layout: Any, buffer: Any, over: Any, shard: list[int], transposed: bool = False
) -> ttnn.MemoryConfig:
    orientation = ttnn.ShardOrientation.COL_MAJOR if transposed else ttnn.ShardOrientation.ROW_MAJOR
    return ttnn.MemoryConfig(layout, buffer, ttnn.ShardSpec(over, shard, orientation))
