"""The packer is as fast as its writes to L1, and a thread that waits for it also waits for its pipeline."""

from __future__ import annotations

from typing import Any

from ttprobe_wolfpine.server.fixes.packer.unit import Packed, Packer
from ttprobe_wolfpine.server.patching import around

_BYTES_PER_CYCLE = 128
_PIPELINE_CYCLES = 17


def cycles(packed: Packed) -> int:
    """A 32-bit row takes two reads of Dst, and adding to L1 a read as well as the write."""
    writing = packed.bytes_written * (1 + packed.accumulated) // _BYTES_PER_CYCLE
    return max(1 + packed.reads_32_bits, writing)


def apply() -> None:
    @around(Packer, "handle_pacr")
    def pack(original: Any, unit: Any, instruction: Any, thread: int, arguments: Any) -> None:
        original(unit, instruction, thread, arguments)
        accepted, taken = unit.backend.now() - 1, cycles(unit.packed)
        unit.occupy_for(accepted, taken)
        unit._pipeline_exit[thread] = accepted + taken + _PIPELINE_CYCLES
