"""Looks ahead, with no effect, to tell when a RISC-V only polls memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ttprobe_wolfpine.server.riscv import decoding
from ttprobe_wolfpine.server.riscv.decoding import DECODED, MASK, SINK, signed
from ttprobe_wolfpine.server.riscv.ports import region_of
from ttprobe_wolfpine.server.riscv.processor import LOCAL_RAM, Processor

_MOST_STEPS, _MOST_STEPS_WITH_STORES = 100, 1000
_OWN_MEMORY = range(LOCAL_RAM, LOCAL_RAM + 0x10000)

State = tuple[int, tuple[int, ...]]
"""The program counter and the registers."""
Read = Callable[[int, int], int | None]


class Loop(NamedTuple):
    start: State
    """At its lowest address."""
    polled: dict[int, int]
    """The addresses that it reads, other than its own memory, and the first instruction to read each."""


class Poll:
    """A RISC-V as it is now, kept to ask what it would do with another value at one address."""

    __slots__ = ("_address", "_effects", "_l1", "_local", "_peek", "_state")

    def __init__(self, processor: Processor, address: int, *, live: bool = False) -> None:
        """With `live`, the other registers are read too, so it must be asked at once."""
        self._peek = processor.peek if live else None
        self._address, self._l1, self._local = address, processor.l1, bytes(processor.local)
        self._state, self._effects = _state_of(processor), processor.effects

    def is_repeated_by(self, processor: Processor) -> bool:
        """Whether it has only gone round its loop since."""
        return (processor.pc, processor.effects) == (self._state[0], self._effects)

    def would_wait(self, value: int) -> bool:
        def read(address: int, size: int) -> int | None:
            if address == self._address:
                return value & MASK
            if self._peek and region_of(address):
                return self._peek(address)
            return _plain(self._l1, self._local, address, size)

        loop = _loop(self._l1, self._state, read, may_store=self._peek is not None)
        return loop is not None and self._address in loop.polled


def start_of_wait(processor: Processor) -> State | None:
    """Where its loop starts, if it would go round for ever and read nothing but memory."""
    loop = _loop(
        processor.l1, _state_of(processor), lambda *where: _plain(processor.l1, processor.local, *where)
    )
    return loop and loop.start


def loop_of(processor: Processor, *, may_store: bool = True) -> Loop | None:
    """The loop that it would go round for ever, if no memory or register changed.

    With `may_store`, it may use its own memory, as for a call, and store in L1 what is there already.
    """

    def read(address: int, size: int) -> int | None:
        if region_of(address):
            return processor.peek(address) & (1 << 8 * size) - 1
        return _plain(processor.l1, processor.local, address, size)

    return _loop(processor.l1, _state_of(processor), read, may_store=may_store)


def _state_of(processor: Processor) -> State:
    return processor.pc, (*processor.x[:SINK], 0)


def _plain(l1: memoryview, local: memoryview | bytes, address: int, size: int) -> int | None:
    memory, offset = (l1, address) if address < LOCAL_RAM else (local, address - LOCAL_RAM)
    return int.from_bytes(memory[offset : offset + size], "little") if offset + size <= len(memory) else None


class _Memory:
    """What a loop reads, with its own stores laid over that."""

    def __init__(self, read: Read, *, may_store: bool) -> None:
        self._read, self._may_store = read, may_store
        self.stored: dict[int, int] = {}
        self.shared: list[int] = []
        """The addresses that it has read outside its own memory."""

    def load(self, address: int, size: int) -> int | None:
        if address not in _OWN_MEMORY:
            self.shared.append(address)
        if (value := self._read(address, size)) is None or not self.stored:
            return value
        held = enumerate(value.to_bytes(4, "little")[:size], address)
        return int.from_bytes(bytes(self.stored.get(at, byte) for at, byte in held), "little")

    def store(self, address: int, size: int, value: int) -> bool:
        """Whether it would go unnoticed by all else."""
        if not self._may_store:
            return False
        if address not in _OWN_MEMORY:
            return address < LOCAL_RAM and self._read(address, size) == value & (1 << 8 * size) - 1
        self.stored.update(enumerate(value.to_bytes(4, "little")[:size], address))
        return True


def _loop(code: memoryview, state: State | None, read: Read, *, may_store: bool = False) -> Loop | None:
    seen: dict[tuple[State, tuple[int, ...]], int] = {}
    memory, loads = _Memory(read, may_store=may_store), list[tuple[int, int, int]]()
    for step in range(_MOST_STEPS_WITH_STORES if may_store else _MOST_STEPS):
        if not state:
            break
        if (first := seen.setdefault((state, (*memory.stored.values(),)), step)) != step:
            polled: dict[int, int] = {}
            for pc, address in sorted((pc, address) for when, pc, address in loads if when >= first):
                polled.setdefault(address, pc)
            return Loop(min(each for each, _ in list(seen)[first:]), polled)
        pc, state = state[0], _step(code, memory, *state)
        if memory.shared:
            loads.append((step, pc, memory.shared.pop()))
    return None


def _step(code: memoryview, memory: _Memory, pc: int, x: tuple[int, ...]) -> State | None:
    """None for an instruction that does more than compute or use that memory."""
    kind, rd, rs1, rs2, immediate, detail = DECODED[int.from_bytes(code[pc : pc + 4], "little")]
    following, value = pc + 4, 0
    if kind == decoding.CONSTANT:
        value = detail(x[rs1], immediate)
    elif kind in (decoding.REGISTERS, decoding.MULTIPLY):
        value = detail(x[rs1], x[rs2])
    elif kind == decoding.BRANCH:
        following = pc + immediate if detail(x[rs1], x[rs2]) else following
    elif kind == decoding.JUMP:
        following, value = pc + immediate, following
    elif kind == decoding.JUMP_TO:
        following, value = x[rs1] + immediate & MASK - 1, following
    elif kind == decoding.LOAD:
        if (loaded := memory.load(x[rs1] + immediate & MASK, size := 1 << (detail & 3))) is None:
            return None
        value = signed(loaded, 8 * size) & MASK if detail < 4 else loaded & (1 << 8 * size) - 1
    elif kind == decoding.STORE:
        if not memory.store(x[rs1] + immediate & MASK, 1 << (detail & 3), x[rs2]):
            return None
    elif kind != decoding.FENCE:
        return None
    return following, x if rd == SINK else (*x[:rd], value, *x[rd + 1 :])
