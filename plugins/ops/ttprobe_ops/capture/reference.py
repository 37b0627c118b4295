"""What a replayed call should give, and its outputs in the form to compare with that."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import ttnn

from ttprobe import Skip, tt
from ttprobe_ops.corrections import INTEGERS, fits
from ttprobe_ops.golden import NoGolden, free_places, golden, values_of
from ttprobe_ops.tensors import chips_of, tensors_in

_STEPS = re.compile(r"\.(eq|ne|[gl][te]|isclose|floor_div|remainder|fmod|threshold|hardshrink)_?$")
"""Ops whose value jumps, so that a scalar rounded to bfloat16 may rightly put it on the other side."""

_AlsoRight = Callable[[torch.Tensor], torch.Tensor]
"""Given an output, where it is right though it may differ from the golden function."""


@dataclass(frozen=True)
class Expected:
    values: torch.Tensor
    also_right: _AlsoRight | None = None

    def comparable(self, output: ttnn.Tensor) -> Any:
        shape, dtype = list(self.values.shape), output.dtype.name
        if [size for size in output.shape if size != 1] != [size for size in shape if size != 1]:
            raise Skip(f"it gives the shape {list(output.shape)}, and its golden function {shape}")
        if dtype in INTEGERS and not fits(self.values, dtype):
            raise Skip(f"its golden function gives values that {dtype.lower()} does not hold")
        if self.also_right is None and list(output.shape) == shape:
            return output
        values = ttnn.to_torch(output).reshape(shape)
        values = values if values.is_floating_point() else values_of(output).reshape(shape).long()
        if self.also_right is None:
            return values
        return torch.where(self.also_right(values), self.values.to(values.dtype), values)


def part(tensor: Any, chip: int) -> Any:
    """One that is not spread over a mesh is every chip's."""
    parts = chips_of(tensor)
    return parts[chip] if len(parts) > 1 else tensor


def expected_of(call: Callable[[], Any], chip: int) -> list[Expected]:
    """The call is made with each op's golden function in its place, so an edit changes the reference too."""
    made: dict[int, Expected] = {}

    def on_host(op: tt.Op) -> Any:
        outputs = golden(op.operation, op.args, op.kwargs, lambda tensor: values_of(part(tensor, chip)))
        made.update({id(each): Expected(each, _also_right(op, each, chip)) for each in outputs})
        return outputs if len(outputs) > 1 else outputs[0]

    with tt.around_ops(on_host):
        outputs = list(tensors_in(call()))
    if not outputs or any(id(each) not in made for each in outputs):
        raise NoGolden("it returns something other than an op's output")
    if any(each.isnan().any() for each in outputs):
        raise NoGolden("its golden function gives NaN for these inputs")
    return [made[id(each)] for each in outputs]


def _also_right(op: tt.Op, expected: torch.Tensor, chip: int) -> _AlsoRight | None:
    if op.name == "ttnn.argmax":
        values = values_of(part(next(tensors_in([op.args, op.kwargs])), chip)).double()
        dim = op.args[1] if op.args[1:] else op.kwargs.get("dim")
        rows = (values.flatten() if dim is None else values.movedim(dim, -1)).reshape(expected.numel(), -1)
        is_largest = torch.nn.functional.pad(rows == rows.amax(1, keepdim=True), (0, 1))
        return lambda chosen: is_largest.gather(1, chosen.reshape(-1, 1).clamp(0, rows.shape[1])).view_as(
            chosen
        )
    if _STEPS.search(op.name):
        narrow = golden(op.operation, op.args, op.kwargs, lambda tensor: _as_stored(part(tensor, chip)))[0]
        return lambda values: values == narrow
    free = free_places(expected)
    return None if free is None else lambda _: free


def _as_stored(tensor: Any) -> torch.Tensor:
    values = values_of(tensor)
    if not (isinstance(tensor, ttnn.Tensor) and values.is_floating_point()):
        return values
    return values.float() if tensor.dtype == ttnn.float32 else values.bfloat16()
