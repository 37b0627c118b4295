"""How `cmm_linear`'s weights lie in DRAM."""

from __future__ import annotations

import enum
import itertools
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
import ttnn

from ttprobe import tt
from ttprobe_matmul.plan import Misfit, Plan, group_width

_COLUMN_READ_TILES = 4
"""In a shorter block, setting the NoC up for each column costs more than it saves."""
_BLACKHOLE_ORDER = (1, 3, 0, 2, 6, 7, 5, 4)
"""The banks, from the leftmost columns of cores to the rightmost. Answers go rightwards along their bank's
row, from the left edge or from beside the seventh column. So those of banks 0 and 4 never share a link."""
_AMONG_THE_CORES = (1, 3, 5, 7)
"""Their rows are among the first six of cores, and so also carry activations. The places of Blackhole's banks
are from tt-metal's blackhole_140_arch.yaml."""
_RELIEF = 0.05
"""The part of its share that such a bank hands to the others."""


class _Layout(enum.IntEnum):
    """As in cmm_weights.hpp."""

    TILES, COLUMNS, PACKED, SPREAD = range(4)


@dataclass(frozen=True)
class SpreadWeights:
    """Weights that only `cmm_linear` can use. `tensor` holds their tiles in the order in which it does."""

    tensor: ttnn.Tensor
    shape: tuple[int, int]
    n_cores: int
    kb: int
    shares: tuple[int, ...]
    """Each bank's tiles of one block for every column of cores."""
    dtype: ClassVar = ttnn.bfloat8_b
    layout: ClassVar = ttnn.TILE_LAYOUT


class _Run(NamedTuple):
    """Tiles that are read at once."""

    shard: int
    first: int
    tiles: int


class Reading(NamedTuple):
    tensor: ttnn.Tensor
    layout: int
    bank_tiles: int
    """How many tiles further on in its bank the next row of tiles has the same column, if always so."""
    runs: tuple[list[_Run], ...] = ()
    """Of spread weights: the parts of each column's blocks."""

    @property
    def most_runs(self) -> int:
        return max(map(len, self.runs), default=1)

    @property
    def arguments(self) -> list[int]:
        padded = ([*runs, *[_Run(0, 0, 0)] * (self.most_runs - len(runs))] for runs in self.runs)
        return [word for runs in padded for run in runs for word in run]


def pack_weights(weights: Any, device: ttnn.MeshDevice, *, n_cores: int, kb: int) -> ttnn.Tensor:
    """Upload K x N weights as bfloat8_b, with each block of `kb` K tiles contiguous in a DRAM bank."""
    k, n, width = _split(weights, n_cores, kb)
    memory = _in_banks((tt.TILE * kb, tt.TILE * width), _banks(device))
    return tt.upload(weights.reshape(k, n), device, dtype=ttnn.bfloat8_b, memory=memory)


