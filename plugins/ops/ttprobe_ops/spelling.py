"""Writes an op's arguments, other than tensors, as the plain ttnn code that makes them."""

from __future__ import annotations

import atexit
import functools
import math
import re
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
import ttnn

from ttprobe_ops.layout import literal, tuple_code

_ALWAYS_WRITTEN = {"math_fidelity", "math_approx_mode", "fp32_dest_acc_en", "packer_l1_acc", "fuse_batch"}
"""Fields that a reader looks for, even where they have their default."""


class Unwritable(Exception):
    """Why an op cannot be captured."""


def spell(value: Any, other: Callable[[Any], str | None] = lambda _: None) -> str:
    """`other` is asked first, of members too."""
    if (code := other(value)) is not None:
        return code
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value is Ellipsis or isinstance(value, bool):
        return "..." if value is Ellipsis else repr(value)
    kind: Any = type(value)
    if hasattr(kind, "__members__"):
        return _constants().get((kind, value)) or f"{_path(kind)}.{value.name}"
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real):
        return repr(float(value)).replace("e+", "e") if math.isfinite(value) else f'float("{float(value)}")'
    if isinstance(value, str):
        return literal(value)
    if isinstance(value, (list, tuple, range)):
        members = [spell(member, other) for member in value]
        return tuple_code(members) if isinstance(value, tuple) else f"[{', '.join(members)}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{spell(key)}: {spell(each, other)}" for key, each in value.items()) + "}"
    if isinstance(value, slice):
        return _call("slice", value.start, value.stop, value.step)
    if isinstance(value, torch.dtype):
        return str(value)
    if isinstance(value, ttnn.MeshDevice):
        return "device"
    if writer := _WRITERS.get(type(value).__name__):
        return writer(value)
    return _by_fields(value)


def _call(function: str, *positional: Any, **named: Any) -> str:
    written = [*map(spell, positional), *(f"{name}={spell(value)}" for name, value in named.items())]
    return f"{function}({', '.join(written)})"


def _built(code: str) -> Any:
    """What the code, which this module wrote, makes; None if ttnn refuses it."""
    try:
        return eval(code, {"ttnn": ttnn, "torch": torch})
    except (TypeError, ValueError, RuntimeError):
        return None


@functools.cache
def _constants() -> dict[tuple[type, Any], str]:
    """Such as ttnn.bfloat16 and ttnn.TILE_LAYOUT."""
    kinds = (ttnn.DataType, ttnn.Layout)
    return {
        (type(each), each): f"ttnn.{name}" for name, each in vars(ttnn).items() if isinstance(each, kinds)
    }


@functools.cache
def _path(kind: type) -> str:
    """Its shortest name under ttnn."""
    own = kind.__qualname__
    exported = sorted(
        (name for name, each in vars(ttnn).items() if each is kind), key=lambda name: name != own
    )
    for path in (*(f"ttnn.{name}" for name in exported), f"ttnn.{own}", f"{kind.__module__}.{own}"):
        root, *steps = path.split(".")
        if root == "ttnn" and functools.reduce(lambda at, step: getattr(at, step, None), steps, ttnn) is kind:
            return path
    raise _unwritable(kind)


def _unwritable(kind: type) -> Unwritable:
    return Unwritable(f"an argument is a {kind.__name__}, which cannot be written as code")


def _memory_config(config: Any) -> str:
    for name, constant in _memory_constants():
        if config == constant:
            return name
    # A tensor's config has both kinds of spec where it can, and remembers which it was made from.
    if _made_from_nd_spec(config) or (config.shard_spec is None and getattr(config, "nd_shard_spec", None)):
        return _call("ttnn.MemoryConfig", config.buffer_type, config.nd_shard_spec)
    spec = filter(None, [config.shard_spec])
    code = _call("ttnn.MemoryConfig", config.memory_layout, config.buffer_type, *spec)
    if _built(code) != config:
        raise _unwritable(type(config))
    return code


def _made_from_nd_spec(config: Any) -> bool:
    return "created_with_nd_shard_spec=1" in repr(config).replace("=true", "=1")


@functools.cache
def _memory_constants() -> list[tuple[str, Any]]:
    return [
        (f"ttnn.{name}", each) for name, each in vars(ttnn).items() if isinstance(each, ttnn.MemoryConfig)
    ]


_WRITERS: dict[str, Callable[[Any], str]] = {
    "MemoryConfig": _memory_config,
    "ShardSpec": lambda spec: _call("ttnn.ShardSpec", spec.grid, list(spec.shape), spec.orientation),
    "CoreRangeSet": lambda cores: _call("ttnn.CoreRangeSet", list(cores.ranges())),
    "CoreRange": lambda cores: _call("ttnn.CoreRange", cores.start, cores.end),
    "CoreCoord": lambda core: _call("ttnn.CoreCoord", core.x, core.y),
    "Shape": lambda shape: _call("ttnn.Shape", list(shape)),
    "MeshShape": lambda shape: _call("ttnn.MeshShape", list(shape)),
    "MeshCoordinate": lambda place: _call("ttnn.MeshCoordinate", list(place)),
    "PlacementShard": lambda placement: _call("ttnn.PlacementShard", placement.dim),
    "Tile": lambda tile: _call(
        "ttnn.Tile", list(tile.tile_shape), *([True] if tile.transpose_of_faces else [])
    ),
    "UnaryWithParam": lambda unary: _call("ttnn.UnaryWithParam", unary.op_type, *unary.params),
}


def _by_fields(config: Any) -> str:
    """A config whose constructor takes its properties by name."""
    kind: Any = type(config)
    return _shortest(kind, tuple(_fields(config).items()))


def _fields(config: Any) -> dict[str, str]:
    kind: Any = type(config)
    _path(kind)
    readable = [name for name in dir(kind) if isinstance(getattr(kind, name, None), property)]
    # A binding's docstring starts with the signature of each overload.
    signatures = re.findall(r"^(?:\d+\. )?__init__\(self(.*)\) ->", kind.__init__.__doc__ or "", re.MULTILINE)
    taken = list(dict.fromkeys(re.findall(r", (\w+): ", "".join(signatures))))
    if not signatures or not set(taken) <= set(readable):
        raise _unwritable(kind)
    try:
        return {name: spell(getattr(config, name)) for name in [*taken, *sorted(set(readable) - set(taken))]}
    except TypeError:  # a property of a type that Python was not told of
        raise _unwritable(kind) from None


@functools.cache
def _shortest(kind: Any, fields: tuple[tuple[str, str], ...]) -> str:
    """The call without the fields that have their default. It is made again and compared, field by field."""

    def code(names: list[str]) -> str:
        return f"{_path(kind)}({', '.join(f'{name}={text}' for name, text in fields if name in names)})"

    def is_same(names: list[str]) -> bool:
        again = _built(code(names))
        return again is not None and _fields(again) == dict(fields)

    names = [name for name, _ in fields if f", {name}: " in kind.__init__.__doc__]
    if not is_same(names):
        raise _unwritable(kind)
    for name in [name for name in names if name not in _ALWAYS_WRITTEN]:
        if is_same(fewer := [each for each in names if each != name]):
            names = fewer
    return code(names)


@atexit.register
def _forget() -> None:
    """Or nanobind reports what the caches hold as a leak."""
    for cached in (_constants, _path, _memory_constants, _shortest):
        cached.cache_clear()
