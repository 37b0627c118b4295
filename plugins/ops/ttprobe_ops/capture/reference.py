"""What a replayed call should give, and its outputs in the form to compare with that."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import ttnn

from ttprobe import Skip, tt
from ttprobe.tt import tensors_in
from ttprobe_ops import expected, prepared
from ttprobe_ops.expected import Expected
from ttprobe_ops.golden import NoGolden, values_of
from ttprobe_ops.tensors import chips_of


def comparable(output: ttnn.Tensor, right: Expected) -> ttnn.Tensor:
    """The output, with the golden function's values where its own are as right. It keeps its dtype."""
    whole = values_of(output)
    actual = right.cropped(whole)
    try:
        values, also_right = right.fitted(actual, output.dtype)
    except NoGolden as reason:
        raise Skip(str(reason)) from None
    if not also_right.any() and whole.shape == right.values.shape:
        return output
    values = torch.where(also_right, values, actual.to(values.dtype)).reshape(right.values.shape)
    values = values.float() if values.is_floating_point() else values.int()
    return ttnn.from_torch(values, dtype=output.dtype, layout=output.layout)


def part(tensor: Any, chip: int) -> Any:
    """One that is not spread over a mesh is every chip's."""
    parts = chips_of(tensor)
    return parts[chip] if len(parts) > 1 else tensor


def expected_of(call: Callable[[], Any], chip: int) -> list[Expected]:
    """The call is made with each op's golden function in its place, so an edit changes the reference too."""
    made: dict[int, Expected] = {}

    def on_host(op: tt.Op) -> Any:
        found = expected.expected_of(prepared.restored(op), lambda tensor: values_of(part(tensor, chip)))
        made.update({id(each.values): each for each in found})
        outputs = [each.values for each in found]
        return outputs if len(outputs) > 1 else outputs[0]

    with tt.around_ops(on_host):
        outputs = list(tensors_in(call()))
    if not outputs or any(id(each) not in made for each in outputs):
        raise NoGolden("it returns something other than an op's output")
    if any(each.isnan().any() for each in outputs):
        raise NoGolden("its golden function gives NaN for these inputs")
    return [made[id(each)] for each in outputs]