def spread_weights(weights: Any, device: ttnn.MeshDevice, *, n_cores: int, kb: int) -> SpreadWeights:
    """Upload K x N weights as bfloat8_b, so that all banks are busy, and each serves nearby cores."""
    k, n, width = _split(weights, n_cores, kb)
    blocks = weights.reshape(-1, kb, tt.TILE, n_cores, n // n_cores // width // tt.TILE, width * tt.TILE)
    # A row of tiles is one block for every column of cores, and each bank has a part of it.
    rows = blocks.permute(4, 0, 2, 3, 1, 5).reshape(-1, n_cores * kb * width * tt.TILE)
    banks = _BLACKHOLE_ORDER if _has_known_banks(device) else _banks(device)
    # Activations flow only during a core's first group, so with several the banks have time to catch up.
    relief = _RELIEF * (_has_known_banks(device) and width * n_cores * tt.TILE == n)
    shares = _shares(
        n_cores * kb * width, [1 + (-relief if bank in _AMONG_THE_CORES else relief) for bank in banks]
    )
    parts, shard = rows.split([tt.TILE * share for share in shares], dim=1), tt.TILE * max(shares)
    padded = torch.cat([torch.nn.functional.pad(part, (0, shard - part.shape[1])) for part in parts], dim=1)
    tensor = tt.upload(padded, device, dtype=ttnn.bfloat8_b, memory=_in_banks((len(rows), shard), banks))
    return SpreadWeights(tensor, (k, n), n_cores, kb, shares)


def reading(w: ttnn.Tensor | SpreadWeights, plan: Plan) -> Reading:
    if isinstance(w, SpreadWeights):
        if (w.n_cores, w.kb) != (plan.n_cores, plan.kb):
            raise Misfit(
                f"w was spread for n_cores={w.n_cores} and kb={w.kb}, not {plan.n_cores} and {plan.kb}"
            )
        return Reading(w.tensor, _Layout.SPREAD, max(w.shares), _runs(w.shares, plan))
    # Weights that were packed for another block still work, tile by tile.
    if w.is_sharded() and _shard_tiles(w) == (plan.kb, plan.width):
        return Reading(w, _Layout.PACKED, 0)
    tiles_in_bank, rest = divmod(plan.n_cores * plan.nt, w.device().dram_grid_size().x)
    if rest or plan.kb < _COLUMN_READ_TILES or w.memory_config() != ttnn.DRAM_MEMORY_CONFIG:
        return Reading(w, _Layout.TILES, 0)
    return Reading(w, _Layout.COLUMNS, tiles_in_bank)


def _shares(tiles: int, portions: list[float]) -> tuple[int, ...]:
    ends = [round(tiles * end / sum(portions)) for end in itertools.accumulate(portions, initial=0)]
    return tuple(end - start for start, end in itertools.pairwise(ends))


def _runs(shares: tuple[int, ...], plan: Plan) -> tuple[list[_Run], ...]:
    block, runs = plan.kb * plan.width, tuple(list[_Run]() for _ in range(plan.n_cores))
    for shard, (start, end) in enumerate(itertools.pairwise(itertools.accumulate(shares, initial=0))):
        for n, own in enumerate(runs):
            if tiles := range(max(start, n * block), min(end, (n + 1) * block)):
                own.append(_Run(shard, tiles.start - start, len(tiles)))
    return runs


def _split(weights: Any, n_cores: int, kb: int) -> tuple[int, int, int]:
    k, n = weights.shape[-2:]
    if min(n_cores, kb) < 1 or k % (tt.TILE * kb) or n % (tt.TILE * n_cores):
        raise Misfit(f"{k} x {n} weights do not split into blocks of {kb} K tiles on {n_cores} cores")
    return k, n, group_width(n // n_cores // tt.TILE)


def _banks(device: ttnn.MeshDevice) -> tuple[int, ...]:
    """ttnn refuses more shards than the grid has cores, even in DRAM. Only a simulator's is that small."""
    return tuple(range(min(device.dram_grid_size().x, device.core_grid.num_cores)))


def _has_known_banks(device: ttnn.MeshDevice) -> bool:
    return device.arch() == ttnn.device.Arch.BLACKHOLE and len(_banks(device)) == len(_BLACKHOLE_ORDER)


def _in_banks(shard: tuple[int, int], banks: tuple[int, ...]) -> ttnn.MemoryConfig:
    places = [ttnn.CoreRange(ttnn.CoreCoord(bank, 0), ttnn.CoreCoord(bank, 0)) for bank in banks]
    return ttnn.MemoryConfig(
        ttnn.BufferType.DRAM, ttnn.NdShardSpec(ttnn.Shape(shard), ttnn.CoreRangeSet(places))
    )


def _shard_tiles(tensor: ttnn.Tensor) -> tuple[int, ...]:
    shard = tensor.memory_config().nd_shard_spec
    return tuple(size // tt.TILE for size in tuple(shard.shard_shape)[-2:]) if shard else ()
