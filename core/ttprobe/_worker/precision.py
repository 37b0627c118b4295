"""Asks the plugins what error each op of a checked call may make."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, cast

from ttprobe._contract.precision import Precision
from ttprobe._measure.verdict.model import formats_of
from ttprobe._measure.verdict.number_formats import FLOATS
from ttprobe._system.error_text import exit_if_hung
from ttprobe._system.plugins import plugin_hooks
from ttprobe._worker.outputs import tensors_in

_MOST_OPS = 64
"""Looking at an op's inputs takes time, so the ops of a longer call count as unknown from there on."""
_READS = ("ttnn.to_torch", "ttnn.from_device")

Handler = Callable[[Any], Any]
watch_ops: Callable[[Handler], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
"""A session that can see ops sets this. Within it, the handler runs each `tt.Op`."""

_modules: list[str] = []
_recording: ContextVar[list[Precision | None] | None] = ContextVar("recording", default=None)
_origins: dict[int | None, list[Precision | None] | None] = {}
"""By buffer, the ops that computed it before the calls. None once it was read, as for the reference."""


def use_plugins(modules: Sequence[str]) -> None:
    _modules[:] = modules
    _origins.clear()


def preparing() -> contextlib.AbstractContextManager[Any]:
    """Around the hooks. What they compute on the device is a part of the error of a call that takes it."""
    return watch_ops(_run_preparing)


@contextlib.contextmanager
def recording(is_wanted: bool = True) -> Iterator[list[Precision | None]]:
    """The precision of each op that is run within it."""
    ops: list[Precision | None] = []
    token = _recording.set(ops if is_wanted else None)
    try:
        with watch_ops(run_recorded):
            yield ops
    finally:
        _recording.reset(token)


def run_recorded(op: Any) -> Any:
    if (ops := _recording.get()) is not None:
        _add(op, ops)
    return op.run()


def _run_preparing(op: Any) -> Any:
    if op.name in _READS or not any(map(_buffer, op.tensors)):
        _origins.update(dict.fromkeys(map(_buffer, op.tensors)))
        return op.run()
    _add(op, ops := list[Precision | None]())
    result = op.run()
    if computing := [each for each in ops if each is None or not each.exact]:
        _origins.update({key: computing for key in map(_buffer, tensors_in(result)) if key})
    return result


def _add(op: Any, ops: list[Precision | None]) -> None:
    origins = (each for tensor in op.tensors for each in _origins.get(_buffer(tensor)) or ())
    ops.extend(each for each in origins if not any(each is known for known in ops))
    if (computing := sum(each is None or not each.exact for each in ops)) > _MOST_OPS:
        return
    found = precision_of(op) if computing < _MOST_OPS else None
    coarse = [_buffer(tensor) for tensor in op.tensors if tensor.dtype.name == "BFLOAT4_B"]
    if found and not found.exact and coarse and all(key and _origins.get(key, ()) is None for key in coarse):
        # The reference has the rounded values, so their 14% would only hide a fault.
        found = replace(found, operands=tuple(name.replace("4_b", "8_b") for name in found.operands))
    ops.append(found)


def _buffer(tensor: Any) -> int | None:
    """Of a float tensor on the device, if this ttnn can tell its buffer from a later one."""
    is_float = hasattr(tensor, "buffer_unique_id") and tensor.dtype.name.lower() in FLOATS
    return 1 + tensor.buffer_unique_id() if is_float and tensor.device() and tensor.is_allocated() else None


def record_unknown() -> None:
    if (ops := _recording.get()) is not None:
        ops.append(None)


def precision_of(op: Any) -> Precision | None:
    """An outside package is asked before the bundled ones."""
    for module in reversed(_modules):
        try:
            if (found := _hook(module)(op=op)) is not None:
                formats_of(found)  # a slip is then the plugin's, and not the variant's
                return cast(Precision, found)
        except Exception as error:  # arguments of another ttnn, or wrong ones that the op itself will refuse
            exit_if_hung(error)
            print(f"{module} gave no precision for {op.name}: {type(error).__name__}", file=sys.stderr)
    return None


@functools.cache
def _hook(module: str) -> Callable[..., Any]:
    return plugin_hooks(module)["precision"]
