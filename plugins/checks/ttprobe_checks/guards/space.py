"""Memory that belongs to no tensor: it is poisoned before a call, and looked at beside its tensors after."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
import ttnn

from ttprobe import tt
from ttprobe.plugin import POISON
from ttprobe_checks.guards import banks

_GUARD_BYTES = 4096
"""In each bank, on each side of a tensor."""
_LEAST_DRAM_BYTES = 32 << 10
_MOST_DRAM_BYTES = 64 << 20
_PAGE_BYTES = (2048, 64)


class Hit(NamedTuple):
    chip: int
    bank: Any
    addresses: range


class FreeSpace:
    def __init__(self, device: ttnn.MeshDevice, memory: tt.Memory) -> None:
        self._device, self._memory = device, memory
        self._chips = banks.chips(device)
        self._poisoned: dict[str, list[range]] = {}
        self._tails: dict[tuple[int, Any, range], bytes] = {}
        self._dram_bytes = _LEAST_DRAM_BYTES

    def prepare(self, allocations: Iterable[Any]) -> None:
        """`allocations` are of the tensors that exist. Their unused last pages are noted, not written."""
        dram = [gap[: self._dram_bytes] for gap in self._memory.free("DRAM")]
        self._poisoned = {"L1": self._memory.free("L1"), "DRAM": dram}
        ttnn.synchronize_device(self._device)
        self._poison_directly("DRAM")
        if os.environ.get("TT_METAL_SIMULATOR") and self._chips:
            self._poison_directly("L1")  # only a real dispatcher is quicker than that
        else:
            self._poison_l1()
        self._tails = {
            (chip, bank, tail): banks.read(chip, bank, tail)
            for allocation in allocations
            for chip, bank in self._banks(allocation.memory)
            if (tail := self._tail(allocation, bank))
        }

    def expect(self, made: Sequence[Any]) -> None:
        """Poison enough DRAM, next time, to lie around all that a call like this one allocates."""
        needed = sum(each.bank_bytes for each in set(made) if each.memory == "DRAM") + _GUARD_BYTES
        self._dram_bytes = min(max(needed, _LEAST_DRAM_BYTES), _MOST_DRAM_BYTES)

    def hits(self, allocation: Any, made: Sequence[Any], *, one_program: bool) -> Iterator[Hit]:
        """What was written beside a tensor. `made` is all that the call allocated."""
        free = self._poisoned[allocation.memory]
        taken = [
            range(each.address, each.address + each.bank_bytes)
            for each in made
            if each.memory == allocation.memory and each not in (allocation, replace(allocation, pages=None))
        ]
        if allocation.memory == "L1" and free:
            # Circular buffers grow up through the lowest gap, as far as the lowest tensor of their time.
            lowest = min([each.address for each in made if each.memory == "L1"], default=free[0].stop)
            taken.append(range(free[0].start, min(lowest, free[0].stop) if one_program else free[0].stop))
        for chip, bank in self._banks(allocation.memory):
            used, tail = self._memory.used(allocation, bank), self._tail(allocation, bank)
            if (before := self._tails.get((chip, bank, tail))) and not any(
                _overlap(tail, each) for each in taken
            ):
                yield from _differences(chip, bank, tail, before)
            sides = range(used.stop, used.stop + _GUARD_BYTES), range(used.start - _GUARD_BYTES, used.start)
            for span in _without([_overlap(side, gap) for side in sides for gap in free], taken):
                yield from _differences(chip, bank, span, _poison(span))

    def _banks(self, memory: str) -> list[tuple[int, Any]]:
        return [(chip, bank) for chip in self._chips for bank in self._memory.banks if bank.memory == memory]

    def _tail(self, allocation: Any, bank: Any) -> range:
        end = allocation.address + allocation.bank_bytes
        return range(self._memory.used(allocation, bank).stop, end)[:_GUARD_BYTES]

    def _poison_directly(self, memory: str) -> None:
        for gap in self._poisoned[memory]:
            poison = _poison(gap)
            for chip, bank in self._banks(memory):
                banks.write(chip, bank, gap.start, poison)

    def _poison_l1(self) -> None:
        """Through tensors, so that only what ttnn hands out is written."""
        grid, held = self._device.compute_with_storage_grid_size(), []
        cores = tt.cores(grid.x, grid.y)
        for page_bytes in _PAGE_BYTES:
            for size in sorted(map(len, self._memory.free("L1")), reverse=True):
                if rows := size // page_bytes:
                    shard = ttnn.ShardSpec(cores, (rows, page_bytes // 4), ttnn.ShardOrientation.ROW_MAJOR)
                    where = ttnn.MemoryConfig(
                        ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, shard
                    )
                    held.append(
                        ttnn.to_device(_rows(rows * grid.x * grid.y, page_bytes), self._device, where)
                    )
        ttnn.synchronize_device(self._device)


@functools.lru_cache(4)
def _rows(count: int, page_bytes: int) -> ttnn.Tensor:
    words = torch.full((count, page_bytes // 4), int.from_bytes(POISON, "little"), dtype=torch.int32)
    return ttnn.from_torch(words, dtype=ttnn.int32)


def _poison(span: range) -> bytes:
    return (POISON * (len(span) // len(POISON) + 2))[span.start % len(POISON) :][: len(span)]


def _differences(chip: int, bank: Any, span: range, before: bytes) -> Iterator[Hit]:
    if (now := banks.read(chip, bank, span)) != before:
        (changed,) = (np.frombuffer(now, np.uint8) != np.frombuffer(before, np.uint8)).nonzero()
        yield Hit(chip, bank, span[int(changed[0]) : int(changed[-1]) + 1])


def _overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _without(spans: list[range], holes: list[range]) -> list[range]:
    for hole in holes:
        pieces = (
            (range(s.start, min(s.stop, hole.start)), range(max(s.start, hole.stop), s.stop)) for s in spans
        )
        spans = [piece for pair in pieces for piece in pair if piece]
    return [span for span in spans if span]
