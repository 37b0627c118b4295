"""A RISC-V that goes round a loop with one load in it need only repeat that load, until its value changes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ttprobe_wolfpine.server.riscv.processor import Processor

_NOC_AND_STREAM_REGISTERS = range(0xFFB20000, 0xFFB80000)
_SEMAPHORES = range(0xFFE80020, 0xFFE80040)
_load = Processor._load


def _reader(processor: Processor, address: int) -> Callable[[], Any] | None:
    """None where a read has an effect, as that of a mailbox does."""
    if address < len(processor.l1):
        return functools.partial(processor.l1.cast("I").__getitem__, address >> 2)
    if address in _NOC_AND_STREAM_REGISTERS or address in _SEMAPHORES:
        device, offset, _ = processor._locate(address)
        return functools.partial(device.read, offset, 4)
    return None


def _watch(processor: Any, read: Callable[[], Any], since: int, period: int) -> None:
    value = read()

    def tick(cycle: int) -> None:
        if read() == value:
            processor.next_issue = cycle + period
        else:
            processor.stop_watching()
            processor.delay(cycle - since)
            processor.tick(cycle)

    processor.tick, processor.next_issue = tick, since + period


def _load_or_watch(processor: Any, address: int, width: int, rd: int, cycle: int) -> bool:
    if 0xFFB00000 <= address < 0xFFB10000:  # its own memory, which nothing else changes
        return _load(processor, address, width, rd, cycle)
    place, last = (processor.pc, address, processor.effects), processor.last_load
    if place != last[0] or processor.caches_data:
        processor.last_load = (place, cycle, 0, None, None)
    elif read := last[4] or _reader(processor, address):
        _, then, period, state, _ = last
        now = (read(), *processor.x[:32])
        if cycle - then == period and now == state:
            _watch(processor, read, cycle, period)
            return False
        processor.last_load = (place, cycle, cycle - then, now, read)
    if not (is_done := _load(processor, address, width, rd, cycle)):
        processor.last_load = _NO_LOAD
    return is_done


_NO_LOAD = (None, 0, 0, None, None)


def apply() -> None:
    Processor.last_load = _NO_LOAD  # type: ignore[attr-defined]
    Processor._load = _load_or_watch  # type: ignore[method-assign,assignment]
