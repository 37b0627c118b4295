"""A block of Dst cannot be read for four cycles after it was written (Dst.md in the ISA documentation)."""

from __future__ import annotations

from typing import Any

from framework.pe.tensix.util import TensixInstructionDecoder

from ttprobe_wolfpine.server.fixes.matrix.unit import Matrix
from ttprobe_wolfpine.server.patching import around

WRITE_CYCLES = 5
_ADD_TO_DST = 1 << 21
_READS = frozenset(("MVMUL", "DOTPV", "GAPOOL", "GMPOOL", "ELWMUL", "MOVD2A", "MOVD2B"))
_ADDS = frozenset(("ELWADD", "ELWSUB"))
_WRITES = _READS - {"MOVD2A", "MOVD2B"} | _ADDS | {"MOVA2D", "MOVB2D"}


def block_of(backend: Any, thread: int, word: int) -> int:
    offset = backend.getThreadConfigValue(thread, "DEST_TARGET_REG_CFG_MATH_Offset")
    return int(word + offset + backend.rwc[thread].Dst & 1023) >> 3


def apply() -> None:
    @around(Matrix, "__init__")
    def start(original: Any, unit: Any, backend: Any) -> None:
        original(unit, backend)
        unit.readable_from = [0] * 128

    @around(Matrix, "issueInstruction")
    def issue(original: Any, unit: Any, word: int, thread: int) -> Any:
        name, backend = TensixInstructionDecoder.getInstructionInfo(word)["name"], unit.backend
        if name not in _WRITES and name not in _READS:
            return original(unit, word, thread)
        block, now = block_of(backend, thread, word), backend.now()
        if unit.readable_from[block] > now and (name in _READS or (name in _ADDS and word & _ADD_TO_DST)):
            return unit._refuse("unit_busy")
        if (is_accepted := original(unit, word, thread)) and name in _WRITES:
            unit.readable_from[block] = now + WRITE_CYCLES
        return is_accepted
