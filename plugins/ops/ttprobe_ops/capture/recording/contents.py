"""What is known of the values in a tensor: read from a device that computes, and remembered on the mock."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass, replace
from typing import Any

import torch
import ttnn

from ttprobe import tt
from ttprobe_ops.capture.recording.tensors import (
    is_integer,
    place_of,
    ttnn_tensors,
    whole_shape,
    whole_values,
)
from ttprobe_ops.tensors import is_on_device

VIEWS = frozenset({"reshape", "view", "squeeze", "unsqueeze", "unsqueeze_to_4D", "reshape_on_device"})
KEEP_ORDER = VIEWS | {
    *("to_device", "to_memory_config", "to_layout", "typecast", "clone", "move", "reallocate", "reshard"),
    *("interleaved_to_sharded", "sharded_to_interleaved", "tilize", "untilize"),
}
"""Ops whose output has the first input's values, in the same order."""
KEEP_RANGE = KEEP_ORDER | {
    *("permute", "transpose", "slice", "__getitem__", "narrow", "split", "chunk", "repeat", "expand"),
    *("repeat_interleave", "roll", "untilize_with_unpadding"),
}
_CREATIONS = frozenset({"zeros", "ones", "full", "arange", "zeros_like", "ones_like", "full_like"})
_MOST_HELD = 1 << 20
"""Elements of an ordinary upload that are remembered, in case an op takes them as a mask."""
_SAMPLE = 1 << 14
_MOST_MASK_LEVELS = 3


@dataclass(frozen=True)
class Contents:
    low: float
    high: float
    mean: float
    deviation: float
    is_discrete: bool
    """Indices or a mask: integers, a few levels, or values that are not finite."""
    values: torch.Tensor | None

    @classmethod
    def of(cls, values: torch.Tensor, tensor: ttnn.Tensor, *, hold: bool) -> Contents | None:
        """`values` are those of `tensor`, perhaps before their conversion to its dtype."""
        kind = torch.bfloat16 if tensor.dtype == ttnn.bfloat16 else torch.float32
        values = values.detach().to(torch.int32 if is_integer(tensor) else kind).reshape(whole_shape(tensor))
        if not values.numel():
            return None
        flat = values.flatten()
        # An odd step does not stay in one column.
        sample = flat[:: len(flat) // _SAMPLE | 1].double()
        low, high = map(float, flat.aminmax())
        few_levels = len(sample.unique()) <= _MOST_MASK_LEVELS
        discrete = is_integer(tensor) or few_levels or not math.isfinite(high - low)
        held = values.clone() if hold or discrete or len(flat) <= _MOST_HELD else None
        return cls(low, high, float(sample.mean()), float(sample.std(unbiased=False)), discrete, held)


class Reader:
    """For a device that computes."""

    def contents(self, tensor: ttnn.Tensor) -> Contents | None:
        return Contents.of(whole_values(tensor), tensor, hold=True)

    def after(self, op: tt.Op, given: Contents | None, result: Any) -> None:
        pass


class Memory(Reader):
    """For the mock, whose tensors all read as zeros. It follows uploads through the ops that move them."""

    def __init__(self, keep_all: bool) -> None:
        self._keep_all = keep_all
        self._held: dict[Any, tuple[Any, Contents]] = {}

    def contents(self, tensor: ttnn.Tensor) -> Contents | None:
        if not is_on_device(tensor):
            return Contents.of(whole_values(tensor), tensor, hold=self._keep_all)
        owner, contents = self._held.get(place_of(tensor), (None, None))
        return _reshaped(contents, tensor) if owner == _owner(tensor) else None

    def remember(self, tensor: ttnn.Tensor, contents: Contents | None) -> None:
        if is_on_device(tensor):
            if contents is None:
                self._held.pop(place_of(tensor), None)
            else:
                self._held[place_of(tensor)] = _owner(tensor), contents

    def after(self, op: tt.Op, given: Contents | None, result: Any) -> None:
        """`given` is what its first tensor held, if the op is one that keeps a range."""
        name, outputs = op.name.rpartition(".")[2], ttnn_tensors(result)
        if name in ("copy_host_to_device_tensor", "copy"):
            source, target = op.tensors[:2]
            if "device_tensor" in op.kwargs and op.kwargs["device_tensor"] is source:
                source, target = target, source
            self.remember(target, self.contents(source))
        elif name == "deallocate":
            return
        elif not outputs and name not in ("to_torch", "dump_tensor"):  # it has written to an input
            for tensor in op.tensors:
                if not is_integer(tensor):
                    self.remember(tensor, None)
        for output in filter(is_on_device, outputs):
            self.remember(output, None)
            with contextlib.suppress(Exception):  # values that cannot be followed stay unknown
                self.remember(output, self._follow(name, op, given, output))

    def _follow(self, name: str, op: tt.Op, given: Contents | None, output: ttnn.Tensor) -> Contents | None:
        if name in ("from_torch", "as_tensor") and not op.kwargs.get("col_tilize"):
            if op.kwargs.get("cache_file_name") or op.kwargs.get("preprocess"):
                return None  # the tensor that was passed may not be the one that is loaded
            values = torch.as_tensor(op.args[0] if op.args else op.kwargs["tensor"])
            return Contents.of(values, output, hold=self._keep_all)
        if name == "load_tensor":
            return self.contents(ttnn.load_tensor(op.args[0] if op.args else op.kwargs["file_name"]))
        if name in _CREATIONS:
            arguments = [torch.empty(whole_shape(output)) if each is op.args[0] else each for each in op.args]
            values = op.operation.golden_function(*(arguments if op.tensors else op.args), **op.kwargs)
            return Contents.of(values, output, hold=self._keep_all)
        if given is None or (is_integer(output) and not is_integer(op.tensors[0])):
            return None
        if name in KEEP_ORDER:
            moved = _reshaped(given, output)
            return moved if moved and moved.values is None else Contents.of(given.values, output, hold=True)
        if given.values is not None:
            with contextlib.suppress(Exception):
                rest = op.args[1:]
                golden = torch.Tensor.__getitem__ if name == "__getitem__" else op.operation.golden_function
                values = golden(given.values, *rest, **op.kwargs)
                if tuple(values.shape) == whole_shape(output):
                    return Contents.of(values, output, hold=True)
        return replace(given, values=None)


def _owner(tensor: ttnn.Tensor) -> Any:
    """Tells a buffer from an earlier one at its address, which was freed unseen."""
    return tensor.buffer_unique_id() if hasattr(tensor, "buffer_unique_id") else math.prod(tensor.shape)


def _reshaped(contents: Contents | None, tensor: ttnn.Tensor) -> Contents | None:
    if contents is None or contents.values is None:
        return contents
    fits = contents.values.numel() == math.prod(whole_shape(tensor))
    return replace(contents, values=contents.values.reshape(whole_shape(tensor)) if fits else None)
