"""Finds the device tensors that a probe holds, and what its code calls them."""

from __future__ import annotations

import functools
import types
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import ttnn

_MOST_OBJECTS = 50_000
_PLAIN = (int, float, str, bytes, type, types.ModuleType, type(None))

Place = tuple[str, int]
"""A kind of memory, and an address in it."""


def place_of(tensor: Any) -> Place | None:
    """None for whatever is not a tensor on a device."""
    if isinstance(tensor, ttnn.Tensor) and tensor.device() is not None and tensor.is_allocated():
        return tensor.memory_config().buffer_type.name, tensor.buffer_address()
    return None


def device_tensors(roots: Mapping[str, Any]) -> dict[Place, tuple[str, ttnn.Tensor]]:
    """Each once, by its shortest name. ttnn can list its buffers, but not the tensors that own them."""
    found: dict[Place, tuple[str, ttnn.Tensor]] = {}
    seen: dict[int, Any] = {}
    queue = deque(roots.items())
    while queue and len(seen) < _MOST_OBJECTS:
        name, value = queue.popleft()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if not isinstance(value, ttnn.Tensor):
            queue.extend(
                (inner, each) for inner, each in _members(name, value) if not isinstance(each, _PLAIN)
            )
        elif place := place_of(value):
            found.setdefault(place, (name, value))
    return found


def _members(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from ((f"{name}[{key!r}]", each) for key, each in value.items())
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        yield from ((f"{name}.{field}", each) for field, each in zip(value._fields, value, strict=True))
    elif isinstance(value, (list, tuple)):
        yield from ((f"{name}[{index}]", each) for index, each in enumerate(value))
    elif isinstance(value, types.FunctionType):
        yield from _variables(value)
    elif isinstance(value, types.MethodType):
        yield from (("self", value.__self__), (name, value.__func__))
    elif isinstance(value, functools.partial):
        yield from ((name, value.func), (f"{name}.args", value.args), *value.keywords.items())
    elif isinstance(fields := getattr(value, "__dict__", None), dict) and not _is_a_librarys(type(value)):
        yield from ((f"{name}.{field}", each) for field, each in fields.items())


def _variables(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    if _is_a_librarys(function):
        return
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        if cell != types.CellType():
            yield name, cell.cell_contents
    names = reversed(code.co_varnames[: code.co_argcount])
    yield from zip(names, reversed(function.__defaults__ or ()), strict=False)
    yield from ((name, function.__globals__[name]) for name in code.co_names if name in function.__globals__)


def _is_a_librarys(thing: Any) -> bool:
    return str(thing.__module__).partition(".")[0] in ("torch", "ttnn", "numpy")
