"""Remembers what each prepared weight of a convolution was made from, since its layout does not tell."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe_ops.tensors import host_copy, is_on_device

CONVOLUTIONS = ("ttnn.conv1d", "ttnn.conv2d", "ttnn.conv_transpose2d")
WEIGHTS = ("weight_tensor", "bias_tensor")
_PREPARERS = [f"prepare_{op}_{what}" for op in ("conv", "conv_transpose2d") for what in ("weights", "bias")]
_MOVES = {f"ttnn.{name}" for name in ("to_device", "from_device", "to_memory_config", "move", "reallocate")}

_originals: dict[Hashable, tuple[ttnn.Tensor, ttnn.Tensor | None]] = {}
"""With a prepared tensor that lies on the host, lest another get its `id`."""


def watching() -> contextlib.AbstractContextManager[None]:
    """Weights that this thread prepares within it can be restored."""
    _watch_preparers()
    return tt.around_ops(_watch)


def forget() -> None:
    _originals.clear()


def restored(op: tt.Op) -> tt.Op:
    """With the original of each prepared weight in its place. It is for reading, and runs as it was."""
    if op.name not in CONVOLUTIONS:
        return op
    known = {word: found for word in WEIGHTS if (found := _original(op.kwargs.get(word))) is not None}
    return replace(op, kwargs={**op.kwargs, **known})


def outputs_of(op: tt.Op, result: Any) -> list[Any]:
    """Without the weights that a convolution may return."""
    return list(tt.tensors_in(result))[: 1 if op.name in CONVOLUTIONS else None]


def _watch(op: tt.Op) -> Any:
    moved = _original(op.tensors[0]) if op.name in _MOVES and op.tensors else None
    result = op.run()
    if moved is not None:
        _remember(result, moved)
    elif op.name in CONVOLUTIONS and op.kwargs.get("return_weights_and_bias"):
        for word, made in zip(WEIGHTS, result[-1], strict=True):
            if _original(made) is None and _is_plain(given := op.kwargs.get(word)):
                _remember(made, given)
    elif op.name in ("ttnn.copy_host_to_device_tensor", "ttnn.copy"):
        for tensor in filter(is_on_device, op.tensors):
            _originals.pop(_identity(tensor), None)
    return result


@functools.cache
def _watch_preparers() -> None:
    """They are functions and no ops, so no handler sees them."""

    def watched(prepare: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            made = prepare(*args, **kwargs)
            if _is_plain(given := kwargs.get(WEIGHTS[0], kwargs.get(WEIGHTS[1]))):
                _remember(made, given)
            return made

        return call

    module = ttnn._ttnn.operations.conv
    for name in filter(functools.partial(hasattr, module), _PREPARERS):
        setattr(module, name, watched(getattr(module, name)))


def _is_plain(weight: Any) -> bool:
    return isinstance(weight, ttnn.Tensor) and weight.layout == ttnn.ROW_MAJOR_LAYOUT


def _remember(made: Any, original: ttnn.Tensor) -> None:
    if isinstance(made, ttnn.Tensor) and (identity := _identity(made)) is not None:
        _originals[identity] = host_copy(original), None if is_on_device(made) else made


def _original(tensor: Any) -> ttnn.Tensor | None:
    found = _originals.get(_identity(tensor)) if isinstance(tensor, ttnn.Tensor) else None
    return found[0] if found else None


def _identity(tensor: ttnn.Tensor) -> Hashable:
    """None in a ttnn that cannot tell a buffer from an earlier one at its address."""
    if not is_on_device(tensor):
        return id(tensor)
    return ("buffer", tensor.buffer_unique_id()) if hasattr(tensor, "buffer_unique_id") else None
