"""Tells a core's watcher what the Tensix units do to L1 and to the circular buffers' counters."""

from __future__ import annotations

from typing import Any

from framework.pe.tensix.backends.thcon import ScalarUnit

from ttprobe_wolfpine.server.fixes.packer.unit import Packer
from ttprobe_wolfpine.server.fixes.unpacker.unit import Unpacker
from ttprobe_wolfpine.server.inside.buffers import counter_at
from ttprobe_wolfpine.server.patching import around

_PACR, _UNPACR, _STOREREG = 0x41, 0x42, 0x67
_REGISTERS = 0xFFB00000


class _Seen:
    """Stands for a core's memory during one instruction."""

    def __init__(self, memory: Any, watcher: Any, thread: int, opcode: int) -> None:
        self._memory, self._touches = memory, watcher.tensix_touches
        self._who = watcher.compute[thread], watcher.threads[thread].latest[opcode]

    def read(self, address: int, size: int) -> Any:
        self._touches(*self._who, address, size, writes=False)
        return self._memory.read(address, size)

    def write(self, address: int, data: bytes) -> None:
        self._touches(*self._who, address, len(data), writes=True)
        self._memory.write(address, data)


def apply() -> None:
    @around(ScalarUnit, "handle_storereg")
    def store(original: Any, unit: Any, instruction: Any, thread: int, fields: Any) -> None:
        watcher = getattr(unit.backend, "watcher", None)
        if watcher and (counter := counter_at(_REGISTERS + (fields["RegAddr"] << 2))):
            value = unit.gprs.getRegisters(thread)[fields["TdmaDataRegIndex"]]
            watcher.counts(
                watcher.compute[thread], watcher.threads[thread].latest[_STOREREG], *counter, value
            )
        original(unit, instruction, thread, fields)

    @around(Unpacker, "perform_unpack_state")
    def unpack(original: Any, unit: Any, thread: int, state: Any) -> None:
        _seen(unit.backend, thread, _UNPACR, original, unit, thread, state)

    @around(Packer, "handle_pacr")
    def pack(original: Any, unit: Any, instruction: Any, thread: int, fields: Any) -> None:
        _seen(unit.backend, thread, _PACR, original, unit, instruction, thread, fields)


def _seen(backend: Any, thread: int, opcode: int, run: Any, *arguments: Any) -> None:
    memory, watcher = backend.addressable_memory, getattr(backend, "watcher", None)
    if hasattr(watcher, "tensix_touches"):
        backend.addressable_memory = _Seen(memory, watcher, thread, opcode)
    run(*arguments)
    backend.addressable_memory = memory
