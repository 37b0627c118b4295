"""Whether an op leaves each chip of a mesh with a partial sum."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe_ops.precision import kinds
from ttprobe_ops.precision.arguments import operands_of, reduced_dims


def splits_sums(op: tt.Op) -> bool:
    """Either operand of a matmul may show it, since an earlier op may have left the other a wrong label."""
    if op.name == "ttnn.sum":
        return _is_split(operands_of(op)[0], reduced_dims(op))
    if op.name not in kinds.MATMULS or op.name == "ttnn.conv2d":
        return False
    first, second, *_ = operands_of(op)
    inner = -2 if op.kwargs.get("transpose_a") else -1, -1 if op.kwargs.get("transpose_b") else -2
    return _is_split(first, inner[:1]) or _is_split(second, inner[1:])


def _is_split(tensor: Any, dims: Iterable[int]) -> bool:
    if not isinstance(tensor, ttnn.Tensor):
        return False
    topology, rank = tensor.tensor_topology(), len(tensor.shape)
    axes = zip(topology.placements(), topology.distribution_shape(), strict=False)
    split = {placement.dim % rank for placement, count in axes if count > 1 and hasattr(placement, "dim")}
    return any(dim % rank in split for dim in dims)
