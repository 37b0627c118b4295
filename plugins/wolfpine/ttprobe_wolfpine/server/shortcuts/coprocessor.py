"""Ticks a core's Tensix units and threads only when an instruction, a deadline or a RISC-V gives cause."""

from __future__ import annotations

from typing import Any

from ttprobe_wolfpine.server.riscv.ports import ANY_L1, EVERYWHERE, FIRST_THREAD, SEMAPHORES
from ttprobe_wolfpine.server.riscv.processor import NEVER
from ttprobe_wolfpine.server.shortcuts.fronts import Front
from ttprobe_wolfpine.server.shortcuts.stages import (
    ALL_UNITS,
    MATRIX,
    MISC,
    MOVER,
    ONLY_THREADS,
    PACKER,
    SCALAR,
    SYNC,
    TDMA,
    UNPACKERS,
    Stage,
)

_THREADS = 3
_WRITES = {SCALAR: EVERYWHERE, MOVER: EVERYWHERE, PACKER: ANY_L1, SYNC: SEMAPHORES}
"""What of a RISC-V's reach each unit can change."""


class Coprocessor:
    """Its masks have a bit for each unit."""

    __slots__ = (
        *("_alarms", "_blocked", "_by_mask", "_core", "_counters", "_tdma"),
        *("backend", "burst", "due", "fronts", "now", "soon", "stages", "turn"),
    )

    def __init__(self, core: Any) -> None:
        shipped = core.tile.tensix_coprocessor
        self._core, self._tdma, self._counters = core, core.tile.tdma, shipped.perf_counters
        self.backend = shipped.getBackend()
        self.backend.tensix = self
        self.stages = [Stage(unit, 1 << index) for index, unit in enumerate(self.backend.getClocks())]
        self.fronts = [Front(self, *pair) for pair in zip(shipped.threads, core.threads, strict=True)]
        self._by_mask: dict[int, tuple[list[Stage], int]] = {}
        self._alarms: dict[int, int] = {}
        self.due = NEVER
        self.soon = 0
        """What the next cycle must tick."""
        self._blocked = 0
        """The unpackers that wait for a bank."""
        self.burst: Any = None
        self.now = 0
        """The cycle of its latest tick."""
        self.turn = _THREADS
        """How many threads have had their turn in this cycle."""

    def look_at_semaphores(self) -> None:
        self.soon |= SYNC
        self.due = 0

    def look_at_everything(self) -> None:
        if self.burst:
            self.burst.interrupt()
        self.soon |= ALL_UNITS | TDMA
        self.due = 0

    def alarm(self, cycle: int, mask: int) -> None:
        if cycle <= self.now + 1:
            self.soon |= mask
        else:
            self._alarms[cycle] = self._alarms.get(cycle, 0) | mask

    def tick(self, cycle: int) -> None:
        mask, alarms, core = self.soon | ONLY_THREADS, self._alarms, self._core
        self.now = cycle
        self.soon = self.turn = 0
        if cycle in alarms:
            mask |= alarms.pop(cycle)
        if self.burst and self.burst.end == cycle:
            self.burst.commit(cycle)
        if mask & (MATRIX | MISC):  # these hand banks over
            mask |= self._blocked
        changed = 0
        if mask & ALL_UNITS:
            stages, changed = self._by_mask.get(mask) or self._stages_of(mask)
            for stage in stages:
                stage.tick(self, cycle)
            if mask & UNPACKERS:
                first, second = self.backend.unpacker_units
                self._blocked = UNPACKERS * (first.blocked or second.blocked)
        if self._counters.instrn_running:
            self._tick_counted_threads(cycle)
        else:
            for front in self.fronts:
                if front.waits_for & mask:
                    self.turn = front.number
                    front.tick(cycle)
        self.turn = _THREADS
        if mask & TDMA and self._tdma.command_queue:
            self._tdma.clock_tick(cycle)
            self.soon |= TDMA | MOVER
            changed = EVERYWHERE
        if core.polled >= FIRST_THREAD:
            for front in self.fronts:
                if not front.gate:
                    changed |= FIRST_THREAD << front.number
        if core.polled & changed:
            core.stir(changed)
        self.due = cycle + 1 if self.soon else min(alarms) if alarms else NEVER

    def _stages_of(self, mask: int) -> tuple[list[Stage], int]:
        stages, changed = [stage for stage in self.stages if stage.bit & mask], 0
        for stage in stages:
            changed |= _WRITES.get(stage.bit, 0)
        self._by_mask[mask] = stages, changed
        return stages, changed

    def _tick_counted_threads(self, cycle: int) -> None:
        """wolfpine's own threads keep the performance counters, which count every cycle of a stall."""
        for front in self.fronts:
            for part in front.shipped.getClocks():
                part.clock_tick(cycle)
            front.wake_pusher()
            front.waits_for = ONLY_THREADS
        self.soon = ALL_UNITS | TDMA
