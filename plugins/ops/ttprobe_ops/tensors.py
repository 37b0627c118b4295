"""The tensors among an op's arguments and results."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch
import ttnn


def with_tensors(value: Any, replace: Callable[[Any], Any]) -> Any:
    """A copy of some arguments, with `replace(tensor)` for each tensor."""
    if isinstance(value, (ttnn.Tensor, torch.Tensor)):
        return replace(value)
    if isinstance(value, Mapping):
        return {name: with_tensors(member, replace) for name, member in value.items()}
    if isinstance(value, (list, tuple)):
        members = [with_tensors(member, replace) for member in value]
        return members if isinstance(value, list) else tuple(members)
    return value


def is_on_device(tensor: Any) -> bool:
    return (
        isinstance(tensor, ttnn.Tensor)
        and tensor.storage_type() == ttnn.StorageType.DEVICE
        and tensor.is_allocated()
    )


def host_copy(tensor: Any) -> Any:
    """It launches nothing."""
    return tensor.cpu() if is_on_device(tensor) else tensor


def chips_of(host_tensor: Any) -> list[Any]:
    """What each chip holds."""
    return (
        list(ttnn.get_device_tensors(host_tensor)) if isinstance(host_tensor, ttnn.Tensor) else [host_tensor]
    )


def described(tensor: Any) -> dict[str, Any]:
    """An entry of a row's `inputs` or `outputs`. On a mesh, the shape is one chip's."""
    dtype = tensor.dtype.name.lower() if isinstance(tensor, ttnn.Tensor) else str(tensor.dtype)
    return {
        "shape": list(tensor.shape),
        "dtype": dtype.removeprefix("torch."),
        "placement": _placement(tensor),
    }


def _placement(tensor: Any) -> str:
    if not (isinstance(tensor, ttnn.Tensor) and tensor.storage_type() == ttnn.StorageType.DEVICE):
        return "host"
    config = tensor.memory_config()
    words = [config.buffer_type.name]
    words += [config.memory_layout.name.lower().replace("_", "-")] if config.is_sharded() else []
    words += ["row-major"] if tensor.layout == ttnn.ROW_MAJOR_LAYOUT else []
    return " ".join(words)
