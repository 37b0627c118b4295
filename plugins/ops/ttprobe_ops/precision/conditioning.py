"""How much an op magnifies the errors of its inputs, by its golden function on the inputs themselves."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from ttprobe import tt
from ttprobe.plugin import Precision, Scale, measure_precision
from ttprobe.tt import tensors_in
from ttprobe_ops.golden import NoGolden, golden, values_of
from ttprobe_ops.precision.arguments import operands_of, read
from ttprobe_ops.precision.kinds import MATMULS

_MOST_ELEMENTS = 2**18
"""Of a larger op, only the first rows are looked at."""
_MOST_OF_ATTENTION = 2**22
"""One head's scores may be ten times those of the others."""
_MATMUL_ROWS = 32
_MOST_CONDITION = 1000.0
"""Where a result is all zero, any change of it is infinitely large."""
_SCORE_ERROR = 0.75 * 2.0**-7
"""Most of a step of bfloat16, since its partial sums are rounded too."""
NUDGE = 2.0**-12
"""Small enough for the answer to be linear, and large enough for a golden function in float32."""


@dataclass(frozen=True)
class Conditioning:
    condition: float = 1.0
    uneven: float = Precision.uneven
    size: float = 1.0
    """Of the result's values, as an absolute error is set against them."""
    has_constant: bool = False
    """Whether an operand's values are all alike, so that their rounding does not average out."""
    of_scores: Precision | None = None
    """Of attention: what it does to the result if each score is off by `_SCORE_ERROR` of itself."""

    def of(self, made: Precision) -> Precision:
        return replace(made, condition=self.condition, uneven=self.uneven)


def conditioning(op: tt.Op, scale: Scale) -> Conditioning:
    tensors = list(tensors_in([op.args, op.kwargs]))
    values = {id(tensor): read(tensor) for tensor in tensors}
    is_attention = "dot_product_attention" in op.name
    most = _MOST_OF_ATTENTION if is_attention else _MOST_ELEMENTS
    if op.name in MATMULS:  # its weights are needed whole
        first = id(operands_of(op)[0])
        if values[first].ndim > 1 and "conv" not in op.name and not op.kwargs.get("transpose_a"):
            values[first] = values[first][..., :_MATMUL_ROWS, :]
    elif sum(each.numel() for each in values.values()) > most:
        rows = max(32, _MOST_ELEMENTS // sum(each.shape[-1] for each in values.values() if each.ndim))
        values = {key: _first_rows(each, rows) for key, each in values.items()}
    values = {key: values_of(each) for key, each in values.items()}
    operands = [values[id(tensor)] for tensor in operands_of(op)]
    generator = torch.Generator().manual_seed(0)  # the probe's own random numbers stay as they are

    def signs(like: torch.Tensor) -> torch.Tensor:
        return 2.0 * torch.randint(2, like.shape, generator=generator, dtype=torch.float64) - 1

    def result(change: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        return golden(op.operation, op.args, op.kwargs, lambda tensor: change(values[id(tensor)]))[0]

    def response(changed: torch.Tensor) -> Precision:
        return measure_precision(changed.numpy(), exact.numpy(), scale)

    try:
        exact = result(lambda x: x)
        nudged = result(lambda x: x * (1 + NUDGE * signs(x)) if x.is_floating_point() else x)
    except NoGolden:
        return Conditioning()
    found = response(nudged)
    # Each operand's rounding is counted apart from this.
    condition = max(found.noise, found.most_gain) / NUDGE / math.sqrt(len(operands))
    size = NUDGE / (response(exact + NUDGE * signs(exact)).noise or NUDGE)
    uneven = max(Precision.uneven, found.uneven * min(condition, 1.0))
    of_scores = None
    if is_attention and len(operands) > 1:  # to scale a key is to scale its score with every query
        keys = operands[1]
        scaled = keys * (1 + _SCORE_ERROR * signs(keys[..., :1]))
        of_scores = response(result(lambda x: scaled if x is keys else x))
    return Conditioning(
        min(max(condition, 1.0), _MOST_CONDITION), uneven, size, any(map(is_constant, operands)), of_scores
    )


def _first_rows(values: torch.Tensor, rows: int) -> torch.Tensor:
    return values[(*[slice(1)] * (values.ndim - 2), slice(rows))] if values.ndim > 1 else values


def is_constant(values: torch.Tensor) -> bool:
    return bool(values.max() - values.min() < 2**-6 * values.abs().max())
