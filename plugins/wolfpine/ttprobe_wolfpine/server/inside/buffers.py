"""A core's circular buffers: where they lie, how far they have come, and who fills and empties them."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from ttprobe_wolfpine.server.riscv.ports import STREAM_REGISTERS

ENTRY_BYTES = 32
"""Of a buffer in a RISC-V's table: size, limit, page size, pages, read pointer, write pointer and counts."""
LIMIT, READ_POINTER, WRITE_POINTER = 4, 16, 20
POPPED, PUSHED = 0x20, 0x28
"""Offsets of its two counters, which are 16 bits wide, among the registers of the stream of its number."""
_COUNTERS = {
    stream + counter: (index, counter)
    for index, stream in enumerate(STREAM_REGISTERS[::0x1000])
    for counter in (POPPED, PUSHED)
}


def counter_at(address: int) -> tuple[int, int] | None:
    """The buffer's index, and `POPPED` or `PUSHED`."""
    return _COUNTERS.get(address)


class Buffer:
    def __init__(self, index: int, start: int = 0, size: int = 0, page_bytes: int = 1) -> None:
        """One of no size is an index that the program did not define on this core."""
        self.index, self.start, self.end, self.page_bytes = index, start, start + size, page_bytes
        self.pages = size // page_bytes
        self.counts = {PUSHED: 0, POPPED: 0}
        self.movers: dict[int, dict[Any, Any]] = {PUSHED: {}, POPPED: {}}
        """For each counter, the processors that moved it, and the place where each last did."""
        self.waiters: dict[int, dict[Any, Any]] = {PUSHED: {}, POPPED: {}}
        """Those that waited for it, likewise."""
        self.is_shared = self.is_resized = False
        self._pointer_moves: Counter[tuple[Any, int]] = Counter()

    def move(self, counter: int, value: int, processor: Any, place: Any) -> range:
        """Returns the pages by which it moved, counted from the launch's first."""
        before = self.counts[counter]
        self.counts[counter] += value - before & 0xFFFF
        self.movers[counter][processor] = place
        return range(before, self.counts[counter])

    def spans(self, pages: range) -> Iterator[tuple[int, int]]:
        if self.pages and pages:
            first, count = pages.start % self.pages, min(len(pages), self.pages)
            yield (
                self.start + first * self.page_bytes,
                min(self.start + (first + count) * self.page_bytes, self.end),
            )
            if first + count > self.pages:
                yield self.start, self.start + (first + count - self.pages) * self.page_bytes

    def page_at(self, address: int) -> int:
        return (address - self.start) // self.page_bytes

    def is_filled(self, page: int) -> bool:
        """Whether it was pushed, and not yet popped."""
        popped = self.counts[POPPED]
        return (page - popped) % self.pages < self.counts[PUSHED] - popped

    def is_taken_by(self, processor: Any) -> bool:
        """Whether its kernel pops from this buffer, or has waited for it and does not fill it."""
        waiters = self.waiters[PUSHED].keys() - self.movers[PUSHED].keys()
        return any(each.leader is processor.leader for each in (*self.movers[POPPED], *waiters))

    def note_store(self, processor: Any, field: int, step: int) -> None:
        """A kernel has changed its table's entry by so many bytes."""
        if field in (READ_POINTER, WRITE_POINTER) and self.pages:
            self._pointer_moves[processor, field] += step % (self.end - self.start)
        elif field < READ_POINTER and step:
            self.is_resized = True

    def follows_its_counts(self) -> bool:
        """False if a kernel set the pointers itself, so that the counts do not say which page is meant."""
        size = self.end - self.start
        if self.is_resized or not self.pages or size % self.page_bytes:
            return False
        for counter, field in ((PUSHED, WRITE_POINTER), (POPPED, READ_POINTER)):
            counted = self.counts[counter] * self.page_bytes
            for processor in {
                *self.movers[counter],
                *(p for p, moved in self._pointer_moves if moved == field),
            }:
                moved = self._pointer_moves[processor, field]
                if moved > counted or (counted - moved) % size:
                    return False
        return True


class Buffers(dict[int, Buffer]):
    def __init__(self) -> None:
        self.defined: list[Buffer] = []

    def at(self, address: int, preferred: Collection[int] = ()) -> Buffer | None:
        """Of buffers that share their memory, the largest."""
        found = None
        for buffer in self.defined:
            if buffer.start <= address < buffer.end:
                if not buffer.is_shared or buffer.index in preferred:
                    return buffer
                found = buffer if not found or buffer.end > found.end else found
        return found

    def __missing__(self, index: int) -> Buffer:
        self[index] = Buffer(index)
        return self[index]

    def read_table(self, table: memoryview, unit: int) -> None:
        """As the firmware left it for the kernel, in units of so many bytes."""
        for index, (size, limit, page, _, *pointers, _, _) in enumerate(struct.iter_unpack("<8I", table)):
            if 0 < page <= size < limit and limit - size in pointers and index not in self:
                self[index] = new = Buffer(index, (limit - size) * unit, size * unit, page * unit)
                for other in self.defined:
                    if other.start < new.end and new.start < other.end:
                        other.is_shared = new.is_shared = True
                self.defined.append(new)
