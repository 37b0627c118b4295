"""A rough count of a config's cycles on Blackhole, to tell where a search should start. It is no result.

A core works in steps of one K block. In each, one RISC-V fetches a block of the input, another a block of the
weights, and the matrix unit multiplies the blocks before them, so the slowest of the three sets the pace.
The rates are those of docs/simulator.md. The fixed overheads are round guesses.
"""

from __future__ import annotations

import math

from ttprobe.plugin import FIDELITY_PASSES
from ttprobe_matmul.space.nouns import INTERLEAVED, TILE_BYTES, Chip, Config, Matmul, parts, pieces

_LINK_BYTES = 62
_BANK_BYTES = 43.5
_PACK_BYTES = 128
_UNPACK_BYTES = 85
"""These four are for each cycle, and the rest are cycles."""
_PASS = 16
_LAUNCH = 600
_REQUEST = 40
"""For a RISC-V to find a tile's address and ask for it."""
_LATENCY = {"dram": 450, "dram_sharded": 350, "l1": 300}
_HANDSHAKE = 200
_HOP = 16
_SUBBLOCK = 50
_STEP = 60
_ACTIVATION_TILE = 500

_NOT_HIDDEN = 0.1


def cycles(matmul: Matmul, config: Config, chip: Chip) -> float:
    mt, kt, nt = matmul.tiles
    (height, width), subblock = config.block, config.subblock
    down, across = pieces(matmul, config)
    blocks = math.prod(config.per_core) // (height * width) * (1 if config.fuse_batch else matmul.out_batch)
    a_readers, w_readers, cores = down, across, down * across
    a_receivers, w_receivers = across - 1, down - 1
    if config.family == "batched":
        cores = a_readers = w_readers = min(down, math.prod(config.cores))
        blocks, height, w_receivers = parts(down, cores) * parts(height, mt), min(height, mt), 0
    elif config.family == "dram_sharded":
        width = parts(nt, chip.dram_banks)
        cores = w_readers = parts(nt, width)
        subblock, a_receivers = (1, parts(width, parts(width, matmul.dst_tiles))), chip.l1_banks

    a_size, w_size = TILE_BYTES[matmul.a_dtype], TILE_BYTES[matmul.w_dtype]
    a_tiles, w_tiles = height * config.k_block, width * config.k_block
    if matmul.batch < matmul.w_batch:
        a_tiles = parts(a_tiles, matmul.w_batch)
    from_dram = a_tiles * a_size * a_readers * (matmul.a_memory == "dram")
    from_dram += w_tiles * w_size * w_readers * matmul.w_memory.startswith("dram")
    fetch = _together(
        _fetch(matmul.a_memory, a_tiles, a_size, a_receivers),
        _fetch(matmul.w_memory, w_tiles, w_size, w_receivers),
        from_dram / (_BANK_BYTES * chip.dram_banks),
    )

    count, tiles, steps = (
        height * parts(width, subblock[1]) // subblock[0],
        height * width,
        kt // config.k_block,
    )
    multiply, pack = _subblock(matmul, config.k_block, subblock)
    step = _STEP + count * (max(multiply, pack) + _SUBBLOCK)
    is_double_buffered = steps > 1 or config.family == "batched" or not config.fuse_batch
    pace = _together(fetch, step) if is_double_buffered else fetch + step
    finish = pack + _finishing(matmul, tiles, count, steps)
    write = _write(matmul, tiles, count, cores, chip)
    # Subblocks are written while the rest of the last step is computed.
    tail = max(write / count, write - (finish if matmul.bias else step) * (1 - 1 / count))
    one_block = fetch + (steps - 1) * pace + step + finish + tail
    return (
        _LAUNCH
        + one_block
        + (blocks - 1) * (steps * pace + max(finish, tail))
        + _later_ops(matmul, config, chip)
    )


def _together(*cycles: float) -> float:
    """Work that overlaps takes as long as its longest part, and a little of the rest."""
    return max(cycles) + _NOT_HIDDEN * (sum(cycles) - max(cycles))


def _fetch(memory: str, tiles: int, size: int, receivers: int) -> float:
    """One core reads a block, and only then multicasts it."""
    read = 0.0
    if memory in _LATENCY:
        read = _LATENCY[memory] + tiles * max(size / _LINK_BYTES, _REQUEST * (memory in INTERLEAVED))
    if not receivers:
        return read
    return read + _HANDSHAKE + _HOP * min(receivers, 20) + tiles * size / _LINK_BYTES


def _subblock(matmul: Matmul, k_block: int, subblock: tuple[int, int]) -> tuple[float, float]:
    """The cycles of the matrix unit and of the packer, which work on alternate subblocks."""
    rows, columns = subblock
    unpack = (rows * TILE_BYTES[matmul.a_dtype] + columns * TILE_BYTES[matmul.w_dtype]) / _UNPACK_BYTES
    multiply = k_block * max(rows * columns * _PASS * FIDELITY_PASSES[matmul.fidelity], unpack)
    partial = rows * columns * matmul.partial_bytes(k_block)
    if k_block == matmul.tiles[1]:
        return multiply, partial / _PACK_BYTES
    if matmul.l1_acc:
        return multiply, 2 * partial / _PACK_BYTES
    return multiply + _SUBBLOCK + partial / _UNPACK_BYTES, partial / _PACK_BYTES


def _finishing(matmul: Matmul, tiles: int, subblocks: int, steps: int) -> float:
    """The sums pass through the matrix unit once more, to take the bias or the last K block."""
    again = (
        tiles * TILE_BYTES["float32" if matmul.fp32 else "bfloat16"] / _UNPACK_BYTES + subblocks * _SUBBLOCK
    )
    activation = tiles * _ACTIVATION_TILE * (matmul.activation not in (None, "relu"))  # the packer does ReLU
    return again * (matmul.bias or (steps > 1 and matmul.l1_acc)) + activation


def _write(matmul: Matmul, tiles: int, subblocks: int, cores: int, chip: Chip) -> float:
    if matmul.out_memory not in INTERLEAVED:
        return 0
    size = TILE_BYTES[matmul.out_dtype]
    by_core = tiles * max(size / _LINK_BYTES, _REQUEST) + subblocks * _LATENCY["l1"]
    return max(
        by_core, cores * tiles * size / (_BANK_BYTES * chip.dram_banks) * (matmul.out_memory == "dram")
    )


def _later_ops(matmul: Matmul, config: Config, chip: Chip) -> float:
    """A bias or an activation that is not fused reads and writes the whole output again."""
    if matmul.fuses(config.family):
        return 0
    mt, _, nt = matmul.tiles
    tiles = parts(matmul.out_batch * mt * nt, chip.l1_banks)
    return (matmul.bias + bool(matmul.activation)) * (_LAUNCH + _LATENCY["dram"] * (tiles + 1))


def least_cycles(matmul: Matmul, split: Config) -> float:
    """The busiest core's products alone. No config of this split is estimated lower."""
    if split.family == "dram_sharded":
        return 0
    rounds = 1 if split.fuse_batch else matmul.out_batch
    if split.family == "batched":
        rounds = parts(pieces(matmul, split)[0], math.prod(split.cores))
    return rounds * math.prod(split.per_core) * matmul.tiles[1] * _PASS * FIDELITY_PASSES[matmul.fidelity]
