"""Tells a model's ops from those that only carry its tensors to and from the device."""

from __future__ import annotations

import ttnn

from ttprobe import tt
from ttprobe_ops.tensors import is_on_device

UPLOADS = (
    "from_torch",
    "as_tensor",
    "to_device",
    "load_tensor",
    "from_buffer",
    "zeros",
    "ones",
    "full",
    "arange",
)
READ_BACKS = ("to_torch", "from_device", "dump_tensor", "copy_device_to_host_tensor")
_ALLOCATIONS = ("deallocate", "empty", "empty_like", "allocate_tensor_on_device", "allocate_tensor_on_host")
TRANSFERS = {
    *UPLOADS,
    *READ_BACKS,
    *_ALLOCATIONS,
    "copy_host_to_device_tensor",
    "copy_host_to_device_tensor_partial",
}


def device_of(op: tt.Op) -> ttnn.MeshDevice | None:
    given = [each for each in (*op.args, *op.kwargs.values()) if isinstance(each, ttnn.MeshDevice)]
    return next(iter(given + [each.device() for each in op.tensors if is_on_device(each)]), None)


def is_device_op(op: tt.Op) -> bool:
    return op.name.rpartition(".")[2] not in TRANSFERS and device_of(op) is not None
