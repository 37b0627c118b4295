"""Writes host values into device tensors, launching nothing."""

from __future__ import annotations

import math
from typing import Any

import torch
import ttnn

from ttprobe._contract.poison import OUTPUT_POISON
from ttprobe._worker.placement import is_spread

_INTEGER_POISON = {"INT8": 0x5A, "UINT8": 0x5A, "UINT16": 0x5A5A, "INT32": 0x5A5A5A5A, "UINT32": 0x5A5A5A5A}


def upload(
    values: Any,
    device: ttnn.MeshDevice,
    *,
    dtype: ttnn.DataType = ttnn.bfloat16,
    layout: ttnn.Layout = ttnn.TILE_LAYOUT,
    memory: ttnn.MemoryConfig = ttnn.DRAM_MEMORY_CONFIG,
) -> ttnn.Tensor:
    """A torch tensor or numpy array on the device. It is converted on the host, so nothing is launched."""
    return ttnn.to_device(
        ttnn.from_torch(torch.as_tensor(values), dtype=dtype, layout=layout), device, memory
    )


def refill(tensor: ttnn.Tensor, values: Any) -> None:
    """Write new values into a device tensor. It keeps its address, as a `reset` must.

    On a mesh, values of the whole shape are split by its placement, and those of one part go to every chip.
    """
    values = torch.as_tensor(values)
    form = {"dtype": tensor.dtype, "layout": tensor.layout}
    if not is_spread(tensor):
        ttnn.copy_host_to_device_tensor(ttnn.from_torch(values, **form), tensor)
        return
    own = tensor.tensor_topology()
    placements, counts = own.placements(), own.distribution_shape()
    kept = ttnn.TensorTopology(counts, placements, own.mesh_coords())
    if values.numel() == math.prod(tensor.shape):
        placements = [ttnn.PlacementReplicate() for _ in counts]
    mapper = ttnn.create_mesh_mapper(tensor.device(), ttnn.MeshMapperConfig(placements, counts))
    ttnn.copy_host_to_device_tensor(ttnn.from_torch(values, mesh_mapper=mapper, **form), tensor)
    tensor.update_tensor_topology(kept)  # the copy has left it with the host tensor's placement


def poison(tensor: ttnn.Tensor) -> None:
    """Fill a device tensor with NaN (0x5A bytes for integers), to show what a call leaves unwritten."""
    shape = tuple(tensor.shape)
    if pattern := _INTEGER_POISON.get(tensor.dtype.name):
        refill(tensor, torch.full(shape, pattern, dtype=torch.int32))
    elif tensor.dtype == ttnn.bfloat16:  # a conversion would make it the usual NaN
        refill(tensor, torch.full(shape, OUTPUT_POISON >> 16, dtype=torch.int16).view(torch.bfloat16))
    else:
        refill(tensor, torch.full(shape, OUTPUT_POISON, dtype=torch.int32).view(torch.float32))
