"""Remembers which line made each tensor in L1. It keeps text only, so no tensor lives longer for it."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from typing import Any, NamedTuple

import ttnn

from ttprobe import tt
from ttprobe.tt import tensors_in
from ttprobe_ops.tensors import is_on_device

_NO_ROOM = re.compile(r"clash with L1 buffers|Out of Memory: .* L1 buffer")
_IN_THE_WAY = re.compile(r"L1 buffer allocated at (\d+)")
_LONGEST_LIST = 260
"""A result's message is cut at 600 characters, of which ttnn's own words take up to 250."""
_UNKNOWN = "in buffers of no known op"


class _Made(NamedTuple):
    buffer_id: int | None
    what: str
    where: str


class Holders:
    def __init__(self, device: ttnn.MeshDevice) -> None:
        self._device = device
        self._made: dict[int, _Made] = {}
        """By address, so there are never more than L1 has places."""

    def run(self, op: tt.Op) -> Any:
        given = self._note(op.tensors, f"first used at {op.source}", None)
        try:
            result = op.run()
        except RuntimeError as error:
            words, backtrace, frames = str(error).partition("backtrace:")
            if _NO_ROOM.search(words):
                error.args = (f"{words.rstrip().rstrip('.')}. {self._listing(words)}\n{backtrace}{frames}",)
            raise
        self._note(tensors_in(result), f"from {op.source}", given)
        return result

    def _note(self, tensors: Any, where: str, given: set[int] | None) -> set[int]:
        """A view, or the result of an op in place, stays with the line that made its buffer."""
        addresses = set()
        for tensor in filter(_is_in_l1, tensors):
            with contextlib.suppress(RuntimeError):  # one that is allocated core by core has no one address
                addresses.add(address := tensor.buffer_address())
                buffer_id = tensor.buffer_unique_id() if hasattr(tensor, "buffer_unique_id") else None
                known = self._made.get(address)
                if not known or known.buffer_id != buffer_id or (given is not None and address not in given):
                    what = f"{'x'.join(map(str, tensor.shape))} {tensor.dtype.name.lower()}"
                    self._made[address] = _Made(buffer_id, what, where)
        return addresses

    def _listing(self, error: str) -> str:
        blocker = int(found[1]) if (found := _IN_THE_WAY.search(error)) else None
        groups: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
        for buffer in ttnn._ttnn.reports.get_buffers([self._device]):
            if buffer.buffer_type == ttnn.BufferType.L1:
                made = self._made.get(buffer.address, _Made(None, "", _UNKNOWN))
                groups[made.where, made.what][buffer.address] = buffer.max_size_per_bank
        if not groups:
            return "No other tensor holds L1."
        ranked = sorted(groups.items(), key=lambda group: (blocker not in group[1], -sum(group[1].values())))
        parts: list[str] = []
        for place, ((where, what), sizes) in enumerate(ranked):
            notes = [f"{len(sizes)} of {what}" if what and len(sizes) > 1 else what]
            notes += ["in the way"] if blocker in sizes else []
            detail = ", ".join(filter(None, notes))
            part = f"{_size(sum(sizes.values()))} {where}" + (f" ({detail})" if detail else "")
            if parts and len("; ".join([*parts, part])) > _LONGEST_LIST:
                rest = [size for _, others in ranked[place:] for size in others.values()]
                parts.append(f"{_size(sum(rest))} in {len(rest)} more")
                break
            parts.append(part)
        is_own = blocker is not None and blocker not in ranked[0][1]  # it went when the op failed
        own = f"The buffer at {blocker} is the op's own. " if is_own else ""
        return f"{own}Of each core's L1, tensors hold {'; '.join(parts)}."


def _is_in_l1(tensor: Any) -> bool:
    return is_on_device(tensor) and tensor.memory_config().buffer_type == ttnn.BufferType.L1


def _size(size: int) -> str:
    return f"{size / 1024:,.0f} KiB" if size >= 1024 else f"{size} B"
