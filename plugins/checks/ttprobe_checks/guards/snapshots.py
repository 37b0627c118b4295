"""A tensor's bytes before a call, to see what the call changed and to put them back."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import ttnn

from ttprobe_checks.guards.finding import place_of


class Snapshot:
    def __init__(self, name: str, tensor: ttnn.Tensor) -> None:
        self.tensor, self.place = tensor, place_of(tensor)
        shape = "x".join(map(str, tensor.shape))
        self.title = (
            f"{name} ({shape} {tensor.dtype.name.lower()}, in {tensor.memory_config().buffer_type.name})"
        )
        self._before = ttnn.from_device(tensor)

    def change(self) -> str | None:
        """Where its values now differ: None if no byte does, and empty if only its padding does."""
        if place_of(self.tensor) != self.place:
            return None
        chips = list(
            zip(*map(ttnn.get_device_tensors, (self._before, ttnn.from_device(self.tensor))), strict=True)
        )
        changed = [(chip, pair) for chip, pair in enumerate(chips) if not np.array_equal(*map(_bytes, pair))]
        for chip, pair in changed:
            if where := _where(*(ttnn.to_torch(each) for each in pair)):
                return f"{where}, on chip {chip}" if len(chips) > 1 else where
        return "" if changed else None

    def restore(self) -> None:
        if place_of(self.tensor) == self.place:
            ttnn.copy_host_to_device_tensor(self._before, self.tensor)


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
