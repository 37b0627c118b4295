"""Which configs each family of program config allows. The rules are those of ttnn 0.81's validation."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ttprobe_matmul.space import l1
from ttprobe_matmul.space.nouns import FAMILIES, INTERLEAVED, Chip, Config, Matmul, Pair, divisors, parts

_SHARDING = {
    "2d": "block",
    "2d_transposed": "block",
    "1d_in0": "width",
    "1d_in1": "height",
    "batched": "height",
    "dram_sharded": "width",
}
"""How the input and the output are sharded, if they are."""
_W_SHARDING = {"2d": "dram_sharded", "1d_in0": "width", "batched": "height", "dram_sharded": "dram_sharded"}
_ONE = (1, 1)


class Wanted(NamedTuple):
    """The fields of a `Config` that the user has fixed."""

    family: str | None = None
    cores: Pair | None = None
    per_core: Pair | None = None
    fuse_batch: bool | None = None
    k_block: int | None = None
    block: Pair | None = None
    subblock: Pair | None = None

    @property
    def height(self) -> int | None:
        return self.per_core[0] if self.per_core else None

    @property
    def width(self) -> int | None:
        return self.per_core[1] if self.per_core else None


def objection(matmul: Matmul, family: str) -> str | None:
    """Why the family has no config for this matmul, whatever the blocks."""
    interleaved = () if family == "dram_sharded" else INTERLEAVED
    for name, memory, sharding in (
        ("a_memory", matmul.a_memory, _SHARDING[family]),
        ("w_memory", matmul.w_memory, _W_SHARDING.get(family)),
        ("out_memory", matmul.out_memory, _SHARDING[family]),
    ):
        if memory not in (allowed := [*interleaved, *filter(None, [sharding])]):
            return f"takes {name}={','.join(allowed)}"
    a_sharded, w_sharded = matmul.a_memory not in INTERLEAVED, matmul.w_memory not in INTERLEAVED
    if (matmul.transpose_a and a_sharded) or (matmul.transpose_b and w_sharded):
        return "is not searched with an input that is both transposed and sharded"
    if family == "batched":
        return None if matmul.batch == matmul.w_batch else "needs batch and w_batch to be equal"
    if matmul.batch < matmul.w_batch and family != "1d_in1":
        return "cannot multiply one input by a batch of weights"
    if not _fusions(matmul):
        return "cannot fold this batch into M, as sharding needs"
    if family == "dram_sharded" and matmul.batch * matmul.tiles[0] > 1:
        return "needs m up to 32, and no batch"
    return None


def splits(matmul: Matmul, chip: Chip, wanted: Wanted) -> Iterator[Config]:
    """Each way to share the output among cores, with blocks of one tile."""
    for family in [wanted.family] if wanted.family else FAMILIES:
        if objection(matmul, family):
            continue
        for fused in [True] if family == "batched" else _fusions(matmul):
            if wanted.fuse_batch not in (None, fused):
                continue
            rows = matmul.tiles[0] * (matmul.batch if fused else 1)
            for cores, per_core in _SHARES[family](matmul, rows, chip, wanted):
                is_wanted = wanted.cores in (None, cores) and wanted.per_core in (None, per_core)
                if is_wanted and cores[0] <= chip.grid[0] and cores[1] <= chip.grid[1]:
                    yield Config(family, cores, per_core, fused, 1, _ONE, _ONE)


def blockings(matmul: Matmul, split: Config, chip: Chip, wanted: Wanted) -> Iterator[Config]:
    """The split with each K block and output block that L1 has room for."""
    blocks = [block for block in _blocks(matmul, split) if wanted.block in (None, block)]
    for k_block in _k_blocks(matmul, split):
        if wanted.k_block in (None, k_block):
            for block in blocks:
                config = Config(*split[:4], k_block, block, _ONE)
                if l1.fits(matmul, config, chip):
                    yield config


def subblocks(matmul: Matmul, config: Config, wanted: Wanted) -> tuple[Pair, ...]:
    """The largest first. The DRAM-sharded family picks its own."""
    if config.family == "dram_sharded":
        return (_ONE,)
    height, width = config.block
    if config.family == "batched":
        height = min(height, matmul.tiles[0])
    in_order = None if matmul.out_memory in INTERLEAVED else config.per_core[1]
    legal = subblocks_of(height, width, matmul.dst_tiles, in_order)
    return legal if wanted.subblock is None else tuple(each for each in legal if each == wanted.subblock)


@functools.cache
def subblocks_of(height: int, width: int, most: int, shard_width: int | None) -> tuple[Pair, ...]:
    """Tiles are packed into a shard in order, so there a subblock is one row or spans the shard."""
    pairs = itertools.product(divisors(height), divisors(width))
    legal = [(h, w) for h, w in pairs if h * w <= most and (h == 1 or shard_width in (None, w))]
    return tuple(sorted(legal, key=lambda pair: (-math.prod(pair), sum(pair))))


def _fusions(matmul: Matmul) -> list[bool]:
    """Whether the batch is folded into M. With no batch, both are the same."""
    can_fuse = matmul.w_batch == 1 and not (matmul.transpose_a and min(matmul.batch, matmul.tiles[0]) > 1)
    interleaved = all(each in INTERLEAVED for each in (matmul.a_memory, matmul.w_memory, matmul.out_memory))
    return ([True] if can_fuse else []) + ([False] if matmul.out_batch > 1 and interleaved else [])


def _blocks(matmul: Matmul, split: Config) -> list[Pair]:
    is_whole = split.family in ("batched", "dram_sharded") or matmul.batch < matmul.w_batch
    if is_whole or matmul.w_memory == "width":
        return [split.per_core]
    rows, columns = split.per_core
    widths = [columns] if matmul.w_memory == "dram_sharded" else divisors(columns)
    any_order = matmul.out_memory in INTERLEAVED
    return [(h, w) for h in divisors(rows) for w in widths if any_order or h == 1 or w == columns]


def _k_blocks(matmul: Matmul, split: Config) -> tuple[int, ...]:
    kt = matmul.tiles[1]
    if split.family == "batched" and matmul.a_memory == "height":
        return (kt,)
    if split.family == "dram_sharded":  # the cores are those that hold the input
        return divisors(kt // math.prod(split.cores))
    return divisors(kt)


def _sizes(tiles: int, cores: int, wanted: int | None) -> list[int]:
    """A core's share of one side: the least for each count of cores, and that rounded up for subblocks."""
    if wanted:
        return [wanted] if wanted <= tiles and parts(tiles, wanted) <= cores else []
    least = {parts(tiles, count) for count in range(1, cores + 1)}
    rounded = {
        larger
        for size, step in itertools.product(least, (2, 4))
        if (larger := step * parts(size, step)) <= tiles and parts(tiles, larger) == parts(tiles, size)
    }
    return sorted(least | rounded)


