"""Refuses what wolfpine would pass over or take for something else, and so give wrong values in silence."""

from __future__ import annotations

import os
from typing import Any

from framework.pe.tensix.backends.mover import MoverUnit

from ttprobe_wolfpine.server.patching import around


def apply() -> None:
    os.environ["TT_SIM_STRICT_PERF_COUNTERS"] = "1"  # or a counter that it lacks reads as 0

    @around(MoverUnit, "handle_xmov")
    def move(*_: Any) -> None:
        raise NotImplementedError("the XMOV instruction")  # it takes the destination for the direction
