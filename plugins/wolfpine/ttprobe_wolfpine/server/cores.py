"""Puts our RISC-Vs into each core, and lets a core rest while its firmware waits for a launch.

A resting core always starts from the same state, so a launch's cycles do not depend on what ran before it.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from framework.device.tiles import TensixTile
from framework.misc.tile_ctrl import TensixTileControl
from framework.pe.rv.babyriscv import BabyRISCV

from ttprobe_wolfpine.server.inside.processors import Watched
from ttprobe_wolfpine.server.inside.threads import Thread
from ttprobe_wolfpine.server.patching import around
from ttprobe_wolfpine.server.riscv.ports import EVERYWHERE
from ttprobe_wolfpine.server.riscv.processor import NEVER, WHEN_WOKEN
from ttprobe_wolfpine.server.riscv.waiting import start_of_wait

_SOFT_RESET = 0x1B0


class Core:
    def __init__(self, tile: Any) -> None:
        self.tile, self.l1 = tile, memoryview(tile.L1_mem.memory)
        self.is_resting = False
        self.processors = [Watched(shipped, tile.L1_mem) for shipped in tile.get_baby_cores()]
        compute = zip(tile.tensix_coprocessor.threads, self.processors[2:], strict=True)
        self.threads = [Thread(frontend, processor) for frontend, processor in compute]
        self.polled = 0
        """The regions for which its RISC-Vs sleep, and perhaps more."""
        self.due = 0
        """Before this cycle, a tick would do nothing."""
        self.tick: Callable[[int], None] = lambda cycle: tile.clock.clock_tick(cycle)
        for processor in self.processors:
            processor.shipped.processor, processor.core = processor, self
        tile.tensix_coprocessor.getBackend().now = lambda: tile.clock.current_cycle

    def rest(self) -> bool:
        """Stop the RISC-Vs if all of them only wait. Returns whether they now rest."""
        if self.is_resting:
            return True
        running = [processor for processor in self.processors if processor.shipped.soft_active]
        states = list(itertools.takewhile(bool, map(start_of_wait, running)))
        if len(states) < len(running):
            return False
        for processor, (pc, registers) in zip(running, filter(None, states), strict=True):
            processor.pc, processor.x, processor.next_issue = pc, list(registers), NEVER
            processor.shipped.spin_parked = True
            processor.forget()
        for unit in self.tile.tensix_coprocessor.getBackend().getClocks():
            unit._grant_lru, unit._starved_threads = [0, 1, 2], None  # whose turn it is
        self.is_resting = True
        return True

    def begin_launch(self, signal: int) -> None:
        for processor in self.processors:
            processor.kernel_span, processor.go_signal, processor.lead = None, signal, 0

    def release(self, cycle: int, *, in_step: bool) -> None:
        """Start the kernels. With `in_step`, no RISC-V runs ahead of the chip."""
        for processor in self.processors:
            processor.release(cycle)
            processor.lead = 0 if in_step else processor.most_lead
        self._rouse()

    def stir(self, regions: int = EVERYWHERE) -> None:
        """Something there may have changed. Wakes the RISC-Vs for which it has."""
        if self.polled & regions:
            self.polled = 0
            for processor in self.processors:
                if (sleep := processor.sleep) and processor.next_issue == WHEN_WOKEN:
                    if sleep.regions & regions and sleep.is_over():
                        processor.next_issue = 0
                        self._rouse()
                    else:
                        self.polled |= sleep.regions

    def is_ready(self) -> bool:
        """Whether each kernel of the launch is held at its start, and the other RISC-Vs only wait."""
        return all(p.is_held or p.next_issue == NEVER or start_of_wait(p) for p in self.processors)

    def kernel_spans(self) -> list[tuple[int, int]]:
        return [processor.kernel_span for processor in self.processors if processor.kernel_span]

    def wake(self) -> None:
        if self.is_resting:
            self.is_resting = False
            for processor in self.processors:
                processor.shipped.spin_parked = False
                processor.next_issue = 0 if processor.shipped.soft_active else NEVER
        self._rouse()

    def _rouse(self) -> None:
        self.due = 0
        self.tile.clock.wake()

    def follow_reset(self, register: int) -> None:
        self.wake()
        for processor in self.processors:
            shipped = processor.shipped
            if register & shipped.soft_reset_mask:
                shipped.soft_active, processor.next_issue = False, NEVER
            elif not shipped.soft_active:
                shipped.soft_active, processor.next_issue = True, 0
                shipped.initialise_core()


def apply() -> None:
    @around(TensixTile, "__init__")
    def add_core(original: Any, tile: Any, *arguments: Any, **options: Any) -> None:
        original(tile, *arguments, **options)
        tile.core = tile.tile_ctrl.core = Core(tile)

    @around(TensixTileControl, "write")
    def write(original: Any, control: Any, address: int, value: bytes, size: int | None = None) -> None:
        original(control, address, value, size)
        if address == _SOFT_RESET and hasattr(control, "core"):
            control.core.follow_reset(int.from_bytes(value, "little"))

    @around(BabyRISCV, "initialise_core")
    def start(original: Any, shipped: Any) -> None:
        original(shipped)
        if processor := getattr(shipped, "processor", None):
            processor.pc = shipped.pc_register.read_uint()
            processor.forget()

    @around(BabyRISCV, "clock_tick")
    def tick(original: Any, shipped: Any, cycle: int) -> None:
        if not (processor := getattr(shipped, "processor", None)):  # of an Ethernet core
            original(shipped, cycle)
        elif cycle >= processor.next_issue:
            processor.tick(cycle)

    @around(BabyRISCV, "next_wake_cycle")
    def next_wake(original: Any, shipped: Any, cycle: int) -> int | None:
        if not (processor := getattr(shipped, "processor", None)):
            return original(shipped, cycle)  # type: ignore[no-any-return]
        return None if processor.next_issue == NEVER else cycle + 1
