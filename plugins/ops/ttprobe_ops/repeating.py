"""Times an op by repeating it where it stands, and leaves its tensors as they were."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe.plugin import Call
from ttprobe_ops.judging import Reading
from ttprobe_ops.prepared import CONVOLUTIONS, WEIGHTS
from ttprobe_ops.signatures import DESTINATIONS
from ttprobe_ops.tensors import is_on_device

_LEAVE_THEIR_INPUTS = ("ttnn.linear", "ttnn.matmul", "ttnn.embedding", *CONVOLUTIONS)
"""Their weights are large, and reading them twice more would take long."""


def keeping_inputs(op: tt.Op) -> tt.Op:
    """With the options off that free an input. It is the op itself if it has none."""
    changes: dict[str, Any] = {word: False for word in op.kwargs if word.startswith("deallocate")}
    if getattr(config := op.kwargs.get("conv_config"), "deallocate_activation", False):
        changes["conv_config"] = copy_of(config)
        changes["conv_config"].deallocate_activation = False
    return with_arguments(op, changes) if changes else op


def with_arguments(op: tt.Op, changes: dict[str, Any]) -> tt.Op:
    """It runs past the handlers that are nearer to the op, so it must be called from a handler."""
    kwargs = {**op.kwargs, **changes}
    run = functools.partial(op.operation, *op.args, **kwargs)
    return tt.Op(op.name, op.operation, op.args, kwargs, op.file, op.line, run)


def _with_prepared_weights(op: tt.Op) -> tt.Op:
    """What is done once to a convolution's weights is no part of its time. This runs it once."""
    given = [op.kwargs.get(word) for word in WEIGHTS]
    is_prepared = all(
        each is None or (is_on_device(each) and each.layout == ttnn.TILE_LAYOUT) for each in given
    )
    if op.name not in CONVOLUTIONS or is_prepared:
        return op
    made = with_arguments(op, {"return_weights_and_bias": True}).run()[-1]
    return with_arguments(op, dict(zip(WEIGHTS, made, strict=True)))


def timed(
    call: Call, op: tt.Op, read: Callable[[Any], Reading], run: Callable[[tt.Op], Any] = lambda op: op.run()
) -> dict[str, Any] | None:
    """`read` gives what an input holds now. Raises RuntimeError if the op cannot be repeated."""

    def alone() -> None:
        run(steady)

    is_harmless = op.name in _LEAVE_THEIR_INPUTS and not any(map(DESTINATIONS.fullmatch, op.kwargs))
    kept = [] if is_harmless else [(tensor, read(tensor)) for tensor in op.tensors if is_on_device(tensor)]
    try:
        steady = _with_prepared_weights(with_arguments(op, {}))  # no handler is to see the repeats
        return call.time(alone)
    finally:
        for tensor, before in kept:
            if Reading(tensor).digest != before.digest:
                ttnn.copy_host_to_device_tensor(before.host, tensor)


def copy_of(config: Any, blank: Any = None) -> Any:
    """A config cannot be copied or pickled. One whose class needs arguments is copied into `blank`."""
    kind, copy = type(config), blank or type(config)()
    for name in [name for name in dir(kind) if getattr(getattr(kind, name), "fset", None)]:
        if (value := getattr(config, name)) is not None:
            setattr(copy, name, value)
    return copy
