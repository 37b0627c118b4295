"""The device tensors that a probe holds, by their places in memory."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import ttnn

from ttprobe import tt

Place = tuple[str, int]
"""A kind of memory, and an address in it."""


def place_of(tensor: Any) -> Place | None:
    """None for whatever is not a tensor on a device."""
    if isinstance(tensor, ttnn.Tensor) and tensor.device() is not None and tensor.is_allocated():
        with contextlib.suppress(RuntimeError):  # one that is allocated core by core has no one address
            return tensor.memory_config().buffer_type.name, tensor.buffer_address()
    return None


def device_tensors(roots: Mapping[str, Any]) -> dict[Place, tuple[str, ttnn.Tensor]]:
    """Each once, by its shortest name. ttnn can list its buffers, but not the tensors that own them."""
    found: dict[Place, tuple[str, ttnn.Tensor]] = {}
    for name, tensor in tt.held_tensors(roots):
        if place := place_of(tensor):
            found.setdefault(place, (name, tensor))
    return found
