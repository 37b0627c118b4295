"""Finds the tensors that a probe holds, and what its code calls them. It imports neither ttnn nor torch."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import sys
import types
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

_HOLD_NOTHING = (int, float, str, bytes, type(None), types.CodeType, types.FrameType)
_CODE = (types.FunctionType, types.ModuleType, type)
_LIBRARIES = ("numpy", "torch", "ttnn", "ttprobe")
_PYTHONS_FOLDER = os.path.dirname(os.__file__) + os.sep

Members = Iterator[tuple[str, Any]]


def held_tensors(roots: Mapping[str, Any], *, through_code: bool = True) -> Members:
    """Each ttnn tensor, torch tensor and numpy array that the named objects lead to, by its shortest name.

    `through_code` also follows the variables of functions, classes and modules.
    """
    kinds = (np.ndarray, *(getattr(sys.modules.get(name), "Tensor", ()) for name in ("ttnn", "torch")))
    seen: dict[int, Any] = {}
    queue = deque(roots.items())
    while queue:
        name, value = queue.popleft()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if issubclass(type(value), kinds) and not (type(value) is np.ndarray and value.dtype == object):
            yield name, value
        elif through_code or not issubclass(type(value), _CODE):
            queue.extend(each for each in _members(name, value) if _may_hold(each[1]))


def _may_hold(value: Any) -> bool:
    return not issubclass(type(value), _HOLD_NOTHING)


def _members(name: str, value: Any) -> Members:
    kind = type(value)  # not isinstance(), which runs a proxy's code
    if kind is types.FunctionType:
        yield from _variables(value)
    elif kind is types.MethodType:
        yield from (("self", value.__self__), (name, value.__func__))
    elif kind is functools.partial:
        yield from ((name, value.func), (f"{name}.args", value.args), *value.keywords.items())
    elif issubclass(kind, types.ModuleType):
        yield from _attributes(name, vars(value)) if _is_local(vars(value)) else ()
    elif issubclass(kind, type):
        if value.__module__ not in sys.modules or _is_local(vars(sys.modules[value.__module__])):
            yield from (*_attributes(name, vars(value)), *((name, base) for base in value.__bases__))
    else:
        yield from _items(name, value)
        with contextlib.suppress(AttributeError):
            yield from _attributes(name, object.__getattribute__(value, "__dict__"))
        for base in kind.__mro__:
            yield from _slots(name, value, base)
        # Whatever else it refers to: the members of a set, a cache's entries, a generator's variables.
        yield from ((name, each) for each in gc.get_referents(value))


def _items(name: str, value: Any) -> Members:
    kind = type(value)
    if issubclass(kind, dict):
        yield from ((f"{name}[{key!r}]", each) for key, each in dict.items(value) if _may_hold(each))
    elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
        yield from ((f"{name}.{field}", each) for field, each in zip(kind._fields, value, strict=False))
    elif issubclass(kind, (list, tuple, deque)):
        yield from ((f"{name}[{index}]", each) for index, each in enumerate(value) if _may_hold(each))
    elif kind is np.ndarray and value.dtype == object:
        yield from ((f"{name}{list(index)}", each) for index, each in np.ndenumerate(value))


def _attributes(name: str, fields: Mapping[str, Any]) -> Members:
    return ((f"{name}.{field}", each) for field, each in fields.items() if not str(field).startswith("__"))


def _slots(name: str, value: Any, base: type) -> Members:
    for field, slot in vars(base).items() if "__slots__" in vars(base) else ():
        if isinstance(slot, types.MemberDescriptorType):
            with contextlib.suppress(AttributeError):  # it was never set
                yield f"{name}.{field}", slot.__get__(value)


def _variables(function: types.FunctionType) -> Members:
    code, module = function.__code__, function.__globals__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it is empty
            yield name, cell.cell_contents
    names = reversed(code.co_varnames[: code.co_argcount])
    yield from zip(names, reversed(function.__defaults__ or ()), strict=False)
    yield from (*(function.__kwdefaults__ or {}).items(), *_attributes(function.__name__, vars(function)))
    if _is_local(module):
        yield from ((name, each) for name, each in module.items() if not name.startswith("__"))
    elif not _is_a_librarys(module):
        yield from ((name, module[name]) for name in code.co_names if name in module)


def _is_local(module: Mapping[str, Any]) -> bool:
    """Whether it is the user's own. The globals of an installed module lead to all of Python."""
    file = str(module.get("__file__") or "")
    return bool(file) and not _is_a_librarys(module) and f"-packages{os.sep}" not in file


def _is_a_librarys(module: Mapping[str, Any]) -> bool:
    """Whether it belongs to Python or to one of the libraries that every probe stands on."""
    file, package = str(module.get("__file__") or ""), str(module.get("__name__")).partition(".")[0]
    return package in _LIBRARIES or (file.startswith(_PYTHONS_FOLDER) and f"-packages{os.sep}" not in file)
