"""The `card` device: silicon, timed by trace replay."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ttprobe._device import Device, Session, Setup
from ttprobe._devices import pci
from ttprobe._devices.ttnn_device import TtnnDevice
from ttprobe._errors import NotReady, UsageError
from ttprobe._hooks import hookimpl

if TYPE_CHECKING:
    from ttprobe._progress import Progress
    from ttprobe._setup.ttnn_install import TtnnInstall

TRACE_REGION_BYTES = 64 << 20
_NOT_SILICON = ("TT_METAL_SIMULATOR", "TT_METAL_MOCK_CLUSTER_DESC_PATH", "TT_METAL_EMULE_MODE")
_PROFILER = (
    "TT_METAL_DEVICE_PROFILER",
    "TT_METAL_PROFILER_MID_RUN_DUMP",
    "TT_METAL_PROFILER_CPP_POST_PROCESS",
)
_LOCK_WAIT = re.compile(
    r"Waiting for lock '[^']*'(?: which is currently held by thread TID: \d+, PID: (\d+))?"
)


@hookimpl
def devices() -> list[type[Device]]:
    return [Card]


def with_trace_region(wanted: Setup) -> Setup:
    """The set-up of a device that traces. Its grid is fixed, so the wanted one makes no difference."""
    return replace(wanted, grid=None, options={"trace_region_size": TRACE_REGION_BYTES, **wanted.options})


class Card(TtnnDevice):
    name = "card"
    summary = "silicon: correctness, and time in microseconds from trace replay"
    timeout = 120.0
    _kernel_time = False
    _address: str | None = None

    def __init__(self, argument: str = "") -> None:
        if argument and not argument.isdecimal():
            raise UsageError(
                f"A card's id is a number, not {argument!r}. Write --device card:0, or card:0,1."
            )
        super().__init__(str(int(argument or 0)))

    @classmethod
    def several(cls, argument: str) -> list[Device]:
        cards = [cls(part.strip()) for part in argument.split(",") if part.strip()] or [cls()]
        return list({card.argument: card for card in cards}.values())

    def prepare(self, python: str, progress: Progress) -> dict[str, Any]:
        self._find()  # an absent card is the first thing to say, whatever else is missing
        return super().prepare(python, progress)

    def _find(self) -> pci.Slot:
        self._address = self._address or pci.usable_slot(int(self.argument)).address
        return pci.slot_at(self._address)

    def _require(self, install: TtnnInstall) -> str:
        slot = self._find()
        for name in _NOT_SILICON:
            if os.environ.get(name):
                raise NotReady(
                    f"{name} is set, so ttnn would not open the card. Unset it, or choose another --device."
                )
        return f"{len(pci.visible_slots())} visible; card:{self.argument} is {slot.address}"

    def _enable_kernel_time(self) -> None:
        self._kernel_time = True

    def settle(self, wanted: Setup) -> Setup:
        return with_trace_region(wanted)

    def environment(self, setup: Setup, scratch: Path) -> dict[str, str | None]:
        # ttnn locks every card that it can see, so it sees this one alone, as its device 0.
        environment = {**super().environment(setup, scratch), "TT_VISIBLE_DEVICES": self._find().address}
        if self._kernel_time:
            environment |= dict.fromkeys((*_PROFILER, "TTPROBE_KERNEL_TIME"), "1")
        return environment

    def open(self, setup: Setup, scratch: Path) -> Session:
        from ttprobe._devices.traced_session import TracedSession

        return TracedSession(setup, simulated=False, kernel_time="TTPROBE_KERNEL_TIME" in os.environ)

    def holder(self, log: str) -> str | None:
        if not (waiting := _LOCK_WAIT.search(log)):
            return None
        return f"process {waiting[1]}" if waiting[1] else "another process"

    def recover(self, may_reset: bool, progress: Progress) -> bool:
        from ttprobe._devices.reset import reset_card

        reset_card(self.label, self._find(), may_reset, progress)
        return True
