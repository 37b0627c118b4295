"""Writes the torch code that makes the values of an op's input."""

from __future__ import annotations

import decimal
import math
import re
from dataclasses import dataclass
from typing import Any

import torch
import ttnn

from ttprobe_ops.capture.recording.contents import Contents
from ttprobe_ops.capture.recording.tensors import is_integer, ttnn_tensors, whole_shape
from ttprobe_ops.spelling import spell

_MOST_INLINE = 16
_INDEX = re.compile(r"ind(ex|ices)|idx|ids$|(^|_)pos|page_table|target|mapping|seqlens|^k$")
_MASK = re.compile(r"mask|predicate|condition|sparsity")
_POSITIVE, _UNIT, _SMALL = (0.25, 4.0), (-0.9, 0.9), (-3.0, 3.0)
_DOMAINS: dict[tuple[str, int], tuple[float, float]] = {
    **{
        (op, 0): _POSITIVE
        for op in ("log", "log2", "log10", "log1p", "sqrt", "rsqrt", "reciprocal", "rdiv", "pow", "lgamma")
    },
    **{
        (op, 1): _POSITIVE
        for op in ("div", "divide", "div_no_nan", "floor_div", "remainder", "fmod", "xlogy", "quantize")
    },
    **{(op, 0): _UNIT for op in ("asin", "acos", "atanh", "erfinv", "tan")},
    **{(op, 0): (1.25, 5.0) for op in ("acosh", "digamma", "polygamma")},
    **{(op, 0): (0.1, 0.9) for op in ("logit", "bernoulli")},
    **{(op, 0): (0.9, 1.1) for op in ("prod", "cumprod")},
    ("multigammaln", 0): (2.0, 6.0),
    ("addcdiv", 2): _POSITIVE,
    ("pow", 1): _SMALL,
    ("grid_sample", 1): _UNIT,
}
"""(op, which of its tensors) -> where it is defined and finite."""


@dataclass(frozen=True)
class Values:
    code: str
    comment: str = ""
    to_save: torch.Tensor | None = None
    """Values that go into a file. The code is then empty."""
    is_guess: bool = False
    is_meaningful: bool = True
    """False for indices that mean nothing, so that no output can be called wrong."""


@dataclass(frozen=True)
class Input:
    """A tensor in its place among an op's arguments."""

    op: str
    position: int
    """Among the op's tensors."""
    name: str
    arguments: dict[str, Any]

    @property
    def tensor(self) -> ttnn.Tensor:
        return self.tensors[self.position]

    @property
    def tensors(self) -> list[ttnn.Tensor]:
        return ttnn_tensors(list(self.arguments.values()))

    @property
    def is_index(self) -> bool:
        return bool(_INDEX.search(self.name)) or (self.op, self.position) == ("embedding", 0)

    @property
    def is_mask(self) -> bool:
        return bool(_MASK.search(self.name)) or (self.op, self.position) == ("where", 0)


def values_of(given: Input, contents: Contents | None, keep_all: bool) -> Values:
    if contents is None:
        return _guess(given, "Its values were not captured")
    shape, special = whole_shape(given.tensor), given.is_index or given.is_mask or is_integer(given.tensor)
    if not (keep_all or special):
        if contents.low == contents.high == 0:
            return _guess(given, "It was all zero, which would test nothing")
        if contents.values is not None and contents.values.isnan().all():
            return _guess(given, "It was all NaN, which would test nothing")
    kind = ", dtype=torch.int32" if is_integer(given.tensor) else ""
    number = int if kind else float
    if contents.low == contents.high:
        return Values(f"torch.full({shape}, {spell(number(contents.low))}{kind})")
    if contents.values is not None and (keep_all or special or contents.is_discrete):
        if contents.values.numel() <= _MOST_INLINE:
            return Values(f"torch.tensor({spell(contents.values.tolist())}{kind})")
        return Values("", to_save=contents.values)
    if given.is_mask or not math.isfinite(contents.high - contents.low):
        return _guess(given, "Its values were not captured")
    if kind or given.is_index:
        code = _integers(int(contents.low), int(contents.high) + 1, shape)
        return Values(code, "Only its range is known.", is_guess=True, is_meaningful=not given.is_index)
    return Values(_in_range(contents, shape), "Only its range is known.", is_guess=True)


def _in_range(contents: Contents, shape: tuple[int, ...]) -> str:
    width = contents.high - contents.low
    digits = 3 + max(0, math.ceil(math.log10(max(abs(contents.low), abs(contents.high)) / width)))
    low, high = (
        _rounded(contents.low, digits, decimal.ROUND_CEILING),
        _rounded(contents.high, digits, decimal.ROUND_FLOOR),
    )
    if contents.deviation > 0.9 * width / math.sqrt(12):  # spread as widely as a uniform distribution
        return _uniform(low, high, shape)
    mean, deviation = _rounded(contents.mean, digits - 1), _rounded(contents.deviation, 2)
    return f"torch.normal({spell(mean)}, {spell(deviation)}, {shape}).clamp({spell(low)}, {spell(high)})"


def _rounded(number: float, digits: int, rounding: str = decimal.ROUND_HALF_EVEN) -> float:
    return float(decimal.Context(digits, rounding).create_decimal(number))


def _uniform(low: float, high: float, shape: tuple[int, ...]) -> str:
    return f"torch.empty({shape}).uniform_({spell(low)}, {spell(high)})"


def _integers(low: int, end: int, shape: tuple[int, ...]) -> str:
    return f"torch.randint({low}, {end}, {shape}, dtype=torch.int32)"


def _guess(given: Input, why: str) -> Values:
    """Values that the op is defined for."""
    shape, integer = whole_shape(given.tensor), is_integer(given.tensor)
    comment, meaningful = f"{why}: this is a guess.", True
    if given.is_index and (bound := _index_bound(given)):
        code = _integers(0, bound, shape)
        if "scatter" in given.op:  # which of two values for one place is kept is not defined
            dim = given.arguments["dim"] % len(shape)
            wide = (*shape[:dim], max(bound, shape[dim]), *shape[dim + 1 :])
            code = f"(torch.rand({wide}).argsort({dim}).narrow({dim}, 0, {shape[dim]}) % {bound}).int()"
    elif given.is_index and integer:
        code, meaningful = f"torch.zeros({shape}, dtype=torch.int32)", False
    elif given.is_mask and ("softmax" in given.op or "attention" in given.op or "sdpa" in given.op):
        code = f"torch.zeros({shape})"
    elif given.is_mask:
        code = _integers(0, 2, shape) if integer else f"torch.rand({shape}).round()"
    elif integer:
        code = _integers(1, 8, shape)
    elif domain := _domain(given):
        code = _uniform(*domain, shape)
    else:
        code = f"torch.randn({shape})"
    return Values(code, comment, is_guess=True, is_meaningful=meaningful)


def _domain(given: Input) -> tuple[float, float] | None:
    if re.search(r"(^|_)(var|rstd|stats)|avg_sq", given.name):
        return _POSITIVE
    return _DOMAINS.get((given.op.removesuffix("_"), given.position))


def _index_bound(given: Input) -> int | None:
    if given.op == "embedding":
        rows = int(given.tensors[1].shape[-2])
        return rows if is_integer(given.tensor) else min(rows, 256)  # as far as bfloat16 counts
    if given.op in ("gather", "scatter", "scatter_add") and "dim" in given.arguments:
        return int(given.tensors[0].shape[given.arguments["dim"]])
    return None
