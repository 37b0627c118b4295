"""Puts a watcher on each core of a launch, and hands what they find to the worker and the supervisor."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import time
from pathlib import Path
from typing import Any

from ttprobe_wolfpine import exchange
from ttprobe_wolfpine.exchange import Checked, CheckOrder, Chip, Fault
from ttprobe_wolfpine.faults import hazards
from ttprobe_wolfpine.server.cores import Core
from ttprobe_wolfpine.server.inside.deadlock import Deadlocks
from ttprobe_wolfpine.server.inside.kernels import Kernels
from ttprobe_wolfpine.server.inside.sampler import Sampler
from ttprobe_wolfpine.server.inside.tally import tally
from ttprobe_wolfpine.server.inside.waits import deadlock_faults
from ttprobe_wolfpine.server.inside.watcher import Watcher
from ttprobe_wolfpine.server.sanitizer.checker import Checker
from ttprobe_wolfpine.server.time_left import TimeLeft
from ttprobe_wolfpine.source_lines import SourceLines

_SECONDS_BETWEEN_REPORTS = 1.0
_QUIET_CYCLES = 4096


class Deadlock(Exception):
    pass


class Observer:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.has_ttnn_watcher = bool(os.environ.get("TT_METAL_WATCHER"))
        self.has_dprint = bool(os.environ.get("TT_METAL_DPRINT_CORES"))
        self.host_may_answer = self.has_ttnn_watcher or self.has_dprint
        self._kernels, self._lines = Kernels(scratch), SourceLines()
        self._l1_base = self._launches = self._reported = 0
        self._order: CheckOrder | None = None
        self._samples = False
        self.time_left, self._left, self._reported_work = TimeLeft(scratch), "", 0
        self._zeroed: set[tuple[str, int]] = set()
        self.watchers: list[Watcher] = []
        self.samplers: dict[Core, Sampler] = {}
        self.last_work = self._work = 0
        """The cycle of this launch in which something last moved."""

    def begin(self, chip: Any, first: Core) -> None:
        self._name_memories(first)
        self.time_left.begin_launch()
        order, checked = self._scratch / exchange.CHECK, self._scratch / exchange.CHECKED
        self._order = json.loads(order.read_text()) if order.exists() else None
        if self._order and self._order["zeroed"]:
            launch = len(checked.read_bytes().splitlines()) if checked.exists() else 0
            self._zeroed = {
                (kind, index) for number, kind, index in self._order["zeroed"] if number == launch
            }
        self._samples = (self._scratch / exchange.SAMPLE).exists()
        self._deadlocks = Deadlocks(
            self.watchers,
            chip.network,
            host_may_answer=self.host_may_answer,
            has_ttnn_watcher=self.has_ttnn_watcher,
        )
        self._launches, self.last_work = self._launches + 1, 0

    def add(self, core: Core) -> None:
        interfaces = [router.interface for router in (core.tile.noc0_router, core.tile.noc1_router)]
        arguments = core, getattr(interfaces[0].memory, "name", "a core"), self._l1_base
        watcher = Checker(*arguments, self._order, self._zeroed) if self._order else Watcher(*arguments)
        core.tile.tensix_coprocessor.getBackend().watcher = watcher
        for interface in interfaces:
            interface.core = core
        self.watchers.append(watcher)

    def start(self) -> None:
        self._kernels.catch_up()
        for watcher in self.watchers:
            watcher.start(self._kernels)
        self.samplers.update({each.core: Sampler(each) for each in self.watchers if self._samples})

    def look(self, cycles: int, core_cycles: int) -> None:
        if self._deadlocks.look():
            raise Deadlock
        if (work := self._deadlocks.work) != self._work:
            self._work, self.last_work = work, cycles
        if time.monotonic() > self._reported + _SECONDS_BETWEEN_REPORTS:
            self._reported = int(time.monotonic())
            exchange.replace(self._scratch / exchange.PROGRESS, self._progress(cycles, core_cycles))

    def end(self, began: int, phases: tuple[int, int, int]) -> None:
        if self._order:
            exchange.add(self._scratch / exchange.CHECKED, self._checked(has_ended=True))
        if self._samples:
            samplers = list(self.samplers.values())
            for sampler in samplers:
                sampler.finish(began + sum(phases))
            exchange.add(self._scratch / exchange.SAMPLED, tally(samplers, began, phases))
        (self._scratch / exchange.PROGRESS).unlink(missing_ok=True)
        for watcher in self.watchers:
            for router in (watcher.core.tile.noc0_router, watcher.core.tile.noc1_router):
                router.interface.core = None
        self.watchers, self.samplers, self._zeroed = [], {}, set()

    def stop(self, fault: Fault | None) -> None:
        """The server gives up, at a fault or else in a deadlock. What was found earlier may be the cause."""
        floor = self._order and self._order["floor"]
        earlier = [
            each
            for each in (self._checked(has_ended=False)["faults"] if self._order else ())
            if "unless_tensor" not in each or (floor and each["unless_tensor"][0] < floor)
        ]
        found = hazards(
            [*earlier, fault] if fault else [*deadlock_faults(self.watchers), *earlier], self._lines
        )
        exchange.replace(
            self._scratch / exchange.STOPPED, json.dumps([dataclasses.astuple(hazard) for hazard in found])
        )

    def _checked(self, *, has_ended: bool) -> Checked:
        checkers = [watcher for watcher in self.watchers if isinstance(watcher, Checker)]

        def in_order(ledgers: Any) -> list[Fault]:
            found = (entry for ledger in ledgers for entry in ledger.faults(has_ended=has_ended))
            return [fault for _, fault in sorted(found, key=lambda entry: entry[0])]

        return Checked(
            faults=in_order(checker.ledger for checker in checkers),
            suspects=in_order(checker.pages.suspects for checker in checkers),
            accesses=[access for checker in checkers for access in checker.extents.accesses()],
            unknown_kernels=any(checker.has_unknown_kernel for checker in checkers),
        )

    def _progress(self, cycles: int, core_cycles: int) -> str:
        """The supervisor takes a text that changes for a case that moves."""
        if cycles - self.last_work < _QUIET_CYCLES:
            if self.last_work != self._reported_work:
                self._reported_work, self._left = self.last_work, self.time_left.text(core_cycles)
            return f"launch {self._launches} is at simulated cycle {self.last_work:,}{self._left}"
        return self._quiet(self._launches, self.last_work)

    @functools.lru_cache(1)  # noqa: B019 (there is one observer)
    def _quiet(self, launch: int, since: int) -> str:
        said = f"no data has moved since simulated cycle {since:,} of launch {launch}"
        for processor, place in self._deadlocks.running():
            if line := self._lines.line(processor.site(place)):
                who = f"{processor.title} on {processor.watcher.name}"
                return f"{said}, and {who} keeps running near {line.source}"
        return said

    def _name_memories(self, core: Core) -> None:
        if not self._l1_base and (path := self._scratch / exchange.BANKS).exists():
            chip: Chip = json.loads(path.read_text())
            self._l1_base = chip["l1_base"]
            for place, name in chip["banks"]:
                core.tile.noc0_router.resolve_destination(tuple(place)).interface.memory.name = name
