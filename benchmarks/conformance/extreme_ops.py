"""Huge, tiny and negative values, and integers at their bounds."""

from functools import partial

import torch
import ttnn
from reduction_ops import along
from table import In, family

extreme = family("extreme")


def decades(low, high, signed=True):
    def draw(shape):
        signs = 2 * torch.randint(2, shape) - 1 if signed else 1
        return signs * 10 ** (low + (high - low) * torch.rand(shape, dtype=torch.float64))

    return draw


def bounds(low, high):
    """Each bound, and its neighbours."""
    values = torch.tensor([low, low + 1, low + 2, 0, 1, high - 2, high - 1, high])
    return lambda shape: values[torch.randint(len(values), shape)]


MOVES = {
    "transpose": (lambda x: ttnn.transpose(x, -2, -1), lambda x: x.mT),
    "untilize": (partial(ttnn.to_layout, layout=ttnn.ROW_MAJOR_LAYOUT), lambda x: x),
    "slice": (lambda x: x[3:20, 5:45], lambda x: x[3:20, 5:45]),
}
WHOLE_RANGE = {
    "bfloat16": decades(-37, 38),
    "float32": decades(-37, 38),
    "int32": bounds(-(2**31), 2**31 - 1),
    "uint32": bounds(0, 2**32 - 1),
    "uint16": bounds(0, 2**16 - 1),
}
for dtype, values in WHOLE_RANGE.items():
    for name, (call, expected) in MOVES.items():
        extreme(f"{name}_extreme_{dtype}", call, expected, In(dtype=dtype, values=values))

for dtype in ("bfloat16", "float32"):
    ANY, HALF, POSITIVE = (
        In(dtype=dtype, values=each) for each in (decades(-37, 37), decades(-18, 18), decades(-37, 37, False))
    )
    for name, inputs in {
        "add": [ANY, ANY],
        "multiply": [HALF, HALF],
        "divide": [HALF, HALF],
        "maximum": [ANY, ANY],
        "relu": [ANY],
        "tanh": [ANY],
        "sqrt": [POSITIVE],
        "log": [POSITIVE],
        "exp": [In(dtype=dtype, values=decades(-3, 1.9))],
    }.items():
        extreme(f"{name}_extreme_{dtype}", getattr(ttnn, name), getattr(torch, name), *inputs)

for size, values in (("huge", decades(15, 16)), ("tiny", decades(-16, -15))):
    extreme(f"matmul_{size}", ttnn.matmul, torch.matmul, *[In((64, 64), values=values)] * 2)
    extreme(f"sum_{size}", along(ttnn.sum, -1), along(torch.sum, -1), In((1, 1, 64, 64), values=values))

SIGNED, HALVES = (In(dtype="int32", values=bounds(-(2**bits), 2**bits - 1)) for bits in (31, 30))
extreme("add_bounds", ttnn.add, torch.add, HALVES, HALVES)
for name in ("lt", "maximum", "bitwise_and"):
    extreme(f"{name}_bounds", getattr(ttnn, name), getattr(torch, name), SIGNED, SIGNED)
