"""A matmul, a program config for it, and the chip that it must fit."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

from ttprobe.plugin import TILE

Pair = tuple[int, int]

TILE_BYTES = {"bfloat16": 2048, "bfloat8_b": 1088, "bfloat4_b": 576, "float32": 4096}
INTERLEAVED = ("dram", "l1")
FAMILIES = ("2d", "2d_transposed", "1d_in0", "1d_in1", "batched", "dram_sharded")
ACTIVATIONS = ("relu", "relu6", "gelu", "gelu_approx", "silu", "sigmoid", "tanh")


def parts(whole: int, part: int) -> int:
    """How many parts of that size hold the whole."""
    return -(-whole // part)


@functools.cache
def divisors(number: int) -> tuple[int, ...]:
    small = [divisor for divisor in range(1, math.isqrt(number) + 1) if number % divisor == 0]
    return tuple(sorted({*small, *(number // divisor for divisor in small)}))


@dataclass(frozen=True)
class Matmul:
    """activation(a @ w + bias), with its precision and placement. The fields are the probe's parameters."""

    m: int
    k: int
    n: int
    batch: int = 1
    w_batch: int = 1
    transpose_a: bool = False
    transpose_b: bool = False
    bias: bool = False
    activation: str | None = None
    a_dtype: str = "bfloat16"
    w_dtype: str = "bfloat16"
    bias_dtype: str = "bfloat16"
    out_dtype: str = "bfloat16"
    fidelity: str = "HiFi2"
    fp32: bool = False
    l1_acc: bool = True
    approx: bool = False
    a_memory: str = "dram"
    w_memory: str = "dram"
    out_memory: str = "dram"

    @functools.cached_property
    def tiles(self) -> tuple[int, int, int]:
        """M of one matrix, K and N."""
        return parts(self.m, TILE), parts(self.k, TILE), parts(self.n, TILE)

    @property
    def out_batch(self) -> int:
        return max(self.batch, self.w_batch)

    @property
    def dst_tiles(self) -> int:
        """What the destination registers hold."""
        return 4 if self.fp32 else 8

    def partial_bytes(self, k_block: int) -> int:
        """The size of a tile of partial sums."""
        in_l1 = self.l1_acc and k_block < self.tiles[1]
        return TILE_BYTES["float32" if self.fp32 else "bfloat16" if in_l1 else self.out_dtype]

    def fuses(self, family: str) -> bool:
        """Whether that family's kernel adds the bias and applies the activation. If not, other ops do."""
        return family != "batched" and (self.w_batch == 1 or (self.batch > 1 and not self.bias))


class Config(NamedTuple):
    """Sizes are in tiles, as (rows, columns). `cores` is (columns, rows)."""

    family: str
    cores: Pair
    per_core: Pair
    fuse_batch: bool
    k_block: int
    block: Pair
    subblock: Pair


@dataclass(frozen=True)
class Chip:
    grid: Pair
    """The cores that a config may use."""
    dram_banks: int
    l1_bytes: int
    l1_banks: int
    """The cores over which an interleaved L1 tensor is spread."""


def pieces(matmul: Matmul, config: Config) -> Pair:
    """Into how many cores' shares the output is cut, down and across."""
    mt, _, nt = matmul.tiles
    rows = mt * matmul.batch if config.fuse_batch else mt
    return parts(rows, config.per_core[0]), parts(nt, config.per_core[1])


def a_shard(matmul: Matmul, config: Config) -> Pair:
    """A sharded input's tiles on a core. K is spread as widely as whole K blocks and equal shards allow."""
    kt = matmul.tiles[1]
    if matmul.a_memory == "height":
        return config.per_core[0], kt
    most = pieces(matmul, config)[1] if matmul.a_memory == "block" else config.cores[0] * config.cores[1]
    return config.per_core[0], kt // max(count for count in divisors(kt // config.k_block) if count <= most)


def w_shard(matmul: Matmul, config: Config) -> Pair:
    """The tiles on a core of weights that are sharded in L1."""
    mt, kt, _ = matmul.tiles
    return kt * (parts(config.per_core[0], mt) if matmul.w_memory == "height" else 1), config.per_core[1]
