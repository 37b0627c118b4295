"""Counts the cycles of each launch, from the host's go signal until the last core is done.

As shipped, wolfpine runs 100 cycles after every message of the host, so cores start at different times and
a count would include the host's traffic. Here that traffic takes no simulated time.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from framework.bridge.device import Device

from ttprobe._devices.wolfpine import limits
from ttprobe._devices.wolfpine.patching import around

Core = tuple[int, int]

_GO, _DONE = 0x80, 0x00
_SIGNAL_BYTE = 3
_MAILBOX_END = 0x1000
_FIRMWARE_END = 0x10000
_SETTLE_CYCLES = 200
"""After a launch, for the firmware to get back to its wait loop."""


class TooLarge(Exception):
    pass


def count_cycles(log: Path) -> None:
    started: dict[Core, int] = {}

    @around(Device, "write")
    def write(_: Any, device: Any, core: Core, address: int, data: bytes) -> None:
        if (
            len(data) == 4
            and data[_SIGNAL_BYTE] == _GO
            and address < _MAILBOX_END
            and core in device._brisc_running
        ):
            started[core] = address + _SIGNAL_BYTE
        device.write_without_pump(core, address, data)

    @around(Device, "read")
    def read(pumping_read: Any, device: Any, core: Core, address: int, size: int) -> bytes:
        if started:  # the host has sent every go signal, and now polls
            cycles = _run_until_done(device.tt_device, started)
            device.tt_device.run(_SETTLE_CYCLES)
            with log.open("a") as launches:
                print(cycles, file=launches)
        if core in device._brisc_running and address < _FIRMWARE_END:  # handshakes need time to pass
            return bytes(pumping_read(device, core, address, size))
        return bytes(device.tt_device.read(core, address, size))


def _run_until_done(chip: Any, running: dict[Core, int]) -> int:
    budget = limits.CORE_CYCLES * limits.scale()
    cycles = core_cycles = 0
    transfers_near_the_end = None
    while running:
        chip.run(1)
        cycles += 1
        core_cycles += len(running)
        for core in [core for core, signal in running.items() if chip.read(core, signal, 1)[0] == _DONE]:
            del running[core]
        if transfers_near_the_end is None and core_cycles > 0.75 * budget:
            transfers_near_the_end = _transfers(chip)
        # A launch that no longer moves data is stuck, not large: the case's time limit will call it a hang.
        if running and core_cycles > budget and _transfers(chip) != transfers_near_the_end:
            raise TooLarge(limits.too_large(f"a launch was still at work after {budget:,.0f} core cycles"))
    return cycles


def _transfers(chip: Any) -> int:
    return sum(registry.claims for registry in chip.noc_link_registries)
