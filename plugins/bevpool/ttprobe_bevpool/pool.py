"""`BevPool`: BEVPoolv2 on the whole grid of a Tensix device."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import ttnn

from ttprobe import tt
from ttprobe_bevpool.geometry import CHANNELS, Ranks
from ttprobe_bevpool.grouping import Misfit
from ttprobe_bevpool.tables import BLOCK_CAP, DEPTH_WIDTH, ROW_WIDTH, build_tables

__all__ = ["BevPool", "Misfit", "source_rows"]

_KERNELS = Path(__file__).parent / "kernels"
# In the order of bevpool_plan.hpp.
_CB_ROWS, _CB_WEIGHTS, _CB_FEATURES, _CB_OUT, _CB_READER_TABLE, _CB_WRITER_TABLE, _CB_PREFETCHES = range(7)
_SEMAPHORES = 2
_OUT_GROUPS = 4
"""They wait while the writer runs its prefetches."""
_CHANNEL_TILES = CHANNELS // tt.TILE
_HALF_ROW_BYTES = ROW_WIDTH
_TILE_BYTES = tt.tile_bytes(ttnn.bfloat16)


def source_rows(depth: Any, features: Any) -> torch.Tensor:
    """The source: a bf16 row for each pixel, of its depth weights, padded to 64, and its 64 channels."""
    depth = torch.as_tensor(depth)
    padded = torch.nn.functional.pad(depth, (0, DEPTH_WIDTH - depth.shape[1]))
    return torch.cat([padded.bfloat16(), torch.as_tensor(features).bfloat16()], dim=1)


class BevPool:
    """Builds and uploads the tables of one calibration. Each call then pools one frame.

    `nb` blocks have their reads in flight together. For `exact` and `block_cap`, see `build_tables`.
    """

    def __init__(
        self,
        ranks: Ranks,
        device: ttnn.MeshDevice,
        *,
        nb: int = 4,
        exact: bool = True,
        block_cap: int = BLOCK_CAP,
        defines: Iterable[str] = (),
    ) -> None:
        if nb < 1:
            raise Misfit(f"nb must be 1 or more, not {nb}")
        grid = device.compute_with_storage_grid_size()
        self.grid = grid.x, grid.y
        columns = (device.worker_core_from_logical_core(ttnn.CoreCoord(x, 0)).x for x in range(grid.x))
        rows = (device.worker_core_from_logical_core(ttnn.CoreCoord(0, y)).y for y in range(grid.y))
        self._places = [grid.x, *columns, *rows]
        self.tables = tables = build_tables(ranks, grid.x * grid.y, exact=exact, block_cap=block_cap)
        self._defines = dict.fromkeys(defines, 1)
        # A whole group's tiles wait in L1, and the next group may begin behind them.
        largest_group = max((blocks for core in tables.blocks_by_group for blocks in core), default=0)
        slots = largest_group + nb + 1
        self._fidelity = tt.best_fidelity(device)
        tilized = _CHANNEL_TILES if device.arch() == ttnn.device.Arch.BLACKHOLE else ROW_WIDTH // tt.TILE
        self._constants = {"nb": nb, "row_slots": 2 * nb, "weight_slots": slots, "tilized": tilized}
        self._buffers = {  # index -> pages, bytes a page
            _CB_ROWS: (2 * nb * 2 * tt.TILE, _HALF_ROW_BYTES),
            _CB_WEIGHTS: (slots, _TILE_BYTES),
            _CB_FEATURES: (slots * tilized, _TILE_BYTES),
            _CB_OUT: (_OUT_GROUPS * _CHANNEL_TILES, _TILE_BYTES),
            _CB_READER_TABLE: (1, tables.reader[0].nbytes),
            _CB_WRITER_TABLE: (1, tables.writer[0].nbytes),
            _CB_PREFETCHES: (max(tables.most_prefetches * 2 * tt.TILE, 1), _HALF_ROW_BYTES),
        }
        needed, free = sum(pages * size for pages, size in self._buffers.values()), tt.free_l1_bytes(device)
        if needed > free:
            raise Misfit(f"the buffers take {needed:,} B, and L1 has {free:,} B free; lower nb or block_cap")
        self._reader_table, self._writer_table = (
            tt.upload(table.view(np.int32), device, dtype=ttnn.int32, layout=ttnn.ROW_MAJOR_LAYOUT)
            for table in (tables.reader, tables.writer)
        )

    def __call__(self, source: ttnn.Tensor, out: ttnn.Tensor) -> ttnn.Tensor:
        """Write every cell of `out` [cells, 64] from `source` [pixels, 128]. Both are row-major bf16."""
        _check("source", source, self.tables.pixels, ROW_WIDTH)
        _check("out", out, self.tables.cells, CHANNELS)
        program = tt.Program(tt.cores(*self.grid), constants=self._constants, defines=self._defines)
        for index, (pages, size) in self._buffers.items():
            program.buffer(index, pages, page_bytes=size)
        for _ in range(_SEMAPHORES):
            program.semaphore()
        places = [(x, y) for y in range(self.grid[1]) for x in range(self.grid[0])]
        sides = (
            ("reader", program.reader, self._reader_table),
            ("writer", program.writer, self._writer_table),
        )
        for side, (name, add, table) in enumerate(sides):
            add(
                _KERNELS / f"bevpool_{name}.cpp",
                compile_args=[table, source, out],
                common_args=[table, table.buffer_aligned_page_size(), source, out, *self._places],
                core_args={
                    place: [row, self.tables.used_bytes[row][side], sum(self.tables.blocks_by_group[row])]
                    for row, place in enumerate(places)
                },
            )
        groups = {
            place: [len(blocks), *blocks]
            for place, blocks in zip(places, self.tables.blocks_by_group, strict=True)
        }
        program.compute(
            _KERNELS / "bevpool_compute.cpp", core_args=groups, fidelity=self._fidelity, fp32=True
        )
        return program.run(source, self._reader_table, self._writer_table, out)


def _check(name: str, tensor: ttnn.Tensor, rows: int, columns: int) -> None:
    is_plain = (
        tensor.dtype == ttnn.bfloat16 and tensor.layout == ttnn.ROW_MAJOR_LAYOUT and not tensor.is_sharded()
    )
    if not is_plain or tensor.shape[-1] != columns or tensor.logical_volume() != rows * columns:
        raise Misfit(f"{name} must be {rows} x {columns} of interleaved row-major bf16, not {tensor.spec}")
