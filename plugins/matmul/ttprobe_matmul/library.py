"""Program configs for `ttnn.linear`, derived from a shape and a grid. Every matmul probe's come from here."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import ttnn

from ttprobe.tt import largest_divisor
from ttprobe_matmul.shapes import SHAPES, Shape

_SUBBLOCK_TILES = 4
"""What the destination registers hold with fp32 accumulation."""
_K_BLOCK_TILES = 8
_SEARCHED = {
    SHAPES["small"]["fc2"]: (8, 1),
    SHAPES["small"]["proj"]: (8, 1),
    SHAPES["small"]["qkv"]: (4, 3),
    SHAPES["small"]["fc1"]: (4, 4),
}
"""The best K block and subblock in benchmarks/library_search.py on wolfpine. A model size needs a card."""
_WON_BY_1D = {SHAPES["small"]["fc1"]: 4}
"""The K block, where a 1D config won that search although its output must be resharded."""


def best_linear(
    shape: Shape, memory: ttnn.MemoryConfig, *, transposed: bool = False
) -> Callable[..., ttnn.Tensor]:
    """`ttnn.linear` with the best config that is known for the shape, and its output in `memory`."""
    if shape in _WON_BY_1D and not transposed:
        return linear_1d(shape, memory, k_block=_WON_BY_1D[shape])
    config = config_2d(shape, transposed=transposed)
    return functools.partial(ttnn.linear, program_config=config, memory_config=memory)


def linear_1d(shape: Shape, memory: ttnn.MemoryConfig | None, *, k_block: int) -> Callable[..., ttnn.Tensor]:
    """A 1D config writes a width-sharded output. Unless `memory` is None, it is then moved there."""
    config = config_1d(shape, shape.grid(), k_block=k_block)

    def linear(*operands: ttnn.Tensor, **options: Any) -> ttnn.Tensor:
        out = ttnn.linear(
            *operands, program_config=config, memory_config=ttnn.L1_WIDTH_SHARDED_MEMORY_CONFIG, **options
        )
        return out if memory is None else ttnn.to_memory_config(out, memory)

    return linear


def config_2d(
    shape: Shape, *, transposed: bool = False, k_block: int | None = None, subblock: int | None = None
) -> Any:
    """Activations multicast along one side of the grid, and weights along the other."""
    by_rule = largest_divisor(shape.kt, _K_BLOCK_TILES), largest_divisor(shape.nt, _SUBBLOCK_TILES)
    best_k_block, best_subblock = _SEARCHED.get(shape, by_rule)
    return ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=ttnn.CoreCoord(*shape.grid(transposed)),
        in0_block_w=k_block or best_k_block,
        out_subblock_h=1,
        out_subblock_w=subblock or best_subblock,
        per_core_M=1,
        per_core_N=shape.nt,
        transpose_mcast=transposed,
    )


def per_core_n(shape: Shape, grid: tuple[int, int]) -> int:
    return math.ceil(shape.nt * shape.n_cores / math.prod(grid))


def config_1d(shape: Shape, grid: tuple[int, int], *, k_block: int) -> Any:
    """Activations multicast to every core, and each core reads its own columns of the weights."""
    columns = per_core_n(shape, grid)
    subblock_w = largest_divisor(columns, _SUBBLOCK_TILES)
    return ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(
        compute_with_storage_grid_size=ttnn.CoreCoord(*grid),
        in0_block_w=k_block,
        out_subblock_h=largest_divisor(shape.m_cores, _SUBBLOCK_TILES // subblock_w),
        out_subblock_w=subblock_w,
        per_core_M=shape.m_cores,
        per_core_N=columns,
        fuse_batch=True,
        mcast_in0=True,
    )
