"""The user's functions that are running when an op is called: its layers."""

from __future__ import annotations

import itertools
import os
import re
import sys
from types import FrameType
from typing import Any

_NOT_THE_MODELS = re.compile(r"(ttnn|ttprobe\w*|torch|_pytest|pluggy)$")
_MODULE_CALLS = ("forward", "__call__")
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_numbers = itertools.count(1)


class _Mark:
    """Tells one call of a function from the next. To hold the frame itself would keep its tensors alive.

    It lies in the frame's `f_trace`, which only a debugger calls.
    """

    def __init__(self) -> None:
        self.number = next(_numbers)

    def __call__(self, *_: Any) -> None:
        pass


def layers() -> list[tuple[str, int]]:
    """From the outermost: each function's name, and a number that only this call of it has."""
    found = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if _is_the_models(frame):
            if frame.f_trace is None:
                frame.f_trace = _Mark()
            found.append((_name(frame), getattr(frame.f_trace, "number", 0)))
        frame = frame.f_back
    return found[::-1]


def _is_the_models(frame: FrameType) -> bool:
    code, package = frame.f_code, str(frame.f_globals.get("__package__") or "").partition(".")[0]
    is_standard = os.path.dirname(code.co_filename) == _STANDARD_LIBRARY or package in sys.stdlib_module_names
    is_unnamed = code.co_name.startswith("<") or code.co_filename.startswith("<")
    is_hidden = "__tracebackhide__" in frame.f_globals
    return not (is_hidden or is_standard or is_unnamed or _NOT_THE_MODELS.match(package))


def _name(frame: FrameType) -> str:
    """Not from `f_locals`, whose snapshot would keep tensors alive too."""
    name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name).rpartition("<locals>.")[2]
    owner, _, method = name.rpartition(".")
    return owner if owner and method in _MODULE_CALLS else name
