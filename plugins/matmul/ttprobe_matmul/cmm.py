"""`cmm_linear`: a multicast matmul whose weights stream from DRAM through a ring in L1."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe.tt import largest_divisor

__all__ = ["Misfit", "cmm_linear", "pack_weights"]

_KERNELS = Path(__file__).parent / "kernels"
# In the order of cmm_plan.hpp.
_CB_ACTIVATIONS, _CB_WEIGHTS, _CB_BIAS, _CB_OUT, _CB_PARTIALS, _CB_FETCHED, _CB_READY = range(7)
_COUNTERS = 4
_MOST_SEMAPHORES = 16
_HALF_REGISTERS, _ALL_REGISTERS = 4, 8
"""The fp32 tiles that the destination registers hold, with and without double buffering."""
_TOKEN_BYTES = 16
_FEWEST_CHUNK_TILES = 4
"""A shorter multicast takes less time than its acknowledgement."""
_COLUMN_READ_TILES = 4
"""In a shorter block, setting the NoC up for each column costs more than it saves."""
_FORMER_NAMES = {
    "add_bcast_rows_init": "add_bcast_rows_init_short",
    "copy_block": "copy_block_matmul_partials",
    "copy_init": "copy_tile_to_dst_init_short",
}
"""What an older ttnn calls the same functions."""


class Misfit(ValueError):
    """The configuration cannot work for these dimensions, or on this device."""


@dataclass(frozen=True)
class Plan:
    """Dimensions in tiles: `m_cores` x `kt` by `kt` x (`n_cores` x `nt`)."""

    m_cores: int
    n_cores: int
    kt: int
    nt: int
    kb: int
    slots: int
    gelu: bool

    @property
    def width(self) -> int:
        """The output tiles that are summed at once."""
        return self.nt if self.nt <= _ALL_REGISTERS else largest_divisor(self.nt, _HALF_REGISTERS)

    @property
    def chunk(self) -> int:
        """The activation tiles of one multicast. With GELU, the most that keeps the cores' shares even."""
        if not self.gelu:
            return min(self.kt, max(self.kb, _FEWEST_CHUNK_TILES))
        return min(range(self.kb, 0, -1), key=self._share)

    @property
    def tokens(self) -> int:
        return self.chunk * math.ceil(self.kt / self.chunk)

    def _share(self, chunk: int) -> int:
        return chunk * math.ceil(self.kt / chunk / self.n_cores)

    def check(self, free_l1_bytes: int) -> None:
        if self.kb < 1 or self.slots < 1:
            raise Misfit(f"kb and slots must be 1 or more, not {self.kb} and {self.slots}")
        if self.kt % self.kb:
            divisors = ", ".join(str(kb) for kb in range(1, self.kt + 1) if self.kt % kb == 0)
            raise Misfit(f"kb={self.kb} does not divide K's {self.kt} tiles; these do: {divisors}")
        if self.m_cores > _MOST_SEMAPHORES - _COUNTERS:
            raise Misfit(f"M has {self.m_cores} tile rows, and {_MOST_SEMAPHORES - _COUNTERS} is the most")
        ring = self.slots * self.kb * self.nt * tt.tile_bytes(ttnn.bfloat8_b)
        partials = self.nt * tt.tile_bytes(ttnn.float32) if self.width < self.nt else 0
        others = (
            (self.kt + self.nt + 1) * tt.tile_bytes(ttnn.bfloat16) + partials + 2 * self.tokens * _TOKEN_BYTES
        )
        if ring + others > free_l1_bytes:
            raise Misfit(
                f"a ring of {self.slots} x {self.kb} x {self.nt} tiles takes {ring:,} B and the other "
                f"buffers {others:,} B, but L1 has {free_l1_bytes:,} B free; lower kb or slots"
            )


