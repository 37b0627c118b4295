"""The instrument `guards`: what a checked call does to memory other than its output."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator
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
    _guard: Guard | None = None

    def is_default(self, device: Device) -> bool:
        return isinstance(device, TtnnDevice)

    @contextlib.contextmanager
    def around_case(self, device: Any) -> Iterator[None]:
        if isinstance(device, getattr(sys.modules.get("ttnn"), "MeshDevice", ())):
            from ttprobe_checks.guards.watching import Guard

            self._guard = self._guard or Guard(device)
            self._guard.restored.clear()
        yield

    def watch(self, device: Any, call: Call) -> Iterable[Hazard | Remark]:
        return self._guard.around(call) if self._guard else ()
