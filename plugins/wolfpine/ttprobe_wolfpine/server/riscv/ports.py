"""The registers of a core's devices, as a RISC-V reaches them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from framework.memory.memory import MemoryStall

NOC_REGISTERS = range(0xFFB20000, 0xFFB40000)
STREAM_REGISTERS = range(0xFFB40000, 0xFFB80000)
TENSIX_SEMAPHORES = range(0xFFE80020, 0xFFE80040)
MAILBOXES_END = 0x4000

MAILBOXES, L1, NOC, STREAMS, SEMAPHORES, FIRST_THREAD = (1 << bit for bit in range(6))
"""The regions that a RISC-V may poll. Reading them has no effect, as reading a mailbox register has."""
ANY_L1, EVERYWHERE = MAILBOXES | L1, 8 * FIRST_THREAD - 1


class Port(NamedTuple):
    load: Callable[[int], int | None]
    """From a size in bytes, to a value that may be wider. None if the RISC-V must try again."""
    store: Callable[[int, int], bool]
    """From a value and its size, to whether it was taken."""
    latency: int
    region: int


def region_of(register: int) -> int:
    if register in NOC_REGISTERS:
        return NOC
    return STREAMS if register in STREAM_REGISTERS else SEMAPHORES if register in TENSIX_SEMAPHORES else 0


def plain_port(device: Any, offset: int, latency: int, region: int) -> Port:
    def load(size: int) -> int | None:
        data = device.read(offset, size)
        return None if data is MemoryStall else int.from_bytes(data[:size], "little")

    def store(value: int, size: int) -> bool:
        return device.write(offset, value.to_bytes(size, "little"), None) is not MemoryStall

    return Port(load, store, latency, region)
