"""A run of MVMULs on the same banks is timed as a whole, and computed in one call.

Until the run ends, the core's state stands at its start. Whatever could tell the difference first brings it
up to date: a look at Dst, another thread's use of the matrix unit, or a change to its configuration.
"""

from __future__ import annotations

import bisect
import operator
from typing import Any, NamedTuple

import numpy as np
from framework.pe.tensix.backend import TensixBackend
from framework.pe.tensix.backends.config import TensixBackendConfigurationUnit

from ttprobe_wolfpine.server.costs.matrix import WRITE_CYCLES, block_of
from ttprobe_wolfpine.server.fixes.matrix.dst import Rows
from ttprobe_wolfpine.server.fixes.matrix.formats import Formats, formats
from ttprobe_wolfpine.server.riscv.processor import WHEN_WOKEN
from ttprobe_wolfpine.server.shortcuts import multiplying
from ttprobe_wolfpine.server.shortcuts.stages import MATRIX, ONLY_THREADS

_MVMUL, _KEPT_BITS = 0x26 << 24, 0xFFC80000
"""One that gives no bank back, and takes eight rows of SrcB."""
_FEWEST, _MOST = 4, 64
_MOST_PLANS = 4096
_LAST_FORMAT_WORD = 6
_COUNTERS = ("SrcA", "SrcA_Cr", "SrcB", "SrcB_Cr", "Dst", "Dst_Cr", "FidelityPhase")
_counters_of = operator.attrgetter(*_COUNTERS)


class _Plan(NamedTuple):
    steps: Any
    """For each instruction: its first rows of SrcA and SrcB, its phase, and its eight rows of Dst."""
    issues: list[int]
    """The cycle of each, counted from the first's."""
    blocks: list[int]
    counters: list[tuple[int, ...]]
    """After each."""
    arithmetic: tuple[Any, ...]


_plans: dict[tuple[Any, ...], _Plan | None] = {}


class Burst:
    __slots__ = ("_computed", "_plan", "_start", "_tensix", "end", "front")

    def __init__(self, tensix: Any, front: Any, plan: _Plan, cycle: int) -> None:
        self._tensix, self.front, self._plan, self._start = tensix, front, plan, cycle
        self._computed = 0
        self.end = cycle + plan.issues[-1] + 1

    def cycle_of(self, index: int) -> int:
        """In which that instruction issues."""
        issues = self._plan.issues
        return self._start + issues[index] if index < len(issues) else WHEN_WOKEN

    def compute(self, cycle: int) -> int:
        """An instruction has its effect as the cycle after its issue begins. Returns how many have had it."""
        count, backend = bisect.bisect_left(self._plan.issues, cycle - self._start), self._tensix.backend
        if count > self._computed:
            unit, dst = backend.matrix_unit, backend.stale_dst
            a, b = backend.srcA[unit.srcABank].data, backend.srcB[unit.srcBBank].data
            plan = self._plan
            multiplying.compiled.multiply_run(
                a, b, dst.dstBits, dst.dstRowValid, plan.steps, self._computed, count, *plan.arithmetic
            )
            self._computed = count
        return count

    def commit(self, cycle: int) -> None:
        tensix, front, plan = self._tensix, self.front, self._plan
        count, backend, tensix.burst = self.compute(cycle), tensix.backend, None
        front.waits_for = ONLY_THREADS
        if not count:
            return
        unit, at = backend.matrix_unit, backend.rwc[front.number]
        at.SrcA, at.SrcA_Cr, at.SrcB, at.SrcB_Cr, at.Dst, at.Dst_Cr, at.FidelityPhase = plan.counters[
            count - 1
        ]
        for index in range(max(count - WRITE_CYCLES, 0), count):
            unit.readable_from[plan.blocks[index]] = written = self._start + plan.issues[index] + WRITE_CYCLES
        unit._pipeline_exit[front.number] = written if written > cycle else 0
        if written > cycle:
            tensix.alarm(written, MATRIX)
        unit._grant_lru.remove(front.number)
        unit._grant_lru.append(front.number)
        front.thread.skip(count)
        if sampler := backend.watcher.sampler:
            sampler.engines["matrix"] += count
        front.wake_pusher()

    def interrupt(self) -> None:
        """The rest goes one by one, or in another run."""
        tensix, front = self._tensix, self.front
        self.commit(cycle := tensix.backend.now())
        if tensix.turn > front.number:
            front.issue(cycle, may_burst=False)
        tensix.soon |= ONLY_THREADS
        tensix.due = 0


