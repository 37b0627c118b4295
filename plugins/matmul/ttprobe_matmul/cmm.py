"""`cmm_linear`: a multicast matmul whose weights stream from DRAM through a ring in L1."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe_matmul.plan import COUNTERS, RELAY_SLOTS, TOKEN_BYTES, Misfit, Plan, default_slots
from ttprobe_matmul.routes import senders
from ttprobe_matmul.weights import SpreadWeights, best_kb, pack_weights, reading, spread_weights

__all__ = ["Misfit", "Plan", "cmm_linear", "pack_weights", "spread_weights"]

_KERNELS = Path(__file__).parent / "kernels"
# In the order of cmm_plan.hpp.
_CB_ACTIVATIONS, _CB_WEIGHTS, _CB_BIAS, _CB_OUT, _CB_FETCHED, _CB_READY, _CB_COUNTS, _CB_RELAY = range(8)
_FORMER_NAMES = {"copy_init": "copy_tile_to_dst_init_short"}
"""What an older ttnn calls the same functions."""


def cmm_linear(
    a: ttnn.Tensor,
    w: ttnn.Tensor | SpreadWeights,
    bias: ttnn.Tensor | None,
    memory_config: ttnn.MemoryConfig,
    *,
    kb: int | None = None,
    slots: int | None = None,
    rotate: bool = False,
    gelu: bool = False,
    multicast: bool = True,
    defines: Iterable[str] = (),
) -> ttnn.Tensor:
    """`a @ w + bias`, or `gelu(a) @ w + bias`, at HiFi2 with fp32 accumulation.

    `a` and `bias` are bf16 and `w` is bfloat8_b, all in tiles; `w` is read fastest from
    `spread_weights`. The output is bf16 in `memory_config`, which is block-sharded from core (0, 0) with
    one tile row of M to a core; its orientation says whether core rows or core columns carry M. The ring
    has `slots` blocks of `kb` K tiles, by default as tuned on ViT-H's layers. Raises `Misfit` before it
    launches.
    """
    device, shard = a.device(), _output_shard(memory_config)
    transposed = shard.orientation == ttnn.ShardOrientation.COL_MAJOR
    grid = shard.grid.bounding_box().grid_size()
    m_cores, n_cores = (grid.x, grid.y) if transposed else (grid.y, grid.x)
    kt, nt = a.shape[-1] // tt.TILE, shard.shape[1] // tt.TILE
    kb = best_kb(w, kt, nt) if kb is None else kb
    plan = Plan(m_cores, n_cores, kt, nt, kb, default_slots(kt, nt, kb) if slots is None else slots, gelu)
    _check_operands(a, w, bias, plan)
    weights = reading(w, plan, may_relay=multicast and not rotate and not transposed)
    weight_senders, activation_senders = senders(weights.columns, m_cores)
    out = ttnn.allocate_tensor_on_device(
        ttnn.Shape([*tuple(a.shape)[:-1], w.shape[-1]]),
        ttnn.bfloat16,
        ttnn.TILE_LAYOUT,
        device,
        memory_config,
    )
    plan.check(tt.free_l1_bytes(device), weights.relayed_tiles)

    constants = {
        **vars(plan),
        "width": plan.width,
        "chunk": plan.chunk,
        "transposed": transposed,
        "layout": weights.layout,
        "bank_tiles": weights.bank_tiles,
        "runs": weights.most_runs,
        "relayed_tiles": weights.relayed_tiles,
    }
    constants |= {"multicast": multicast, "rotate": rotate, "bias": bias is not None}
    macros = {name: value or "1" for name, _, value in (define.partition("=") for define in defines)}
    program = tt.Program(shard.grid, constants=constants, defines=_former_names() | macros)
    program.buffer(_CB_ACTIVATIONS, plan.kt)
    program.buffer(_CB_WEIGHTS, plan.ring_tiles, ttnn.bfloat8_b)
    program.buffer(_CB_BIAS, plan.bias_pages)
    if weights.relayed_tiles:
        program.buffer(_CB_RELAY, RELAY_SLOTS * weights.relayed_tiles, ttnn.bfloat8_b)
    program.buffer_over(_CB_OUT, out)
    for tokens in (_CB_FETCHED, _CB_READY) if gelu else (_CB_READY,):
        program.buffer(tokens, plan.tokens, page_bytes=TOKEN_BYTES)
    program.buffer(_CB_COUNTS, plan.counts, page_bytes=TOKEN_BYTES)
    for _ in range(COUNTERS + m_cores + bool(weights.relayed_tiles)):
        program.semaphore()

    columns = [device.worker_core_from_logical_core(ttnn.CoreCoord(x, 0)).x for x in range(grid.x)]
    rows = [device.worker_core_from_logical_core(ttnn.CoreCoord(0, y)).y for y in range(grid.y)]
    operands = [a, weights.tensor, a if bias is None else bias]  # without a bias, its slot is never read
    arguments = [*operands, *(columns + rows if transposed else rows + columns), *activation_senders]
    arguments += [*itertools.chain.from_iterable(weight_senders), *weights.arguments]
    program.reader(
        _KERNELS / "cmm_reader.cpp", compile_args=[operands[2], weights.tensor], common_args=arguments
    )
    program.writer(_KERNELS / "cmm_writer.cpp", compile_args=[operands[2], a], common_args=arguments)
    program.compute(
        _KERNELS / "cmm_compute.cpp", fidelity="HiFi2", fp32=True, full_sync=plan.needs_all_registers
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


def _check_operands(
    a: ttnn.Tensor, w: ttnn.Tensor | SpreadWeights, bias: ttnn.Tensor | None, plan: Plan
) -> None:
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
