"""Makes a call from its Python source, so that what is measured is what is printed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ttnn

from ttprobe_matmul.space.source import Call


def evaluate(expression: str, device: ttnn.MeshDevice | None = None) -> Any:
    """For the expressions of `space.source`, which hold only numbers and its own names."""
    return eval(expression, {"ttnn": ttnn, "device": device})


def bind(call: Call, device: ttnn.MeshDevice, tensors: dict[str, ttnn.Tensor]) -> Callable[[], ttnn.Tensor]:
    op, then = evaluate(call.op), call.then and evaluate(call.then)
    options = {name: evaluate(text, device) for name, text in call.options.items()}
    if "bias" in tensors:
        options[call.bias_keyword] = tensors["bias"]

    def run() -> ttnn.Tensor:
        out = op(tensors["a"], tensors["w"], **options)
        return ttnn.unary_chain(out, [then]) if then else out

    return run
