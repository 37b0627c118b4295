"""What every tuned module holds. `probe tune` puts its own docstring and choices in place of these."""

from __future__ import annotations

import functools
import hashlib
import linecache
import os
import sys
from typing import Any

import ttnn

CHOICES: dict[tuple[str, str, str, str], Any] = {}
"""(file, the text of its line, the call, the board) -> a function that gives the arguments to change."""

# What follows applies them, and is the same in every such module.

__tracebackhide__ = True
_WEIGHTS = ("weight_tensor", "bias_tensor")
_INPUTS = ("input_tensor", "residual_input_tensor")
RESHARDS = ("reshard_input", "reshard_output")
"""No op's arguments: the memory configs to move its input to before it, and its output to after it."""


def call_of(name: str, args: Any, kwargs: Any) -> str:
    """The op, its tensors' shapes, and a digest of all else about its arguments."""
    values = [*enumerate(args), *sorted(kwargs.items())]
    shapes = ["x".join(map(str, value.shape)) for _, value in values if isinstance(value, ttnn.Tensor)]
    digest = hashlib.sha256(repr([(word, _text(value)) for word, value in values]).encode())
    return f"{name}({', '.join(shapes)}) #{digest.hexdigest()[:8]}"


def board_of(args: Any, kwargs: Any) -> str:
    values = (*args, *kwargs.values())
    found = [each.device() if isinstance(each, ttnn.Tensor) else each for each in values]
    for device in (each for each in found if isinstance(each, ttnn.MeshDevice)):
        grid, banks = device.compute_with_storage_grid_size(), device.dram_grid_size().x
        return f"{device.arch().name.lower()} {grid.x}x{grid.y}, {banks} DRAM banks"
    return ""


def line_of(file: str, number: int) -> tuple[str, str]:
    """By its text, since an import that is added above it changes its number."""
    return os.path.basename(file), linecache.getline(file, number).strip()


def by_name(name: str, args: Any, kwargs: Any) -> tuple[Any, dict[str, Any]]:
    """So that a choice can replace a memory config that was given by its place."""
    if name == "ttnn.to_memory_config":
        return args[:1], {**dict(zip(("memory_config", "dtype"), args[1:], strict=False)), **kwargs}
    return args, dict(kwargs)


def resharded(run: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Makes a call whose arguments may include those of `RESHARDS`."""

    def reshard(tensor: Any, which: str) -> Any:
        return (
            ttnn.to_memory_config(tensor, kwargs[which]) if which in kwargs and tensor is not None else tensor
        )

    leading = [reshard(each, "reshard_input") for each in args[:1]]
    own = {
        word: reshard(value, "reshard_input") if word in _INPUTS else value
        for word, value in kwargs.items()
        if word not in RESHARDS
    }
    return reshard(run(*leading, *args[1:], **own), "reshard_output")


def _text(value: Any) -> str:
    if isinstance(value, ttnn.MemoryConfig) and not value.is_sharded():
        return "interleaved"  # an earlier choice may have moved it from DRAM to L1
    if isinstance(value, ttnn.Tensor):
        memory = _text(value.memory_config()) if value.storage_type() == ttnn.StorageType.DEVICE else "host"
        return f"{value.shape} {value.dtype} {value.layout} {value.tile} {memory}"
    if isinstance(value, ttnn.MeshDevice):
        return "device"
    if hasattr(value, "math_fidelity"):
        return str([getattr(value, name) for name in dir(value) if not name.startswith("_")])
    return repr(value)


class _Choice:
    def __init__(self, make: Any) -> None:
        self.arguments = make()
        self.prepared: dict[tuple[int, ...], Any] = {}

    def convolve(self, run: Any, kwargs: dict[str, Any]) -> Any:
        """Weights that are prepared for this choice stay here, so that no other call can misread them."""
        given = tuple(kwargs.get(word) for word in _WEIGHTS)
        key = (kwargs["device"].id(), *map(id, given))
        weights = self.prepared.get(key, (given, given))[1]
        *result, weights = run(**{**kwargs, **self.arguments, **dict(zip(_WEIGHTS, weights, strict=True))})
        self.prepared[key] = given, weights
        return *result, given


def _install() -> None:
    names = {call.partition("(")[0] for _, _, call, _ in CHOICES}
    lines, made = {key[:2] for key in CHOICES}, {}
    ttnns = os.path.dirname(ttnn.__file__) + os.sep

    def wrap(original: Any) -> Any:
        def call(op: Any, /, *args: Any, **kwargs: Any) -> Any:
            if (name := op.python_fully_qualified_name) not in names:
                return original(op, *args, **kwargs)
            frame = sys._getframe(1)
            while frame.f_back and frame.f_code.co_filename.startswith(ttnns):
                frame = frame.f_back
            line = line_of(frame.f_code.co_filename, frame.f_lineno)
            key = (*line, call_of(name, args, kwargs), board_of(args, kwargs)) if line in lines else None
            if key is None or key not in CHOICES:
                return original(op, *args, **kwargs)
            if key not in made:
                made[key] = _Choice(CHOICES[key])
            if kwargs.get("return_weights_and_bias"):
                return made[key].convolve(lambda **changed: original(op, **changed), kwargs)
            args, kwargs = by_name(name, args, kwargs)
            return resharded(functools.partial(original, op), args, kwargs | made[key].arguments)

        return call

    for kind in (ttnn.decorators.FastOperation, ttnn.decorators.Operation):
        kind.__call__ = wrap(kind.__call__)


if CHOICES:
    _install()
