"""The state of the unit's 32 lanes: registers, flags, configuration and random numbers."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ttprobe_wolfpine.server.fixes.vector.instruction import Instruction
from ttprobe_wolfpine.server.fixes.vector.words import Mask, Words, filled, float_bits

# Bits of a lane's configuration.
FP16_HAS_INFINITY = 0
NO_TEMPLATE_LOADS = 1
TRACK_INDEX = 2
LOAD_INDEX = 3
BLOCK_STORE = 4
BLOCK_LOAD = 5
LOAD_ODD_COLUMNS = 6
STORE_ODD_COLUMNS = 7
REVERSE_SWAP = 8
_ROW_MASK = 12

EVERY_LANE: Mask = np.ones((4, 8), bool)
NO_LANE: Mask = ~EVERY_LANE
ROW, COLUMN = np.indices((4, 8), np.uint32)
_CONSTANTS = {8: 0.8373, 10: 1.0, 11: -1.0, 12: 1 / 512, 13: -0.67487759, 14: -0.34484843}


def _next_random(state: Any) -> Any:
    return state >> 1 | (state >> 31 ^ state >> 21 ^ state >> 1 ^ state ^ 1) % 2 << 31


@functools.lru_cache(16)
def _seeded(seed: int) -> Words:
    """The lanes hold one sequence, two steps apart. The documentation is silent here; this is as on ttsim."""
    sequence = [seed]
    for _ in range(96):
        sequence.append(_next_random(sequence[-1]))
    return np.array(sequence[:32:-2], np.uint32).reshape(4, 8)


class Lanes:
    """Only `registers` and `config` change in place, so every other array can be shared."""

    def __init__(self) -> None:
        self.registers: Words = np.zeros((16, 4, 8), np.uint32)
        for register, value in _CONSTANTS.items():
            self.registers[register] = float_bits(value)
        self.registers[15] = 2 * (8 * ROW + COLUMN)
        self.config = [0] * 32
        self.options: dict[int, Mask] = {}
        """For each bit of the configuration that is set anywhere, the lanes that have it."""
        self.stack: list[tuple[Mask, bool]] = []
        self._random = filled(0)
        self._draws_behind = filled(0)
        self._unmasked = EVERY_LANE
        self.set_condition(EVERY_LANE, True)

    def set_condition(self, flags: Mask, uses_flags: bool) -> None:
        self.flags, self.uses_flags = flags, uses_flags
        self.enabled: Mask = flags & self._unmasked if uses_flags else self._unmasked

    def set_flags(self, flags: Mask) -> None:
        """Lanes that are not enabled keep theirs."""
        self.set_condition(np.where(self.enabled, flags, self.flags), self.uses_flags)

    def write(self, register: int, value: Any, where: Mask | None = None) -> None:
        """Writes the enabled lanes, unless told which. Registers from 8 on are constants, and ignore it."""
        if register < 8:
            np.copyto(self.registers[register], value, "unsafe", self.enabled if where is None else where)

    def write_result(self, op: Instruction, value: Any, where: Mask | None = None) -> None:
        """Writes a computed value, which silicon corrupts in a register that is tracking indices."""
        if TRACK_INDEX in self.options and 4 <= op.vd < 8:
            raise NotImplementedError(
                f"{op.name} with a result in register {op.vd} while indices are tracked"
            )
        self.write(op.vd, value, where)

    def seed(self, seed: int) -> None:
        self._random, self._draws_behind = _seeded(seed), filled(0)

    def skip_draw(self) -> None:
        """Moves the enabled lanes on. Few kernels ever look, so the steps wait for the next draw."""
        self._draws_behind = self._draws_behind + self.enabled

    def draw(self) -> Words:
        for step in range(self._draws_behind.max()):
            self._random = np.where(self._draws_behind > step, _next_random(self._random), self._random)
        self._draws_behind = self.enabled.astype(np.uint32)
        return self._random

    def config_words(self) -> Words:
        return np.array(self.config, np.uint32).reshape(4, 8)

    def set_config(self, words: Words) -> None:
        self.config[:] = words.ravel().tolist()
        anywhere = int(np.bitwise_or.reduce(words, None))
        self.options = {bit: words >> bit & 1 != 0 for bit in range(_ROW_MASK) if anywhere >> bit & 1}
        self._unmasked = words >> _ROW_MASK + ROW & 1 == 0
        self.set_condition(self.flags, self.uses_flags)


def configure(lanes: Lanes, op: Instruction) -> None:
    """SFPCONFIG gives each column of lanes what its first lane has, and heeds only that lane's flag."""
    immediate = op.mode & 1
    chosen = lanes.flags[0] if lanes.uses_flags else EVERY_LANE[0]
    if op.mode & 8:
        chosen = chosen & (op.imm16 >> 2 * COLUMN[0] & 1 != 0)
    value = lanes.registers[0, 0]
    if 11 <= op.vd <= 14:
        value = filled(float_bits(_CONSTANTS[op.vd])) if immediate else value
        np.copyto(lanes.registers[op.vd], value, where=chosen)
    elif op.vd == 15:
        old = lanes.config_words()
        value = filled(op.imm16) if immediate else value & 0x3FFFF
        new = (value, old | value, old & value, old ^ value)[op.mode >> 1 & 3]
        lanes.set_config(np.where(chosen, new | old & 0x30000 if immediate else new, old))
    # The other targets matter only to SFPLOADMACRO, which is refused.
