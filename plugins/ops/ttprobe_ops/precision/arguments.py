"""Reads what bears on an op's precision from its arguments."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import torch
import ttnn

from ttprobe import tt
from ttprobe.tt import tensors_in
from ttprobe_ops.corrections import INTEGERS
from ttprobe_ops.signatures import DESTINATIONS, as_ttnn_reads
from ttprobe_ops.tensors import chips_of, host_copy


def operands_of(op: tt.Op) -> list[Any]:
    """Its float tensors in the order of its signature, without those that it only writes."""
    leading, named, _ = as_ttnn_reads(op.operation, op.args, op.kwargs)
    given = [leading, [value for word, value in named.items() if not DESTINATIONS.fullmatch(word)]]
    return [tensor for tensor in tensors_in(given) if floats([tensor.dtype])]


def floats(dtypes: Iterable[Any]) -> tuple[str, ...]:
    """The names of the float ones among dtypes of ttnn or torch."""
    return tuple(
        str(getattr(dtype, "name", dtype)).removeprefix("torch.").lower()
        for dtype in dtypes
        if (dtype.name not in INTEGERS if isinstance(dtype, ttnn.DataType) else dtype.is_floating_point)
    )


def read(tensor: Any) -> torch.Tensor:
    """Its values on the first chip, not yet widened, since weights can be huge. It launches nothing."""
    own = chips_of(host_copy(tensor))[0]
    return ttnn.to_torch(own) if isinstance(own, ttnn.Tensor) else own


def compute_config(op: tt.Op) -> Any:
    return next((each for each in (*op.args, *op.kwargs.values()) if hasattr(each, "math_fidelity")), None)


def reduced_dims(op: tt.Op) -> list[int]:
    dim = op.args[1] if op.args[1:] else op.kwargs.get("dim")
    if dim is None:
        return list(range(len(operands_of(op)[0].shape)))
    return list(dim) if isinstance(dim, (list, tuple)) else [dim]


def activations(op: tt.Op) -> list[str]:
    """The names of those that are fused into it, as ops."""
    return [_name_of(each) for each in _activations(op) if each is not None]


def _name_of(activation: Any) -> str:
    kind = getattr(activation, "op_type", activation)
    name = f"ttnn.{str(getattr(kind, 'name', kind)).lower()}"
    return f"{name}_approx" if name == "ttnn.gelu" and any(getattr(activation, "params", ())) else name


def _activations(op: tt.Op) -> Iterator[Any]:
    for word, value in op.kwargs.items():
        if "activation" in word:
            yield from value if isinstance(value, (list, tuple)) else [value]
        elif word.endswith("config"):
            yield from (getattr(value, field, None) for field in ("fused_activation", "activation"))
