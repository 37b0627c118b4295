"""Tells calls of an op that differ in nothing but their tensors' values."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import torch
import ttnn

from ttprobe import tt
from ttprobe_ops.tensors import described


def call_key(op: tt.Op) -> Hashable:
    """Equal for calls that launch the same programs. It holds no tensor."""
    places = [*map(id, op.tensors)]
    return op.name, _key(op.args), _key(op.kwargs), tuple(map(places.index, places))


def _key(value: Any) -> Hashable:
    if isinstance(value, torch.Tensor):
        return str(described(value))
    if isinstance(value, ttnn.Tensor):
        return str((described(value), value.padded_shape, value.tile, value.memory_config()))
    if isinstance(value, Mapping):
        return tuple((name, _key(member)) for name, member in value.items())
    if isinstance(value, (list, tuple)):
        return tuple(map(_key, value))
    if isinstance(value, (ttnn.ProgramDescriptor, ttnn.MeshProgramDescriptor)):
        return _Itself(value)
    if " at 0x" not in (text := repr(value)):
        return text
    if hasattr(value, "math_fidelity"):
        return tuple(repr(getattr(value, name)) for name in dir(value) if not name.startswith("_"))
    return object()  # like no other; the value itself might hold a tensor


class _Itself:
    """A program, which does not show its content. It is kept, lest another get its address."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Itself) and other._value is self._value

    def __hash__(self) -> int:
        return id(self._value)
