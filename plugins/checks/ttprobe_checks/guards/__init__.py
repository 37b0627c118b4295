"""The instrument `guards`: what a checked call does to memory other than its output."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ttprobe import hookimpl
from ttprobe.plugin import Call, Device, Hazard, Instrument, Remark, TtnnDevice

if TYPE_CHECKING:
    from ttprobe_checks.guards.watching import Guard


@hookimpl
def instruments() -> list[type[Instrument]]:
    return [Guards]


class Guards(Instrument):
    name = "guards"
    required = True
    _guard: Guard | None = None

    def is_default(self, device: Device) -> bool:
        return isinstance(device, TtnnDevice)

    def around_case(self, device: Any) -> contextlib.AbstractContextManager[None]:
        if not isinstance(device, getattr(sys.modules.get("ttnn"), "MeshDevice", ())):
            return contextlib.nullcontext()
        from ttprobe_checks.guards.watching import Guard

        self._guard = self._guard or Guard(device)
        return self._guard.around_case()

    def watch(self, device: Any, call: Call) -> Iterable[Hazard | Remark]:
        return self._guard.around(call) if self._guard else ()
