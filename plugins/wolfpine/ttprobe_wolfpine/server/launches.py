"""Counts the cycles of each launch, from the host's go signal until the last core is done.

As shipped, wolfpine runs 100 cycles after every message of the host, so cores start at different times and
a count would include the host's traffic. Here that traffic takes no simulated time.
"""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any

from framework.bridge.device import Device

from ttprobe_wolfpine import limits
from ttprobe_wolfpine.server.patching import around

Core = tuple[int, int]

_GO, _DONE = 0x80, 0x00
_SIGNAL_BYTE = 3
_MAILBOX_END = 0x1000
_FIRMWARE_END = 0x10000
_CYCLES_BETWEEN_PRINTS = 100
_SETTLE_CYCLES = 200
"""After a launch, for the firmware to get back to its wait loop."""


class TooLarge(Exception):
    pass


class _Launch:
    def __init__(self) -> None:
        self.running: dict[Core, int] = {}
        """Each core that is not done, and the address of its signal."""
        self.cycles = self._core_cycles = 0
        self._budget = limits.CORE_CYCLES * limits.scale()
        self._transfers_near_the_end: int | None = None

    def run(self, chip: Any, at_most: float) -> None:
        running, until = self.running, self.cycles + at_most
        while running and self.cycles < until:
            chip.run(1)
            self.cycles += 1
            self._core_cycles += len(running)
            for core in [core for core, signal in running.items() if chip.read(core, signal, 1)[0] == _DONE]:
                del running[core]
            if self._transfers_near_the_end is None and self._core_cycles > 0.75 * self._budget:
                self._transfers_near_the_end = _transfers(chip)
            # One that no longer moves data is stuck, not large: the case's time limit will call it a hang.
            is_over_budget = running and self._core_cycles > self._budget
            if is_over_budget and _transfers(chip) != self._transfers_near_the_end:
                cause = f"a launch was still at work after {self._budget:,.0f} core cycles"
                raise TooLarge(limits.too_large(cause))


def count_cycles(log: Path) -> None:
    launch = _Launch()
    # DPRINT needs the host to empty its buffer while the kernel runs.
    cycles_per_read = _CYCLES_BETWEEN_PRINTS if os.environ.get("TT_METAL_DPRINT_CORES") else math.inf

    @around(Device, "write")
    def write(_: Any, device: Any, core: Core, address: int, data: bytes) -> None:
        if (
            len(data) == 4
            and data[_SIGNAL_BYTE] == _GO
            and address < _MAILBOX_END
            and core in device._brisc_running
        ):
            launch.running[core] = address + _SIGNAL_BYTE
        device.write_without_pump(core, address, data)

    @around(Device, "read")
    def read(pumping_read: Any, device: Any, core: Core, address: int, size: int) -> bytes:
        nonlocal launch
        if launch.running:  # the host has sent every go signal, and now polls
            launch.run(device.tt_device, cycles_per_read)
            if not launch.running:
                device.tt_device.run(_SETTLE_CYCLES)
                with log.open("a") as launches:
                    print(launch.cycles, file=launches)
                launch = _Launch()
        # Handshakes need time to pass. A launch's time must pass above, where it is counted.
        if not launch.running and core in device._brisc_running and address < _FIRMWARE_END:
            return bytes(pumping_read(device, core, address, size))
        return bytes(device.tt_device.read(core, address, size))


def _transfers(chip: Any) -> int:
    return sum(registry.claims for registry in chip.noc_link_registries)
