"""`BevPool`: BEVPoolv2 on the whole grid of a Tensix device."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import ttnn

from ttprobe import tt
from ttprobe_bevpool.encoding import MOST_OFFSET
from ttprobe_bevpool.geometry import CHANNELS, Ranks
from ttprobe_bevpool.placement import Chip
from ttprobe_bevpool.receivers import BATCH_TILES, MOST_ZEROS, SLOTS
from ttprobe_bevpool.runs import Runs, find_runs
from ttprobe_bevpool.tables import DEPTH_WIDTH, ROW_WIDTH, Schedule, Tables, build_tables

__all__ = ["BevPool", "Misfit", "Schedule", "source_rows"]

_KERNELS = Path(__file__).parent / "kernels"
# In the order of bevpool_plan.hpp.
_CB_PARTIALS, _CB_ROWS, _CB_BLOCKS, _CB_PATTERNS, _CB_WEIGHTS, _CB_OUT = range(6)
_OUT_BATCHES = 4
_CHANNEL_TILES = CHANNELS // tt.TILE
_BLOCK_TILES = ROW_WIDTH // tt.TILE


class Misfit(ValueError):
    """The geometry cannot be laid out within the limits."""


def source_rows(depth: Any, features: Any) -> torch.Tensor:
    """The source: a bf16 row for each pixel, of its depth weights, padded to 64, and its 64 channels."""
    depth = torch.as_tensor(depth)
    padded = torch.nn.functional.pad(depth, (0, DEPTH_WIDTH - depth.shape[1]))
    return torch.cat([padded.bfloat16(), torch.as_tensor(features).bfloat16()], dim=1)


class BevPool:
    """Builds the tables of one calibration, and keeps them in L1. Each call then pools one frame.

    Without `exact`, partial sums travel as bf16. Tables and buffers take at most `l1_bytes` of each core, by
    default all that is free now. If that is too little for one program, several share the cells out.
    """

    def __init__(
        self,
        ranks: Ranks,
        device: ttnn.MeshDevice,
        *,
        schedule: Schedule | None = None,
        exact: bool = True,
        l1_bytes: int | None = None,
        defines: Iterable[str] = (),
    ) -> None:
        self._chip, self._schedule = _chip_of(device), schedule or Schedule()
        _check_limits(ranks, self._chip, self._schedule)
        self._cores = tt.cores(len(self._chip.columns), len(self._chip.rows))
        self._pixels, self._cells = ranks.pixels, ranks.cells
        self._partials = ttnn.float32 if exact else ttnn.bfloat16
        self._slot_bytes = tt.tile_bytes(self._partials) // SLOTS
        self._defines = dict.fromkeys(defines, 1)
        # See bevpool_products.hpp.
        self._fidelity = "HiFi2" if device.arch() == ttnn.device.Arch.WORMHOLE_B0 else "HiFi4"
        self.tables = self._fit(find_runs(ranks), tt.free_l1_bytes(device) if l1_bytes is None else l1_bytes)
        """Of each program."""
        self._uploads = [self._upload(tables, device) for tables in self.tables]

    @property
    def statistics(self) -> dict[str, int]:
        counts = Counter({"programs": len(self.tables), "table bytes": sum(map(_table_bytes, self.tables))})
        for tables in self.tables:
            counts.update(tables.statistics)
        return dict(counts)

    def __call__(self, source: ttnn.Tensor, out: ttnn.Tensor) -> ttnn.Tensor:
        """Write every cell of `out` [cells, 64] from `source` [pixels, 128]. Both are row-major bf16."""
        _check("source", source, self._pixels, ROW_WIDTH)
        _check("out", out, self._cells, CHANNELS)
        for tables, (words, patterns) in zip(self.tables, self._uploads, strict=True):
            self._program(tables, words, patterns, source, out).run(source, words, patterns, out)
        return out

    def _fit(self, runs: Runs, room: int) -> list[Tables]:
        """More programs have smaller buffers, and more tables. Each takes whole rows of DRAM."""
        row = SLOTS * len(self._chip.ports)
        rows, least = -(-self._cells // row), None
        while True:
            cells = [
                range(self._cells)[first : first + rows * row] for first in range(0, self._cells, rows * row)
            ]
            parts = [build_tables(runs, each, self._chip, self._schedule, self._slot_bytes) for each in cells]
            resident = sum(map(_table_bytes, parts))
            needed = resident + max(
                sum(tiles * tt.tile_bytes(dtype) for tiles, dtype in self._buffers(part).values())
                for part in parts
            )
            if max(part.slot_tiles for part in parts) * SLOTS * self._slot_bytes <= MOST_OFFSET:
                if needed <= room:
                    return parts
                least = min(needed, least or needed)
            if rows == 1 or (least and resident > room):
                raise Misfit(
                    f"the tables and buffers take {least or needed:,} B of each core's L1, "
                    + (
                        f"and {room:,} B are free"
                        if least
                        else f"and a receiver's slots can take {MOST_OFFSET:,} B"
                    )
                )
            rows = -(-rows // 2)

    def _buffers(self, tables: Tables) -> dict[int, tuple[int, ttnn.DataType]]:
        """Index -> tiles, format. Partial sums and rows do not go round, so no core waits for room."""
        buffers = {
            _CB_PARTIALS: (max(tables.tiles * _CHANNEL_TILES, tables.slot_tiles), self._partials),
            _CB_ROWS: (tables.blocks * _BLOCK_TILES, ttnn.bfloat16),
            _CB_BLOCKS: (2 * _BLOCK_TILES, ttnn.bfloat16),
            _CB_WEIGHTS: (tables.block_layers, ttnn.bfloat16),
            _CB_OUT: (_OUT_BATCHES * BATCH_TILES, ttnn.bfloat16),
        }
        return {index: (max(tiles, 1), dtype) for index, (tiles, dtype) in buffers.items()}

    def _upload(self, tables: Tables, device: ttnn.MeshDevice) -> tuple[ttnn.Tensor, ttnn.Tensor]:
        def on_each_core(*shape: int) -> ttnn.MemoryConfig:
            shard = ttnn.ShardSpec(self._cores, shape, ttnn.ShardOrientation.ROW_MAJOR)
            return ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, shard)

        memory = on_each_core(1, tables.words.shape[1])
        words = tt.upload(
            tables.words.view(np.int32), device, dtype=ttnn.int32, layout=ttnn.ROW_MAJOR_LAYOUT, memory=memory
        )
        bits = (tables.patterns.reshape(-1, 1) >> np.arange(tt.TILE) & 1).astype(np.float32)
        memory = on_each_core(tables.patterns.shape[1], tt.TILE)
        return words, tt.upload(bits, device, dtype=ttnn.bfloat4_b, memory=memory)

    def _program(
        self, tables: Tables, words: ttnn.Tensor, patterns: ttnn.Tensor, source: ttnn.Tensor, out: ttnn.Tensor
    ) -> tt.Program:
        constants = {"slot_bytes": self._slot_bytes, "banks": len(self._chip.ports), "most_zeros": MOST_ZEROS}
        program = tt.Program(self._cores, constants=constants, defines=self._defines)
        for index, (tiles, dtype) in self._buffers(tables).items():
            program.buffer(index, tiles, dtype)
        program.buffer_over(_CB_PATTERNS, patterns)
        for _ in range(max(tables.waves, 1)):
            program.semaphore()
        for side, add in enumerate((program.reader, program.writer)):
            add(
                _KERNELS / "bevpool_mover.cpp",
                compile_args=[side, source, out],
                common_args=[words, source, out],
            )
        program.compute(
            _KERNELS / "bevpool_compute.cpp",
            common_args=[words],
            fidelity=self._fidelity,
            fp32=True,
            unpack_to_dest=[_CB_PARTIALS] if self._partials == ttnn.float32 else [],
        )
        return program


def _table_bytes(tables: Tables) -> int:
    """On each core."""
    return int(tables.words[0].nbytes + tables.patterns[0].size // tt.TILE * tt.tile_bytes(ttnn.bfloat4_b))


def _chip_of(device: ttnn.MeshDevice) -> Chip:
    grid = device.compute_with_storage_grid_size()
    try:
        beside = device.get_optimal_dram_bank_to_logical_worker_assignment(ttnn.NOC.NOC_1)
        ports = [core.y * grid.x + core.x for core in beside]
    except RuntimeError:  # the grid is a part of the chip, and lacks those cores
        ports = [0] * device.dram_grid_size().x
    return Chip(
        [device.worker_core_from_logical_core(ttnn.CoreCoord(x, 0)).x for x in range(grid.x)],
        [device.worker_core_from_logical_core(ttnn.CoreCoord(0, y)).y for y in range(grid.y)],
        ports,
    )


def _check_limits(ranks: Ranks, chip: Chip, schedule: Schedule) -> None:
    if ranks.depths > DEPTH_WIDTH:
        raise Misfit(f"a source row holds {DEPTH_WIDTH} depth weights, not {ranks.depths}")
    if chip.cores < 2:
        raise Misfit("it takes 2 cores or more, a sender and a receiver, and the device has 1")
    if not 0 < schedule.receivers < 1:
        raise Misfit(f"receivers is a share of the cores, between 0 and 1, not {schedule.receivers}")
    for name in ("early_tiles", "gap", "slack"):
        if (value := getattr(schedule, name)) < 0:
            raise Misfit(f"{name} must be 0 or more, not {value}")


def _check(name: str, tensor: ttnn.Tensor, rows: int, columns: int) -> None:
    is_plain = (
        tensor.dtype == ttnn.bfloat16 and tensor.layout == ttnn.ROW_MAJOR_LAYOUT and not tensor.is_sharded()
    )
    if not is_plain or tensor.shape[-1] != columns or tensor.logical_volume() != rows * columns:
        raise Misfit(f"{name} must be {rows} x {columns} of interleaved row-major bf16, not {tensor.spec}")
