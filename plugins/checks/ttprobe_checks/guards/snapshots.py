"""A tensor's bytes before a call, to see what the call changed and to put them back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import ttnn

from ttprobe import tt
from ttprobe_checks.guards import banks
from ttprobe_checks.guards.finding import place_of


class Snapshot:
    def __init__(self, name: str, tensor: ttnn.Tensor, memory: tt.Memory) -> None:
        self.tensor, self.place = tensor, place_of(tensor)
        shape = "x".join(map(str, tensor.shape))
        self.title = (
            f"{name} ({shape} {tensor.dtype.name.lower()}, in {tensor.memory_config().buffer_type.name})"
        )
        self._spans = _spans(tensor, memory)
        self._in_banks = self._read_banks()
        self._before = None if self._spans else ttnn.from_device(tensor)

    def is_older_than(self, made: Sequence[Any]) -> bool:
        """A new tensor may have taken the place of one that was freed."""
        return place_of(self.tensor) == self.place and not any(each.holds(self.tensor) for each in made)

    def change(self) -> str | None:
        """Where its values now differ: None if no byte does, and empty if only its padding does."""
        if place_of(self.tensor) != self.place:
            return None
        if self._before is None:
            if (now := self._read_banks()) == self._in_banks:
                return None
            self._write_banks(self._in_banks)  # for ttnn to tell their values
            self._before = ttnn.from_device(self.tensor)
            self._write_banks(now)
        chips = list(
            zip(*map(ttnn.get_device_tensors, (self._before, ttnn.from_device(self.tensor))), strict=True)
        )
        changed = [(chip, pair) for chip, pair in enumerate(chips) if not np.array_equal(*map(_bytes, pair))]
        for chip, pair in changed:
            if where := _where(*(ttnn.to_torch(each) for each in pair)):
                return f"{where}, on chip {chip}" if len(chips) > 1 else where
        return "" if changed else None

    def restore(self) -> None:
        if place_of(self.tensor) != self.place:
            return
        if self._spans:
            ttnn.synchronize_device(self.tensor.device())
            self._write_banks(self._in_banks)
        else:
            ttnn.copy_host_to_device_tensor(self._before, self.tensor)

    def _read_banks(self) -> list[bytes]:
        ttnn.synchronize_device(self.tensor.device())
        return [banks.read(*each) for each in self._spans]

    def _write_banks(self, contents: list[bytes]) -> None:
        for (chip, bank, span), data in zip(self._spans, contents, strict=True):
            banks.write(chip, bank, span.start, data)


def _spans(tensor: ttnn.Tensor, memory: tt.Memory) -> list[tuple[int, Any, range]]:
    """All of its pages, if reading by bank is quicker.

    Empty otherwise, and where the place of one of its banks is not known.
    """
    if not banks.are_quicker():
        return []
    allocation, config = memory.allocation_of(tensor), tensor.memory_config()
    own = [bank for bank in memory.banks if bank.memory == allocation.memory]
    if spec := config.shard_spec or getattr(config, "nd_shard_spec", None):
        cores = {(core.x, core.y) for core in ttnn.corerange_to_cores(spec.grid)}
        own = [bank for bank in own if bank.core in cores]
        is_whole = len(own) == len(cores)
    else:
        is_whole = sum(len(memory.used(allocation, bank)) for bank in own) == size_of(tensor)
    used = [(bank, memory.used(allocation, bank)) for bank in own if is_whole]
    return [(chip, bank, span) for chip in banks.chips(tensor.device()) for bank, span in used if span]


def size_of(tensor: ttnn.Tensor) -> int:
    return int(tensor.buffer_num_pages() * tensor.buffer_aligned_page_size())


def _bytes(on_host: ttnn.Tensor) -> Any:
    buffer = on_host.host_buffer()
    shards = (buffer.get_shard(place) for place in ttnn.MeshCoordinateRange(buffer.shape()))
    return np.concatenate([np.from_dlpack(shard) for shard in shards if shard is not None])


def _where(before: torch.Tensor, after: torch.Tensor) -> str:
    old, new = before.double(), after.double()
    places = ((old != new) & ~(old.isnan() & new.isnan())).nonzero()
    if not len(places):
        return ""
    first, last = places[0].tolist(), places[-1].tolist()
    span = f"at {first}" if first == last else f"from {first} to {last}"
    return f"{len(places):,} of its {old.numel():,} values, {span}"
