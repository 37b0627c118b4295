"""Thin helpers over ttnn, for probes and for models that use a probe's kernel. See docs/helpers.md."""

from ttprobe._contract.chips import TILE
from ttprobe._ttnn.in_worker.memory import Memory, allocations
from ttprobe._ttnn.in_worker.ops import Op, around_ops
from ttprobe._ttnn.in_worker.own_device import OwnDevice
from ttprobe._ttnn.in_worker.session import TtnnSession
from ttprobe._ttnn.in_worker.traced_session import TracedSession
from ttprobe._ttnn.in_worker.writing import poison, refill, upload
from ttprobe._worker.holdings import held_tensors
from ttprobe._worker.outputs import tensors_in
from ttprobe.tt._kernel_api import has_compute_api
from ttprobe.tt._program import Program
from ttprobe.tt._tensors import (
    best_fidelity,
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
    "OwnDevice",
    "Program",
    "TracedSession",
    "TtnnSession",
    "allocations",
    "around_ops",
    "best_fidelity",
    "block_sharded",
    "compute_config",
    "cores",
    "dram_sharded",
    "free_l1_bytes",
    "has_compute_api",
    "held_tensors",
    "largest_divisor",
    "poison",
    "refill",
    "tensors_in",
    "tile_bytes",
    "upload",
    "width_sharded",
]
