"""How `cmm_linear`'s weights lie in DRAM."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import ttnn

from ttprobe import tt
from ttprobe_matmul import routes
from ttprobe_matmul.plan import Misfit, Plan, default_kb, group_width
from ttprobe_matmul.routes import Column, Run, Share

_COLUMN_READ_TILES = 4
"""In a shorter block, setting the NoC up for each column costs more than it saves."""
_RELAY_RING = 8
"""With fewer slots, a source would wait for those that the other column gives back."""


class _Layout(enum.IntEnum):
    """As in cmm_plan.hpp."""

    TILES, COLUMNS, PACKED, SPREAD, RELAYED = range(5)


@dataclass(frozen=True)
class SpreadWeights:
    """Weights that only `cmm_linear` can use. `tensor` holds their tiles in the order in which it does."""

    tensor: ttnn.Tensor
    shape: tuple[int, int]
    n_cores: int
    kb: int
    shares: tuple[Share, ...]
    dtype: ClassVar = ttnn.bfloat8_b
    layout: ClassVar = ttnn.TILE_LAYOUT


class Reading(NamedTuple):
    tensor: ttnn.Tensor
    layout: int
    columns: list[Column]
    bank_tiles: int = 0
    """How many tiles further on in its bank the next row of tiles has the same column, if always so."""
    runs: tuple[tuple[Run, ...], ...] = ()
    """Of spread weights: what each column reads of a block."""
    relayed_tiles: int = 0

    @property
    def most_runs(self) -> int:
        return max(map(len, self.runs), default=1)

    @property
    def arguments(self) -> list[int]:
        padded = ([*runs, *[Run(0, 0, 0)] * (self.most_runs - len(runs))] for runs in self.runs)
        return [word for runs in padded for run in runs for word in run]


def pack_weights(
    weights: Any, device: ttnn.MeshDevice, *, n_cores: int, kb: int | None = None
) -> ttnn.Tensor:
    """Upload K x N weights as bfloat8_b, with each block of `kb` K tiles contiguous in a DRAM bank."""
    k, n, kb, width = _split(weights, n_cores, kb, is_spread=False)
    memory = _in_banks((tt.TILE * kb, tt.TILE * width), len(_banks(device)))
    return tt.upload(weights.reshape(k, n), device, dtype=ttnn.bfloat8_b, memory=memory)


def spread_weights(
    weights: Any, device: ttnn.MeshDevice, *, n_cores: int, kb: int | None = None
) -> SpreadWeights:
    """Upload K x N weights as bfloat8_b, so that all banks are busy, and each is read in order."""
    k, n, kb, width = _split(weights, n_cores, kb, is_spread=True)
    blocks = weights.reshape(-1, kb, tt.TILE, n_cores, n // n_cores // width // tt.TILE, width * tt.TILE)
    # For each column of cores, a row of tiles is a block, in the order in which the kernel takes them.
    columns = blocks.permute(3, 4, 0, 2, 1, 5).reshape(n_cores, -1, kb * width * tt.TILE)
    banks = _banks(device)
    shares = routes.divide(n_cores, kb * width, banks)
    shard = columns.shape[1], tt.TILE * _bank_tiles(shares)
    shards = columns.new_zeros(shard[0], len(banks), shard[1])
    for column, (runs, is_relayed) in zip(columns, shares, strict=True):
        parts = column.roll(-tt.TILE * is_relayed, dims=0).split([tt.TILE * run.tiles for run in runs], dim=1)
        for run, part in zip(runs, parts, strict=True):
            shards[:, run.bank, tt.TILE * run.first : tt.TILE * (run.first + run.tiles)] = part
    tensor = tt.upload(shards.flatten(1), device, dtype=ttnn.bfloat8_b, memory=_in_banks(shard, len(banks)))
    return SpreadWeights(tensor, (k, n), n_cores, kb, shares)


def best_kb(w: ttnn.Tensor | SpreadWeights, kt: int, nt: int) -> int:
    """That for which the weights were spread or packed, or else the default."""
    if isinstance(w, SpreadWeights):
        return w.kb
    kb, width = _shard_tiles(w) or (0, 0)
    return kb if width == group_width(nt) and kt % kb == 0 else default_kb(kt, is_spread=False)


def reading(w: ttnn.Tensor | SpreadWeights, plan: Plan, *, may_relay: bool) -> Reading:
    if isinstance(w, SpreadWeights):
        return _reading_spread(w, plan, may_relay=may_relay)
    columns = [Column(plan.m_cores - 1)] * plan.n_cores
    # Weights that were packed for another block still work, tile by tile.
    if _shard_tiles(w) == (plan.kb, plan.width):
        return Reading(w, _Layout.PACKED, columns)
    tiles_in_bank, rest = divmod(plan.n_cores * plan.nt, w.device().dram_grid_size().x)
    if rest or plan.kb < _COLUMN_READ_TILES or w.memory_config() != ttnn.DRAM_MEMORY_CONFIG:
        return Reading(w, _Layout.TILES, columns)
    return Reading(w, _Layout.COLUMNS, columns, tiles_in_bank)


def _reading_spread(w: SpreadWeights, plan: Plan, *, may_relay: bool) -> Reading:
    if (w.n_cores, w.kb) != (plan.n_cores, plan.kb):
        raise Misfit(f"w was spread for n_cores={w.n_cores} and kb={w.kb}, not {plan.n_cores} and {plan.kb}")
    bank_tiles, relayed = _bank_tiles(w.shares), routes.relayed_tiles(w.shares)
    if not (may_relay and relayed and plan.slots >= max(2, min(_RELAY_RING, plan.blocks))):
        runs = tuple(share.runs for share in w.shares)
        return Reading(w.tensor, _Layout.SPREAD, routes.reading(w.shares, plan.m_cores), bank_tiles, runs)
    readers = routes.BLACKHOLE_READERS if _has_known_banks(w.tensor.device()) else {}
    columns = routes.relaying(w.shares, plan.m_cores, readers)
    runs = tuple(() if share.is_relayed else share.runs for share in w.shares)
    return Reading(w.tensor, _Layout.RELAYED, columns, bank_tiles, runs, relayed)


def _bank_tiles(shares: tuple[Share, ...]) -> int:
    return max(run.first + run.tiles for share in shares for run in share.runs)


def _split(weights: Any, n_cores: int, kb: int | None, *, is_spread: bool) -> tuple[int, int, int, int]:
    k, n = weights.shape[-2:]
    kb = default_kb(k // tt.TILE, is_spread=is_spread) if kb is None else kb
    if min(n_cores, kb) < 1 or k % (tt.TILE * kb) or n % (tt.TILE * n_cores):
        raise Misfit(f"{k} x {n} weights do not split into blocks of {kb} K tiles on {n_cores} cores")
    return k, n, kb, group_width(n // n_cores // tt.TILE)


def _banks(device: ttnn.MeshDevice) -> list[int]:
    """In the order in which they serve the columns of cores."""
    return list(routes.BLACKHOLE_READERS if _has_known_banks(device) else range(_bank_count(device)))


def _bank_count(device: ttnn.MeshDevice) -> int:
    """ttnn refuses more shards than the grid has cores, even in DRAM. Only a simulator's is that small."""
    return int(min(device.dram_grid_size().x, device.core_grid.num_cores))


def _has_known_banks(device: ttnn.MeshDevice) -> bool:
    return device.arch() == ttnn.device.Arch.BLACKHOLE and _bank_count(device) == len(
        routes.BLACKHOLE_READERS
    )


def _in_banks(shard: tuple[int, int], banks: int) -> ttnn.MemoryConfig:
    return ttnn.MemoryConfig(ttnn.BufferType.DRAM, ttnn.NdShardSpec(ttnn.Shape(shard), tt.cores(banks, 1)))


def _shard_tiles(tensor: ttnn.Tensor) -> tuple[int, ...]:
    shard = tensor.memory_config().nd_shard_spec if tensor.is_sharded() else None
    return tuple(size // tt.TILE for size in tuple(shard.shard_shape)[-2:]) if shard else ()
