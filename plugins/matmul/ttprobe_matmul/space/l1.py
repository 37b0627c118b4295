"""The L1 that a config takes on a core, as the program factories of ttnn 0.81 size their buffers."""

from __future__ import annotations

import math

from ttprobe_matmul.space.nouns import INTERLEAVED, TILE_BYTES, Chip, Config, Matmul, a_shard, parts, w_shard


def fits(matmul: Matmul, config: Config, chip: Chip) -> bool:
    taken = input_bytes(matmul, config, chip) + _output_bytes(matmul, config, chip)
    return taken + buffer_bytes(matmul, config, chip) <= chip.l1_bytes


def input_bytes(matmul: Matmul, config: Config | None, chip: Chip) -> int:
    """A shard takes its address on every core, whether the core holds a part or not."""
    mt, kt, nt = matmul.tiles
    a = w = bias = 0
    if matmul.a_memory == "l1":
        a = parts(matmul.batch * mt * kt, chip.l1_banks)
    elif config and matmul.a_memory != "dram":
        a = math.prod(a_shard(matmul, config))
    if matmul.w_memory == "l1":
        w = parts(matmul.w_batch * kt * nt, chip.l1_banks)
    elif config and matmul.w_memory in ("width", "height"):
        w = math.prod(w_shard(matmul, config))
        bias = config.per_core[1] * (matmul.bias and matmul.w_memory == "width")
    sizes = TILE_BYTES[matmul.a_dtype], TILE_BYTES[matmul.w_dtype], TILE_BYTES[matmul.bias_dtype]
    return a * sizes[0] + w * sizes[1] + bias * sizes[2]


def _output_bytes(matmul: Matmul, config: Config, chip: Chip) -> int:
    if matmul.out_memory == "dram":
        return 0
    mt, _, nt = matmul.tiles
    spread = parts(matmul.out_batch * mt * nt, chip.l1_banks)
    tiles = spread if matmul.out_memory == "l1" else math.prod(config.per_core)
    has_later_op = (matmul.bias or matmul.activation) and not matmul.fuses(config.family)
    return tiles * TILE_BYTES[matmul.out_dtype] * (2 if has_later_op else 1)


def buffer_bytes(matmul: Matmul, config: Config, chip: Chip) -> int:
    """The circular buffers that are not views of a sharded tensor."""
    if config.family == "dram_sharded":
        return _dram_sharded_bytes(matmul, config, chip)
    a_tiles = _a_tiles(matmul, config) * (2 if matmul.transpose_a else 1)
    bias_tiles = config.block[1] * (matmul.bias and matmul.w_batch == 1 and config.family != "batched")
    w_tiles = config.block[1] * config.k_block * _depth(matmul, config)
    if matmul.w_memory in ("width", "height"):
        w_tiles = bias_tiles = 0

    out, partial = TILE_BYTES[matmul.out_dtype], matmul.partial_bytes(config.k_block)
    is_sharded = matmul.out_memory not in INTERLEAVED
    sums_lie_in_output = partial == out and not (is_sharded and config.block != config.per_core)
    return (
        a_tiles * TILE_BYTES[matmul.a_dtype]
        + w_tiles * TILE_BYTES[matmul.w_dtype]
        + bias_tiles * TILE_BYTES[matmul.bias_dtype]
        + config.block[0] * config.block[1] * (out * (not is_sharded) + partial * (not sums_lie_in_output))
    )


def _depth(matmul: Matmul, config: Config) -> int:
    """Inputs are double-buffered unless there is only one block to read."""
    repeats = config.family == "batched" or (matmul.out_batch > 1 and not config.fuse_batch)
    return 2 if repeats or config.k_block < matmul.tiles[1] else 1


def _a_tiles(matmul: Matmul, config: Config) -> int:
    mt, kt, _ = matmul.tiles
    (rows, columns), block = config.per_core, config.block
    if matmul.batch < matmul.w_batch:  # it stays in L1 for all the weights
        return rows * kt
    if matmul.a_memory == "height":
        is_copied = config.k_block < kt or (block[0] < rows and block[1] < columns)
        return rows * kt if is_copied else 0
    height = min(rows, mt) if config.family == "batched" else block[0]
    return height * config.k_block * _depth(matmul, config)


def _dram_sharded_bytes(matmul: Matmul, config: Config, chip: Chip) -> int:
    """The core beside each bank computes that bank's columns, padded to whole subblocks."""
    columns = parts(matmul.tiles[2], chip.dram_banks)
    subblocks = parts(columns, matmul.dst_tiles)
    padded = subblocks * parts(columns, subblocks)
    several = config.k_block < matmul.tiles[1]
    out, partial = TILE_BYTES[matmul.out_dtype], matmul.partial_bytes(config.k_block)
    return (
        config.k_block * (2 if several else 1) * TILE_BYTES[matmul.a_dtype]
        + config.k_block * columns * (3 if several else 1) * TILE_BYTES[matmul.w_dtype]
        + padded * (out + partial * (partial != out) + matmul.bias * TILE_BYTES[matmul.bias_dtype])
    )