def _rectangles(count: int, grid: Pair) -> list[Pair]:
    """Those of exactly that many cores, the widest first."""
    return [(x, count // x) for x in reversed(divisors(count)) if x <= grid[0] and count // x <= grid[1]]


def _holders(count: int, grid: Pair, wanted: Pair | None) -> list[Pair]:
    """Grids for cores that are taken row by row: whole rows, and the widest that they fill exactly."""
    if wanted:
        return [wanted] if wanted == trimmed(count, wanted) and count <= math.prod(wanted) else []
    return list(dict.fromkeys([trimmed(count, grid), *_rectangles(count, grid)[:1]]))


def trimmed(count: int, grid: Pair) -> Pair:
    """The part of the grid that so many cores take, row by row."""
    return min(count, grid[0]), parts(count, grid[0])


_Shares = Iterator[tuple[Pair, Pair]]
"""Pairs of `cores` and `per_core`."""


def _2d(matmul: Matmul, rows: int, chip: Chip, wanted: Wanted, transposed: bool = False) -> _Shares:
    nt = matmul.tiles[2]
    most_down, most_across = chip.grid if transposed else chip.grid[::-1]
    heights = _sizes(rows, most_down, wanted.height)
    widths = _sizes(nt, most_across, wanted.width)
    if matmul.w_memory == "dram_sharded":  # a column of cores reads one bank
        widths = [parts(nt, chip.dram_banks)]
    for height, width in itertools.product(heights, widths):
        down, across = parts(rows, height), parts(nt, width)
        if not transposed or down * across > 1:
            yield (down, across) if transposed else (across, down), (height, width)


def _1d_in0(matmul: Matmul, rows: int, chip: Chip, wanted: Wanted) -> _Shares:
    nt = matmul.tiles[2]
    for width in _sizes(nt, math.prod(chip.grid), wanted.width):
        for cores in _holders(parts(nt, width), chip.grid, wanted.cores):
            yield cores, (rows, width)


def _1d_in1(matmul: Matmul, rows: int, chip: Chip, wanted: Wanted) -> _Shares:
    for height in _sizes(rows, math.prod(chip.grid), wanted.height):
        for cores in _holders(parts(rows, height), chip.grid, wanted.cores):
            yield cores, (height, matmul.tiles[2])


def _batched(matmul: Matmul, rows: int, chip: Chip, wanted: Wanted) -> _Shares:
    mt, _, nt = matmul.tiles
    if any(each not in INTERLEAVED for each in (matmul.a_memory, matmul.w_memory, matmul.out_memory)):
        # A core has one shard: some rows of a matrix, or whole matrices.
        within = divisors(mt)[:-1] if matmul.w_memory in INTERLEAVED else ()
        for height in (*within, *(mt * count for count in divisors(matmul.batch))):
            for cores in _holders(rows // height, chip.grid, wanted.cores):
                yield cores, (height, nt)
        return
    grids = [each for count in range(1, math.prod(chip.grid) + 1) for each in _rectangles(count, chip.grid)]
    for height in divisors(mt):
        # Cores take the shares in rounds, so the smallest grid for each number of rounds will do.
        by_rounds = {parts(rows // height, math.prod(grid)): grid for grid in reversed(grids)}
        for cores in [wanted.cores] if wanted.cores else by_rounds.values():
            yield cores, (height, nt)


def _dram_sharded(matmul: Matmul, rows: int, chip: Chip, wanted: Wanted) -> _Shares:
    _, kt, nt = matmul.tiles
    for count in divisors(kt):
        rectangles = _rectangles(count, chip.grid)
        for cores in [wanted.cores] if wanted.cores in rectangles else rectangles[:1]:
            width = wanted.width or parts(nt, count)
            if cores and parts(nt, width) <= math.prod(chip.grid):
                yield cores, (rows, width)


_SHARES: dict[str, Callable[[Matmul, int, Chip, Wanted], _Shares]] = {
    "2d": _2d,
    "2d_transposed": functools.partial(_2d, transposed=True),
    "1d_in0": _1d_in0,
    "1d_in1": _1d_in1,
    "batched": _batched,
    "dram_sharded": _dram_sharded,
}