def begin(tensix: Any, front: Any, cycle: int) -> bool:
    """The instruction at the thread's gate could issue now, as far as the gate is concerned."""
    backend, words, places = tensix.backend, front.gate, front.thread.places[-1]
    unit = backend.matrix_unit
    if not multiplying.compiled:
        return False
    if unit.next_instruction or unit.busy_until is not None or unit._starved_threads:
        return False
    count = 0
    for word in words[:_MOST]:
        if word & _KEPT_BITS != _MVMUL:
            break
        count += 1
    # A profile sees the thread at the instruction that issues next, which must be in one place throughout.
    while backend.watcher.sampler and count and (count == len(places) or places[count] is not places[0]):
        count -= 1
    if count < _FEWEST:
        return False

    dst, kind, thread = backend.stale_dst, formats(unit, front.number), front.number
    key = (
        *words[:count],
        *backend.config_unit.threadConfig[thread],
        *_counters_of(backend.rwc[thread]),
        *(kind, dst.dest_remap_addrs, dst.dest_swizzle_32b),
    )
    if not (plan := _plans.get(key)) and key not in _plans:
        if len(_plans) == _MOST_PLANS:
            _plans.clear()
        plan = _plans[key] = _plan(backend, thread, words[:count], kind)
    if not plan:
        return False
    for index in range(_FEWEST):
        if unit.readable_from[plan.blocks[index]] > cycle + plan.issues[index]:
            return False
    tensix.burst = Burst(tensix, front, plan, cycle)
    tensix.alarm(tensix.burst.end, ONLY_THREADS)
    return True


def _plan(backend: Any, thread: int, words: list[int], kind: Formats) -> _Plan | None:
    if kind.integer or kind.stochastic or not kind.flush:
        return None
    unit, at = backend.matrix_unit, backend.rwc[thread]
    before, steps, issues, blocks, counters = _counters_of(at), [], [-1], [], []
    readable_from: dict[int, int] = {}
    try:
        for word in words:
            rows = Rows(backend.stale_dst, word + kind.dst_base + at.Dst & 1016, 8, kind.wide)
            steps.append(
                [at.SrcA & 48, at.SrcB & 56, unit.determine_fidelity_phase(thread, at), *rows.numbers]
            )
            blocks.append(block := block_of(backend, thread, word))
            issues.append(max(issues[-1] + 1, readable_from.get(block, 0)))
            readable_from[block] = issues[-1] + WRITE_CYCLES
            at.applyAddrMod(thread, word >> 14 & 7)
            counters.append(_counters_of(at))
    except NotImplementedError:  # it is raised again at the instruction itself
        return None
    finally:
        vars(at).update(zip(_COUNTERS, before, strict=True))
    return _Plan(np.array(steps), issues[1:], blocks, counters, multiplying.compiled.arithmetic_of(kind))


def _current_dst(backend: Any) -> Any:
    if (tensix := backend.tensix) and tensix.burst:
        tensix.burst.compute(backend.now())
    return backend.stale_dst


def apply() -> None:
    TensixBackend.tensix = None
    TensixBackend.dst = property(_current_dst, lambda backend, dst: setattr(backend, "stale_dst", dst))
    plain = TensixBackendConfigurationUnit.setConfig

    def configure(unit: Any, state: int, index: int, value: int, thread: int | None = None) -> None:
        is_the_matrix_units = index <= _LAST_FORMAT_WORD or index == unit.dest_access_cfg_idx
        if is_the_matrix_units and (tensix := unit.backend.tensix) and tensix.burst:
            tensix.burst.interrupt()
        plain(unit, state, index, value, thread)

    TensixBackendConfigurationUnit.setConfig = configure
