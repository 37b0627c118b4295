"""Thin helpers over ttnn, for probes and for models that use a probe's kernel. See docs/helpers.md."""

from ttprobe._ttnn.in_worker.memory import Memory
from ttprobe._ttnn.in_worker.ops import Op, around_ops
from ttprobe._ttnn.in_worker.session import TtnnSession
from ttprobe._ttnn.in_worker.writing import poison, refill, upload
from ttprobe.tt._kernel_api import has_compute_api
from ttprobe.tt._program import Program
from ttprobe.tt._tensors import (
    TILE,
    block_sharded,
    compute_config,
    cores,
    dram_sharded,
    free_l1_bytes,
    largest_divisor,
    tile_bytes,
    width_sharded,
)

__all__ = [
    "TILE",
    "Memory",
    "Op",
    "Program",
    "TtnnSession",
    "around_ops",
    "block_sharded",
    "compute_config",
    "cores",
    "dram_sharded",
    "free_l1_bytes",
    "has_compute_api",
    "largest_divisor",
    "poison",
    "refill",
    "tile_bytes",
    "upload",
    "width_sharded",
]
