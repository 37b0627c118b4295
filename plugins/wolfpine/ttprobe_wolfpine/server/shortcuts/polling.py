"""A RISC-V that goes round a loop with one load in it need only repeat that load, until its value changes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ttprobe_wolfpine.server.riscv.processor import LOCAL_RAM, Processor
from ttprobe_wolfpine.server.riscv.waiting import is_plain_register

_LOCAL_RAM_END = LOCAL_RAM + 0x10000
_load = Processor._load


class _Load(NamedTuple):
    place: tuple[int, int, int] | None = None
    cycle: int = 0
    period: int = 0
    state: tuple[Any, ...] | None = None
    read: Callable[[], Any] | None = None


_NO_LOAD = _Load()


def _reader(processor: Processor, address: int) -> Callable[[], Any] | None:
    if address < len(processor.l1):
        return functools.partial(processor.l1.cast("I").__getitem__, address >> 2)
    if is_plain_register(address):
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
    if LOCAL_RAM <= address < _LOCAL_RAM_END:  # its own memory, which nothing else changes
        return _load(processor, address, width, rd, cycle)
    place, last = (processor.pc, address, processor.effects), processor.last_load
    if place != last.place or processor.caches_data:
        processor.last_load = _Load(place, cycle)
    elif read := last.read or _reader(processor, address):
        now = (read(), *processor.x[:32])
        if cycle - last.cycle == last.period and now == last.state:
            _watch(processor, read, cycle, last.period)
            return False
        processor.last_load = _Load(place, cycle, cycle - last.cycle, now, read)
    if not (is_done := _load(processor, address, width, rd, cycle)):
        processor.last_load = _NO_LOAD
    return is_done


def apply() -> None:
    Processor.last_load = _NO_LOAD  # type: ignore[attr-defined]
    Processor._load = _load_or_watch  # type: ignore[method-assign,assignment]
