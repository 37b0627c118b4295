"""`ttnn.linear` as the baseline of a matmul probe, with a config from the space of matmul.configs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import ttnn

from ttprobe.tt import largest_divisor, tile_bytes
from ttprobe_matmul.evaluation import evaluate
from ttprobe_matmul.shapes import SHAPES, Shape
from ttprobe_matmul.space import source
from ttprobe_matmul.space.families import Wanted
from ttprobe_matmul.space.nouns import Chip, Config, Matmul
from ttprobe_matmul.space.shortlist import shortlist
from ttprobe_matmul.space.source import Call

_SMALL, _MODEL = SHAPES["small"], SHAPES["model"]
_BEST_2D = {
    _SMALL["fc2"]: Config("2d", (2, 2), (1, 2), True, k_block=16, block=(1, 2), subblock=(1, 1)),
    _SMALL["proj"]: Config("2d", (2, 2), (1, 2), True, k_block=8, block=(1, 2), subblock=(1, 1)),
    _SMALL["qkv"]: Config("2d", (2, 2), (1, 6), True, k_block=4, block=(1, 6), subblock=(1, 3)),
    _SMALL["fc1"]: Config("2d", (2, 2), (1, 8), True, k_block=4, block=(1, 8), subblock=(1, 2)),
    _MODEL["fc2"]: Config("2d", (10, 6), (1, 4), True, k_block=32, block=(1, 4), subblock=(1, 4)),
    _MODEL["proj"]: Config("2d", (10, 6), (1, 4), True, k_block=16, block=(1, 4), subblock=(1, 4)),
}
"""The winners on the simulator. docs/probes/cmm_sweep.md has the searches."""
_BEST_1D = {
    _MODEL["qkv"]: Config("1d_in0", (12, 6), (6, 2), True, k_block=10, block=(6, 2), subblock=(2, 2)),
    _MODEL["fc1"]: Config("1d_in0", (9, 6), (6, 3), True, k_block=8, block=(6, 3), subblock=(1, 3)),
}
"""These beat every 2D config. Their weights, bias and output are width-sharded in L1."""
_L1_BYTES = 1 << 20
"""Leaves room on any chip for the tensors of the probe's other variants."""
_DRAM_BANKS = 8


def best_linear(
    shape: Shape, memory: ttnn.MemoryConfig, *, transposed: bool = False
) -> Callable[..., ttnn.Tensor]:
    """`ttnn.linear` with the best config that is known for the shape, and its output in `memory`."""
    config = config_2d(shape, transposed=transposed)
    return functools.partial(ttnn.linear, program_config=config, memory_config=memory)


def best_with_any_placement(shape: Shape) -> Call | None:
    """The best call, if that needs its weights or its output elsewhere than `best_linear` has them."""
    config = _BEST_1D.get(shape)
    return config and source.configured(replace(_matmul(shape), w_memory="width", out_memory="width"), config)


def l1_weight_bytes(shape: Shape) -> int:
    """What that call's weights and bias take on a core."""
    config = _BEST_1D.get(shape)
    a_column = shape.kt * tile_bytes(ttnn.bfloat8_b) + tile_bytes(ttnn.bfloat16)
    return config.per_core[1] * a_column if config else 0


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
    config = _BEST_2D.get(shape) or _most_promising(shape)
    if k_block:
        config = config._replace(k_block=k_block)
    if subblock:
        config = config._replace(block=config.per_core, subblock=(1, subblock))
    if transposed:
        config = config._replace(family="2d_transposed", cores=shape.grid(transposed))
    return _program_config(shape, config)


def _most_promising(shape: Shape) -> Config:
    chip = Chip(shape.grid(), _DRAM_BANKS, _L1_BYTES, math.prod(shape.grid()))
    found = shortlist(_matmul(shape), chip, Wanted("2d", per_core=(1, shape.nt)), 1)
    # Where none fits that L1, the smallest blocks have the best chance.
    return found[0] if found else Config("2d", shape.grid(), (1, shape.nt), True, 1, (1, 1), (1, 1))


def _matmul(shape: Shape) -> Matmul:
    placement: dict[str, Any] = {"a_memory": "l1", "out_memory": "block"}
    return Matmul(shape.m, shape.k, shape.n, bias=True, w_dtype="bfloat8_b", fp32=True, **placement)


def _program_config(shape: Shape, config: Config) -> Any:
    return evaluate(source.program_config(_matmul(shape), config))


def per_core_n(shape: Shape, grid: tuple[int, int]) -> int:
    return math.ceil(shape.nt * shape.n_cores / math.prod(grid))


def config_1d(shape: Shape, grid: tuple[int, int], *, k_block: int) -> Any:
    """Activations multicast to every core, and each core reads its own columns of the weights."""
    per_core, most = (shape.m_cores, per_core_n(shape, grid)), _matmul(shape).dst_tiles
    width = largest_divisor(per_core[1], most)
    subblock = largest_divisor(shape.m_cores, most // width), width
    return _program_config(shape, Config("1d_in0", grid, per_core, True, k_block, per_core, subblock))
