"""The address counters of the unpackers and the packer, at Blackhole's widths.

wolfpine's never wrap, and its SETADCZW writes W's value into Z.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from framework.pe.tensix import backend
from framework.pe.tensix.backends.misc import MiscellaneousUnit

MASKS = {"X": (1 << 18) - 1, "Y": (1 << 13) - 1, "Z": (1 << 13) - 1, "W": (1 << 13) - 1}


class _Request(NamedTuple):
    thread: int | None
    """Whose counters, if not the issuing thread's."""
    operands: tuple[tuple[int, int, str, int], ...]
    """A unit (unpacker 0, unpacker 1, packer), a channel, an axis and a number for each counter."""


@functools.lru_cache(1 << 12)
def _decode(name: str, word: int) -> _Request:
    if name == "SETADC":
        other_thread = word >> 16 & 3
        numbers = [(word >> 20 & 1, "XYZW"[word >> 18 & 3], word & 0x3FFFF)]
    elif name == "SETADCXX":
        other_thread = 0
        numbers = [(0, "X", word & 0x3FF), (1, "X", word >> 10 & 0x3FF)]
    else:
        other_thread = word >> 18 & 3
        axes = name[-2:]
        numbers = [
            (slot // 2, axes[slot % 2], word >> 6 + 3 * slot & 7)
            for slot in range(4)
            if name.startswith("INC") or word >> slot & 1
        ]
    operands = tuple((unit, *number) for unit in range(3) if word >> 21 + unit & 1 for number in numbers)
    return _Request(other_thread - 1 if other_thread else None, operands)


class CountingUnit(MiscellaneousUnit):  # type: ignore[misc]
    """Each counter has a mark (`X_Cr`), to which it returns as a carriage does."""

    def _operands(self, instruction: dict[str, Any], thread: int) -> list[tuple[Any, str, int]]:
        request = _decode(instruction["name"], instruction["raw_instruction"])
        counters = self.backend.adc[thread if request.thread is None else request.thread]
        units = (*counters.Unpacker, counters.Packers)
        return [(units[unit].Channel[index], axis, number) for unit, index, axis, number in request.operands]

    def _set(self, instruction: dict[str, Any], thread: int, _arguments: Any) -> None:
        for channel, axis, value in self._operands(instruction, thread):
            _set_with_mark(channel, axis, value)

    def _increment(self, instruction: dict[str, Any], thread: int, _arguments: Any) -> None:
        for channel, axis, step in self._operands(instruction, thread):
            setattr(channel, axis, getattr(channel, axis) + step & MASKS[axis])

    def _move_mark(self, instruction: dict[str, Any], thread: int, _arguments: Any) -> None:
        for channel, axis, step in self._operands(instruction, thread):
            _set_with_mark(channel, axis, getattr(channel, axis + "_Cr") + step)

    handle_setadc = handle_setadcxx = handle_setadcxy = handle_setadczw = _set
    handle_incadcxy = handle_incadczw = _increment
    handle_addrcrxy = handle_addrcrzw = _move_mark


def _set_with_mark(channel: Any, axis: str, value: int) -> None:
    value &= MASKS[axis]
    setattr(channel, axis, value)
    setattr(channel, axis + "_Cr", value)


def apply() -> None:
    backend.MiscellaneousUnit = CountingUnit
