"""Ticks only those of a core's 27 units that have work. Most have none in most cycles."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from framework.device.clock import TileClock
from framework.pe.tensix.backends.matrix import MatrixUnit

from ttprobe_wolfpine.server.patching import around
from ttprobe_wolfpine.server.riscv.processor import Processor

_IN_PIPELINE = "{unit}.next_instruction or {unit}.busy_until is not None or any({unit}._pipeline_exit)"
_HAS_WORK = {
    "MatrixUnit": _IN_PIPELINE,
    "VectorUnit": _IN_PIPELINE,
    "MiscellaneousUnit": _IN_PIPELINE,
    "PackerUnit": _IN_PIPELINE,
    "ScalarUnit": _IN_PIPELINE + " or {unit}.stalled",
    "TensixSyncUnit": _IN_PIPELINE + " or {unit}.blocked_mutex",
    "MoverUnit": _IN_PIPELINE + " or {unit}.tdma_commands",
    "TensixBackendConfigurationUnit": _IN_PIPELINE + " or {unit}.prev_cycle_setc16_or_wrcfg",
    "TensixMOPExpander": "{unit}.frontend.mop_instruction_fifo",
    "TensixReplayExpander": "{unit}.frontend.replay_instruction_fifo",
    "WaitGate": "{unit}.frontend.wait_gate_instruction_fifo or {unit}.latchedWaitInstruction is not None"
    " or {unit}.latch_wait or {unit}.mutex_stall or {unit}.backend_enforced_stall",
    "TDMA": "{unit}.command_queue",
    "NUI": "{unit}.next_arrival is not None or {unit}.noc_requests_to_handle"
    " or {unit}.noc_new_requests_to_handle",
}
"""By class: when its tick does anything. A unit of any other class always ticks."""


def _has_work(unit: Any) -> str:
    names = [kind.__name__ for kind in type(unit).__mro__]
    return next((_HAS_WORK[name] for name in names if name in _HAS_WORK), "True")


class _Units:
    """Stands in a clock's list for all of a core's units."""

    def __init__(self, units: list[Any]) -> None:
        # Written out as one function, since calling a test for each unit would cost as much as the tick.
        names = {f"unit{index}": getattr(unit, "processor", unit) for index, unit in enumerate(units)}
        lines = [
            f" if cycle >= {name}.next_issue: {name}.tick(cycle)"
            if isinstance(unit, Processor)
            else f" if {_has_work(unit).format(unit=name)}: {name}.clock_tick(cycle)"
            for name, unit in names.items()
        ]
        exec("def tick(cycle):\n" + "\n".join(lines), names)
        self.clock_tick: Callable[[int], None] = names["tick"]


def apply() -> None:
    @around(TileClock, "__init__")
    def bundle(original: Any, clock: Any, *args: Any, **kwargs: Any) -> None:
        original(clock, *args, **kwargs)
        if any(isinstance(unit, MatrixUnit) for unit in clock.clock_items):
            clock.clock_items = [_Units(clock.clock_items)]
