"""A core is ticked only in the cycles in which one of its parts has something to do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from framework.device.tiles import TensixTile

from ttprobe_wolfpine.server.patching import around
from ttprobe_wolfpine.server.riscv.processor import WHEN_WOKEN, Processor
from ttprobe_wolfpine.server.shortcuts import bursts, quick_ports
from ttprobe_wolfpine.server.shortcuts.coprocessor import Coprocessor

_LEAD_CYCLES = 64


def _tick_of(core: Any) -> Callable[[int], None]:
    tensix = core.tensix = Coprocessor(core)
    a, b, c, d, e = core.processors

    def tick(cycle: int) -> None:
        if tensix.due <= cycle:
            tensix.tick(cycle)
        if a.next_issue <= cycle:
            a.tick(cycle)
        if b.next_issue <= cycle:
            b.tick(cycle)
        if c.next_issue <= cycle:
            c.tick(cycle)
        if d.next_issue <= cycle:
            d.tick(cycle)
        if e.next_issue <= cycle:
            e.tick(cycle)
        core.due = min(tensix.due, a.next_issue, b.next_issue, c.next_issue, d.next_issue, e.next_issue)

    return tick


def apply() -> None:
    Processor.most_lead = _LEAD_CYCLES
    quick_ports.apply()
    bursts.apply()

    @around(TensixTile, "_bind_clock")
    def bundle(original: Any, tile: Any, clock: Any) -> None:
        original(tile, clock)
        core = tile.core
        core.tick = _tick_of(core)

        def tick_between_launches(cycle: int) -> None:
            core.tick(cycle)
            clock.awake, clock.wake_at = False, core.due if core.due < WHEN_WOKEN else None

        clock.clock_tick = tick_between_launches

    @around(TensixTile, "write")
    def write_from_host(original: Any, tile: Any, *arguments: Any) -> None:
        original(tile, *arguments)
        tile.core.stir()
