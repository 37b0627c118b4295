"""Ticks only those of a core's 27 units that have work. Most have none in most cycles."""

from __future__ import annotations

from typing import Any

from framework.device.tiles import TensixTile
from framework.pe.tensix.frontend import WaitGate

from ttprobe_wolfpine.server.patching import around

_IN_PIPELINE = "{unit}.next_instruction or {unit}.busy_until is not None or {unit}._pipeline_exit != EMPTY"
_HAS_WORK = {
    "MatrixUnit": _IN_PIPELINE,
    "VectorUnit": _IN_PIPELINE,
    "MiscellaneousUnit": _IN_PIPELINE,
    "PackerUnit": _IN_PIPELINE,
    "UnPackerUnit": _IN_PIPELINE + " or {unit}.blocked or {unit}._deferred_dvalid is not None",
    "ScalarUnit": _IN_PIPELINE + " or {unit}.stalled",
    "TensixSyncUnit": _IN_PIPELINE + " or {unit}.blocked_mutex",
    "MoverUnit": _IN_PIPELINE + " or {unit}.tdma_commands",
    "TensixBackendConfigurationUnit": _IN_PIPELINE + " or {unit}.prev_cycle_setc16_or_wrcfg",
    "TensixMOPExpander": "{unit}.frontend.mop_instruction_fifo",
    "TensixReplayExpander": "{unit}.frontend.replay_instruction_fifo",
    "WaitGate": "{unit}.frontend.wait_gate_instruction_fifo or {unit}.latchedWaitInstruction is not None"
    " or {unit}.latch_wait or {unit}.mutex_stall or {unit}.backend_enforced_stall",
    "TDMA": "{unit}.command_queue",
}
"""By class: when its tick does anything. A unit of any other class always ticks."""

# One function, since calling a test for each unit would cost as much as the tick.
_TICK = """def tick(cycle):
 if core.is_resting: return slow_tick(cycle)
 if core.has_tensix_work:
  busy = False
{units}
  core.has_tensix_work = busy
{processors}
"""


def _has_work(unit: Any) -> str:
    names = [kind.__name__ for kind in type(unit).__mro__]
    return next((_HAS_WORK[name] for name in names if name in _HAS_WORK), "True")


def _tick_of(tile: Any) -> Any:
    units = {f"unit{n}": unit for n, unit in enumerate([*tile.tensix_coprocessor.getClocks(), tile.tdma])}
    processors = {f"riscv{n}": processor for n, processor in enumerate(tile.core.processors)}
    source = _TICK.format(
        units="\n".join(
            f"  if {_has_work(unit).format(unit=name)}: {name}.clock_tick(cycle); busy = True"
            for name, unit in units.items()
        ),
        processors="\n".join(f" if cycle >= {name}.next_issue: {name}.tick(cycle)" for name in processors),
    )
    names = {**units, **processors, "core": tile.core, "slow_tick": tile.clock.clock_tick, "EMPTY": [0] * 3}
    exec(source, names)
    return names["tick"]


def apply() -> None:
    @around(TensixTile, "_bind_clock")
    def bundle(original: Any, tile: Any, clock: Any) -> None:
        original(tile, clock)
        clock.clock_tick = _tick_of(tile)

    @around(WaitGate, "_note_latched_wait")
    def note(original: Any, gate: Any, cycle: int) -> None:
        if gate.perf_counters is not None and gate.perf_counters.instrn_running:
            original(gate, cycle)
