"""A RISC-V whose loop only repeats itself sleeps, until something that it reads there is written."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from ttprobe_wolfpine.server.riscv.ports import FIRST_THREAD, L1, MAILBOXES, MAILBOXES_END
from ttprobe_wolfpine.server.riscv.processor import WHEN_WOKEN, Processor

_MOST_LOADS_A_ROUND = 32
_MOST_LOADS_SEEN = 4096
_load = Processor._load


class _Load(NamedTuple):
    read: Callable[[int], Any]
    argument: int
    word: int | None
    region: int
    cycle: int
    result: int


class _Trail:
    """The loads since one that came round again with no store between."""

    __slots__ = ("first", "loads", "retired", "seen", "state")

    def __init__(self) -> None:
        self.seen: dict[int, int] = {}
        """By instruction and address, the processor's count of effects at the time."""
        self.loads: list[_Load] = []
        self.first = self.retired = 0
        self.state: tuple[Any, ...] = ()


class _Sleep:
    """It begins at the first load of a round, which has not been made."""

    __slots__ = ("_instructions", "_loads", "_period", "_processor", "_since", "_words", "regions")

    def __init__(self, processor: Processor, trail: _Trail, cycle: int) -> None:
        self._processor, self._loads, self._since = processor, trail.loads, cycle
        self._period, self._instructions = cycle - trail.loads[0].cycle, processor.retired - trail.retired
        self._words, self.regions = [load[:3] for load in trail.loads], 0
        for load in trail.loads:
            self.regions |= load.region

    def is_over(self) -> bool:
        for read, argument, word in self._words:  # noqa: SIM110 (a generator takes twice as long)
            if read(argument) != word:
                return True
        return False

    def end(self, cycle: int) -> None:
        """Put the processor where it would be. Loads before this cycle still gave the old values."""
        processor, began = self._processor, self._loads[0].cycle
        rounds, into = divmod(cycle - self._since, self._period)
        earlier = deque([load.result for load in self._loads if load.cycle - began < into])
        if len(earlier) == len(self._loads):
            rounds += 1
        else:
            processor.replayed = earlier
        processor.delay(rounds * self._period)
        processor.retired += rounds * self._instructions
        processor.sleep, processor.next_issue = None, self._since + rounds * self._period
        while processor.next_issue <= cycle:
            processor.tick(processor.next_issue)


def _load_or_sleep(self: Processor, address: int, width: int, rd: int, cycle: int) -> bool:
    if self.replayed:
        if is_done := _load(self, address, width, rd, cycle):
            self.x[rd] = self.replayed.popleft()
        return is_done
    trail, key = self.trail, self.pc << 32 | address
    if not trail or len(trail.seen) > _MOST_LOADS_SEEN:
        trail = self.trail = _Trail()
    if trail.seen.get(key) != self.effects:
        if trail.loads:
            trail.loads = []
        is_done = _load(self, address, width, rd, cycle)
        if is_done or self.next_issue == cycle + 1:
            trail.seen[key] = self.effects
        return is_done
    return _load_again(self, trail, key, address, width, rd, cycle)


def _load_again(
    self: Processor, trail: _Trail, key: int, address: int, width: int, rd: int, cycle: int
) -> bool:
    read: Callable[[int], Any]
    if address >= len(self.l1):
        (read, _, _, region), argument = self.ports.get(address) or self.locate(address), 4
    elif self.caches_data or address & (1 << (width & 3)) - 1:
        region = 0
    else:
        read, argument = self.l1_words.__getitem__, address >> 2
        region = MAILBOXES if address < MAILBOXES_END else L1
    if not region:
        trail.loads = []
        return _load(self, address, width, rd, cycle)

    state = None
    if key == trail.first or not 0 < len(trail.loads) < _MOST_LOADS_A_ROUND:
        state = (self.effects, key, *self.state(cycle))
        if trail.loads and state == trail.state and not (sleep := _Sleep(self, trail, cycle)).is_over():
            self.sleep, self.next_issue, trail.loads = sleep, WHEN_WOKEN, []
            self.core.polled |= sleep.regions
            return False
    word = read(argument)
    # A load that waits for a Tensix thread is a loop by itself.
    if (is_done := _load(self, address, width, rd, cycle)) or region >= FIRST_THREAD:
        if state:
            trail.first, trail.state, trail.retired, trail.loads = key, state, self.retired, []
        trail.loads.append(_Load(read, argument, word, region, cycle, self.x[rd]))
    return is_done


def apply() -> None:
    Processor._load = _load_or_sleep  # type: ignore[method-assign]