def pack_weights(weights: Any, device: ttnn.MeshDevice, *, n_cores: int, kb: int) -> ttnn.Tensor:
    """Upload K x N weights as bfloat8_b with each block of `kb` x NT tiles contiguous in a DRAM bank."""
    k, n = weights.shape[-2:]
    if k % (tt.TILE * kb) or n % (tt.TILE * n_cores):
        raise Misfit(f"{k} x {n} weights do not split into blocks of {kb} K tiles on {n_cores} cores")
    # ttnn refuses more shards than the grid has cores, even in DRAM. Only a simulator's grid is that small.
    banks = min(device.dram_grid_size().x, device.core_grid.num_cores)
    block = ttnn.NdShardSpec(ttnn.Shape([tt.TILE * kb, n // n_cores]), tt.cores(banks))
    memory = ttnn.MemoryConfig(ttnn.BufferType.DRAM, block)
    return tt.upload(weights.reshape(k, n), device, dtype=ttnn.bfloat8_b, memory=memory)


def cmm_linear(
    a: ttnn.Tensor,
    w: ttnn.Tensor,
    bias: ttnn.Tensor | None,
    memory_config: ttnn.MemoryConfig,
    *,
    kb: int,
    slots: int,
    rotate: bool = False,
    gelu: bool = False,
    multicast: bool = True,
    defines: Iterable[str] = (),
) -> ttnn.Tensor:
    """`a @ w + bias`, or `gelu(a) @ w + bias`, at HiFi2 with fp32 accumulation.

    `a` and `bias` are bf16 and `w` is bfloat8_b, all in tiles; `w` may come from `pack_weights`. The output
    is bf16 in `memory_config`, which is block-sharded from core (0, 0) with one tile row of M to a core;
    its orientation says whether core rows or core columns carry M. Raises `Misfit` before it launches.
    """
    device, shard = a.device(), _output_shard(memory_config)
    transposed = shard.orientation == ttnn.ShardOrientation.COL_MAJOR
    grid = shard.grid.bounding_box().grid_size()
    m_cores, n_cores = (grid.x, grid.y) if transposed else (grid.y, grid.x)
    plan = Plan(m_cores, n_cores, a.shape[-1] // tt.TILE, shard.shape[1] // tt.TILE, kb, slots, gelu)
    _check_operands(a, w, bias, plan)
    packed = _is_packed(w, plan)
    out = ttnn.allocate_tensor_on_device(
        ttnn.Shape([*tuple(a.shape)[:-1], w.shape[-1]]),
        ttnn.bfloat16,
        ttnn.TILE_LAYOUT,
        device,
        memory_config,
    )
    plan.check(tt.free_l1_bytes(device))

    constants = {
        **vars(plan),
        "width": plan.width,
        "chunk": plan.chunk,
        "transposed": transposed,
        "packed": packed,
    }
    constants |= {"multicast": multicast, "rotate": rotate, "bias": bias is not None}
    constants["bank_stride"] = _bank_stride(w, plan)
    macros = {name: value or "1" for name, _, value in (define.partition("=") for define in defines)}
    program = tt.Program(shard.grid, constants=constants, defines=_former_names() | macros)
    program.buffer(_CB_ACTIVATIONS, plan.kt)
    program.buffer(_CB_WEIGHTS, slots * kb * plan.nt, ttnn.bfloat8_b)
    program.buffer(_CB_BIAS, plan.nt + 1)
    program.buffer_over(_CB_OUT, out)
    if plan.width < plan.nt:
        program.buffer(_CB_PARTIALS, plan.nt, ttnn.float32)
    for tokens in (_CB_FETCHED, _CB_READY) if gelu else (_CB_READY,):
        program.buffer(tokens, plan.tokens, page_bytes=_TOKEN_BYTES)
    for _ in range(_COUNTERS + m_cores):
        program.semaphore()

    columns = [device.worker_core_from_logical_core(ttnn.CoreCoord(x, 0)).x for x in range(grid.x)]
    rows = [device.worker_core_from_logical_core(ttnn.CoreCoord(0, y)).y for y in range(grid.y)]
    operands = [a, w, a if bias is None else bias]  # without a bias, its slot is never read
    arguments = [*operands, *(columns + rows if transposed else rows + columns)]
    program.reader(_KERNELS / "cmm_reader.cpp", compile_args=[operands[2], w], common_args=arguments)
    program.writer(_KERNELS / "cmm_writer.cpp", compile_args=[operands[2], a], common_args=arguments)
    program.compute(
        _KERNELS / "cmm_compute.cpp", fidelity="HiFi2", fp32=True, full_sync=plan.width > _HALF_REGISTERS
    )
    return program.run(*operands, out)


def _former_names() -> dict[str, str]:
    """Defines for the functions that this ttnn has only by their former names."""
    has = tt.has_compute_api
    return {name: former for name, former in _FORMER_NAMES.items() if has(former) and not has(name)}


def _output_shard(memory_config: ttnn.MemoryConfig) -> Any:
    shard = memory_config.shard_spec
    if (
        memory_config.memory_layout == ttnn.TensorMemoryLayout.BLOCK_SHARDED
        and memory_config.buffer_type == ttnn.BufferType.L1
    ):
        grid = shard.grid.bounding_box().grid_size()
        if shard.shape[0] == tt.TILE and shard.grid == tt.cores(grid.x, grid.y):
            return shard
    raise Misfit("the output must be block-sharded in L1 from core (0, 0), with shards one tile high")


def _check_operands(a: ttnn.Tensor, w: ttnn.Tensor, bias: ttnn.Tensor | None, plan: Plan) -> None:
    m, k, n = (tt.TILE * tiles for tiles in (plan.m_cores, plan.kt, plan.n_cores * plan.nt))
    expected = {
        "a": (a, ttnn.bfloat16, m, k),
        "w": (w, ttnn.bfloat8_b, k, n),
        "bias": (bias, ttnn.bfloat16, 1, n),
    }
    for name, (tensor, dtype, rows, columns) in expected.items():
        if tensor is None:
            continue
        if tensor.dtype != dtype or tensor.layout != ttnn.TILE_LAYOUT:
            raise Misfit(
                f"{name} must be {dtype.name} in tiles, not {tensor.dtype.name} in {tensor.layout.name}"
            )
        if (1, *tensor.shape)[-2:] != (rows, columns) or math.prod(tensor.shape) != rows * columns:
            raise Misfit(f"{name} must be {rows} x {columns} for this output, not {tuple(tensor.shape)}")


def _is_packed(w: ttnn.Tensor, plan: Plan) -> bool:
    """Whether a block is contiguous. Weights that were packed for another block still work, tile by tile."""
    block = w.memory_config().nd_shard_spec if w.is_sharded() else None
    return block is not None and tuple(block.shard_shape)[-2:] == (tt.TILE * plan.kb, tt.TILE * plan.nt)


def _bank_stride(w: ttnn.Tensor, plan: Plan) -> int:
    """The bytes from a tile to the one below it, where both are always in the same DRAM bank; else 0."""
    tiles_in_bank, rest = divmod(plan.n_cores * plan.nt, w.device().dram_grid_size().x)
    if rest or plan.kb < _COLUMN_READ_TILES or w.memory_config() != ttnn.DRAM_MEMORY_CONFIG:
        return 0
    return int(tiles_in_bank * w.buffer_aligned_page_size())
