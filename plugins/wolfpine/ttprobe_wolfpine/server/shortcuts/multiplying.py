"""Hands the matrix unit's arithmetic to compiled loops, once there is enough to pay for loading them."""

from __future__ import annotations

import importlib.util
import itertools
from typing import Any

from ttprobe_wolfpine.server.fixes.matrix import floats
from ttprobe_wolfpine.server.fixes.matrix.dst import Rows

_INSTRUCTIONS_BEFORE_LOADING = 2000
compiled: Any = None
"""The module `mvmul_kernel`, once it is loaded."""


def apply() -> None:
    if importlib.util.find_spec("numba") is None:
        return
    plain, calls = floats.accumulate, itertools.count(1)

    def counting(*arguments: Any) -> Any:
        global compiled
        if next(calls) == _INSTRUCTIONS_BEFORE_LOADING:
            compiled = importlib.import_module(f"{__package__}.mvmul_kernel")
            vars(floats).update(dot=compiled.dot, accumulate=compiled.accumulate)
            Rows.read, Rows.write = compiled.read, compiled.write  # type: ignore[method-assign]
        return plain(*arguments)

    vars(floats).update(accumulate=counting)
