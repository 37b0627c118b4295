"""One Tensix unit's tick, with all that depends on an instruction's word alone worked out once."""

from __future__ import annotations

from typing import Any

from framework.pe.tensix.backends.backend_base import TensixBackendUnit
from framework.pe.tensix.util import TensixInstructionDecoder

MATRIX, SCALAR, VECTOR, MISC, SYNC, MOVER, CONFIGURATION, PACKER = (1 << bit for bit in range(8))
"""In the order in which wolfpine ticks them."""
UNPACKERS, TDMA, ONLY_THREADS = 3 << 8, 1 << 10, 1 << 11
ALL_UNITS = TDMA - 1

_UNFINISHED = {
    SCALAR: "stalled",
    SYNC: "blocked_mutex",
    MOVER: "tdma_commands",
    CONFIGURATION: "prev_cycle_setc16_or_wrcfg",
}
"""While this attribute is true, the unit needs every cycle."""
_MOST_WORDS = 1 << 16
_plain_tick = TensixBackendUnit.clock_tick
_known: dict[int, tuple[Any, ...]] = {}


class Stage:
    __slots__ = ("_exits", "_is_unpacker", "_tick", "_unfinished", "bit", "unit")

    def __init__(self, unit: Any, bit: int) -> None:
        self.unit, self.bit, self._tick, self._exits = unit, bit, unit.clock_tick, unit._pipeline_exit
        self._unfinished, self._is_unpacker = _UNFINISHED.get(bit), bit & UNPACKERS

    def tick(self, tensix: Any, cycle: int) -> None:
        """Ticks the unit, and asks for the next cycles in which it would do anything by itself."""
        unit, bit = self.unit, self.bit
        self._tick(cycle)
        if unit.busy_until is not None:
            tensix.alarm(min(unit.busy_groups.values()), bit)
        for deadline in filter(None, self._exits):
            tensix.alarm(deadline, bit)
        if self._is_unpacker:
            if unit._deferred_dvalid_cycle is not None:
                tensix.alarm(unit._deferred_dvalid_cycle, bit)
        elif self._unfinished and getattr(unit, self._unfinished):
            tensix.soon |= bit


def _describe(unit: Any, word: int, thread: int) -> tuple[Any, ...] | None:
    """None if its time depends on more than the word, or the unit would refuse it."""
    info = TensixInstructionDecoder.getInstructionInfo(word)
    name, model = info["name"], unit.cost_model
    if name not in unit.opcode_to_method_map or info["ex_resource"] == "XMOV":
        return None
    if len(_known) == _MOST_WORDS:
        _known.clear()
    _known[word] = known = (
        getattr(type(unit), unit.opcode_to_method_map[name]),
        info,
        info["instr_args"],
        unit.instruction_occupancy(name, thread) or 0,
        unit.instruction_group(name),
        (model and model.latency(name)) or 0,
    )
    return known


def _tick(self: Any, cycle: int) -> None:
    queue, exits = self.next_instruction, self._pipeline_exit
    known = None
    if queue:
        word, thread = queue[0]
        if len(queue) > 1 or not (known := _known.get(word) or _describe(self, word, thread)):
            _plain_tick(self, cycle)
            return
    if self.busy_until is not None:
        if self.busy_until <= cycle:
            self.busy_until = None
            self.busy_groups.clear()
        else:
            self._release_expired(cycle)
    if exits[0] or exits[1] or exits[2]:
        exits[:] = [deadline if deadline > cycle else 0 for deadline in exits]
    if known:
        queue.clear()
        carry_out, info, fields, occupancy, group, latency = known
        carry_out(self, info, thread, fields)
        if occupancy > 1:
            self.occupy_for(cycle - 1, occupancy, group)
        if latency > 1 and cycle - 1 + latency > exits[thread]:
            exits[thread] = cycle - 1 + latency


def apply() -> None:
    TensixBackendUnit.clock_tick = _tick
