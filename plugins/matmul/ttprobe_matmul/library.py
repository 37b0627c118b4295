"""`ttnn.linear` as the baseline of a matmul probe, with a config from the space of matmul.configs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ttprobe.tt import largest_divisor
from ttprobe_matmul.evaluation import evaluate
from ttprobe_matmul.shapes import SHAPES, Shape
from ttprobe_matmul.space import l1, source
from ttprobe_matmul.space.families import Wanted
from ttprobe_matmul.space.nouns import Chip, Config, Matmul, pieces
from ttprobe_matmul.space.shortlist import shortlist
from ttprobe_matmul.space.source import Call

_SMALL, _MODEL = SHAPES["small"], SHAPES["model"]
_BEST_2D = {
    _SMALL["fc2"]: Config("2d", (2, 2), (1, 2), True, k_block=16, block=(1, 2), subblock=(1, 1)),
    _SMALL["proj"]: Config("2d", (2, 2), (1, 2), True, k_block=8, block=(1, 2), subblock=(1, 1)),
    _SMALL["qkv"]: Config("2d", (2, 2), (1, 6), True, k_block=4, block=(1, 6), subblock=(1, 3)),
    _SMALL["fc1"]: Config("2d", (2, 2), (1, 8), True, k_block=4, block=(1, 8), subblock=(1, 2)),
}
"""The winners on the simulator, with the operands placed as `cmm_linear` has them."""


class Best(NamedTuple):
    config: Config
    a_memory: str
    w_memory: str
    out_memory: str


_BEST = {
    _MODEL["proj"]: Best(Config("2d", (10, 6), (1, 4), True, 16, (1, 4), (1, 2)), "block", "dram", "block"),
    _MODEL["fc2"]: Best(Config("2d", (10, 6), (1, 4), True, 32, (1, 4), (1, 2)), "block", "dram", "block"),
    _MODEL["qkv"]: Best(Config("1d_in0", (12, 6), (6, 2), True, 8, (6, 2), (1, 2)), "width", "l1", "width"),
    _MODEL["fc1"]: Best(Config("1d_in0", (11, 8), (6, 2), True, 8, (6, 2), (1, 2)), *["width"] * 3),
}
"""The winners with any placement, on any cores of the chip. docs/probes/cmm_sweep.md has the searches."""
_L1_BYTES = 1 << 20
"""Leaves room on any chip for the tensors of the probe's other variants."""
_DRAM_BANKS = 8


@dataclass(frozen=True)
class Baseline:
    matmul: Matmul
    config: Config

    @property
    def call(self) -> Call:
        return source.configured(self.matmul, self.config)

    @property
    def cores(self) -> int:
        return math.prod(pieces(self.matmul, self.config))

    def l1_bytes(self) -> int:
        """What its inputs take on a core, beyond those that `cmm_linear` has in L1."""
        own = replace(self.matmul, a_memory="dram") if self.matmul.a_memory == "l1" else self.matmul
        return l1.input_bytes(own, self.config, Chip(self.config.cores, _DRAM_BANKS, _L1_BYTES, self.cores))


def baseline(shape: Shape, *, transposed: bool = False, gelu: bool = False) -> Baseline:
    """The best that is known. Before a GELU the input stays interleaved, so that all cores share that."""
    matmul, best = _matmul(shape), _BEST.get(shape)
    if best and not transposed:
        a_memory = matmul.a_memory if gelu else best.a_memory
        placed = replace(matmul, a_memory=a_memory, w_memory=best.w_memory, out_memory=best.out_memory)
        return Baseline(placed, best.config)
    config = best.config if best and best.config.family == "2d" else _BEST_2D.get(shape)
    config = config or _most_promising(shape)
    if transposed:
        config = config._replace(family="2d_transposed", cores=shape.grid(transposed))
    return Baseline(matmul, config)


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
