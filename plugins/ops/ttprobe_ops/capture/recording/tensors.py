"""Facts about a ttnn tensor, which may lie on a mesh."""

from __future__ import annotations

import math
from typing import Any

import torch
import ttnn

from ttprobe.tt import tensors_in


def ttnn_tensors(value: Any) -> list[ttnn.Tensor]:
    return [each for each in tensors_in(value) if isinstance(each, ttnn.Tensor)]


def is_integer(tensor: ttnn.Tensor) -> bool:
    return "INT" in tensor.dtype.name


def place_of(tensor: ttnn.Tensor) -> tuple[int, Any, int]:
    """Of a device tensor. A view has the place of its original."""
    return tensor.device().id(), tensor.memory_config().buffer_type, tensor.buffer_address()


def splits(tensor: ttnn.Tensor) -> list[tuple[int, int | None]]:
    """For each axis of its placement, the number of chips and the dimension that it splits, if any."""
    if len(ttnn.get_device_tensors(tensor)) == 1:
        return []
    topology = tensor.tensor_topology()
    dims = [getattr(placement, "dim", None) for placement in topology.placements()]
    return list(zip(topology.distribution_shape(), dims, strict=True))


def whole_shape(tensor: ttnn.Tensor) -> tuple[int, ...]:
    """ttnn's own `shape` is that of one chip's part."""
    shape = list(tensor.shape)
    for chips, dim in splits(tensor):
        if dim is not None:
            shape[dim] *= chips
    return tuple(shape)


def whole_values(tensor: ttnn.Tensor) -> torch.Tensor:
    def join(parts: list[ttnn.Tensor], axes: list[tuple[int, int | None]]) -> torch.Tensor:
        if not axes:
            return ttnn.to_torch(parts[0])
        dim, step = axes[0][1], math.prod(chips for chips, _ in axes[1:])
        if dim is None:
            return join(parts[:step], axes[1:])
        return torch.cat([join(parts[at : at + step], axes[1:]) for at in range(0, len(parts), step)], dim)

    return join(ttnn.get_device_tensors(tensor), splits(tensor))
