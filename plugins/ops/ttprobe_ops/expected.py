"""What an op's outputs are compared with: its golden function, and the other answers that are as right."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import ttnn

from ttprobe import tt
from ttprobe.tt import tensors_in
from ttprobe_ops.corrections import INTEGERS, SHOW_PADDING, fits
from ttprobe_ops.golden import NoGolden, free_places, golden

_JUMPS = re.compile(
    r"\.(eq|ne|[gl][te]|isclose|div|divide|floor_div|remainder|fmod|threshold|hardshrink|logical_\w+?)_?$"
)
"""Ops whose value may jump, so that a number rounded to bfloat16 rightly puts it on the other side."""


@dataclass(frozen=True)
class Expected:
    values: torch.Tensor
    also_right: Callable[[torch.Tensor], torch.Tensor] | None = None
    shows_padding: bool = False

    def cropped(self, actual: torch.Tensor) -> torch.Tensor:
        """An output without the padding that it shows."""
        shape = self.values.shape
        if not (self.shows_padding and actual.ndim == len(shape) >= 2 and actual.shape[:-2] == shape[:-2]):
            return actual
        pairs = zip(shape[-2:], actual.shape[-2:], strict=True)
        is_padded = all(size <= shown <= -(-size // tt.TILE) * tt.TILE for size, shown in pairs)
        return actual[..., : shape[-2], : shape[-1]] if is_padded else actual

    def fitted(self, actual: torch.Tensor, dtype: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """Its values in the form of an output of that dtype, and where the output is as right as they are."""
        if (own := self.cropped(actual)).shape != actual.shape:
            values, is_right = actual.double().clone(), torch.ones_like(actual, dtype=torch.bool)
            inside = (..., *map(slice, own.shape[-2:]))
            values[inside], is_right[inside] = self.fitted(own, dtype)
            return values, is_right
        shape, name = list(self.values.shape), getattr(dtype, "name", "")
        if self.values.squeeze().shape != actual.squeeze().shape or not actual.numel():
            raise NoGolden(f"it gives shape {list(actual.shape)}, and its golden function {shape}")
        if name in INTEGERS and not fits(self.values, name):
            raise NoGolden(f"its golden function gives values that {name.lower()} does not hold")
        actual = actual.double() if actual.is_floating_point() else actual.long()
        values = self.values.to(actual.dtype).reshape(actual.shape)
        if self.also_right is None:
            return values, torch.zeros_like(actual, dtype=torch.bool)
        return values, self.also_right(actual.reshape(shape)).reshape(actual.shape)


def expected_of(op: tt.Op, values: Callable[[Any], torch.Tensor]) -> list[Expected]:
    """For each of one chip's outputs, given what each input holds. Raises `NoGolden` with the reason."""
    outputs = golden(op.operation, op.args, op.kwargs, values)
    if op.name == "ttnn.argmax":
        return [Expected(outputs[0], _is_largest(op, values(next(tensors_in([op.args, op.kwargs])))))]
    if _JUMPS.search(op.name):
        narrow = golden(op.operation, op.args, op.kwargs, lambda tensor: _as_stored(tensor, values(tensor)))[
            0
        ]
        jumped = ~torch.isclose(narrow.double(), outputs[0].double(), rtol=2**-6, atol=0)
        return [Expected(outputs[0], lambda actual: jumped & (actual == narrow))]
    return [Expected(each, _is_free(each), op.name in SHOW_PADDING) for each in outputs]


def _is_largest(op: tt.Op, values: torch.Tensor) -> Callable[[torch.Tensor], torch.Tensor]:
    dim = op.args[1] if op.args[1:] else op.kwargs.get("dim")
    rows = values.reshape(1, -1) if dim is None else values.movedim(dim, -1).reshape(-1, values.shape[dim])
    rows = rows.double()

    def is_largest(indices: torch.Tensor) -> torch.Tensor:
        chosen = indices.long().reshape(-1, 1)
        inside = chosen.clamp(0, rows.shape[1] - 1)
        return (chosen == inside) & (rows.gather(1, inside) == rows.amax(1, keepdim=True))

    return is_largest


def _is_free(expected: torch.Tensor) -> Callable[[torch.Tensor], torch.Tensor] | None:
    free = free_places(expected)
    return None if free is None else lambda _: free


def _as_stored(tensor: Any, values: torch.Tensor) -> torch.Tensor:
    if not values.is_floating_point():
        return values
    if isinstance(tensor, torch.Tensor):
        return values.to(tensor.dtype)
    return values.float() if tensor.dtype == ttnn.float32 else values.bfloat16()
