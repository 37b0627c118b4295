"""Stands around each op of the script, and journals the distinct ones. It never stops the script."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe_ops.capture.journal import Journal
from ttprobe_ops.capture.recording.contents import KEEP_RANGE, VIEWS, Contents, Memory, Reader
from ttprobe_ops.capture.recording.describing import Call
from ttprobe_ops.capture.recording.devices import Opened, Traces, is_mock
from ttprobe_ops.capture.recording.spelling import Unwritable, spell
from ttprobe_ops.capture.recording.tensors import place_of, ttnn_tensors
from ttprobe_ops.tensors import is_on_device

_UPLOADS = (
    "from_torch",
    "as_tensor",
    "to_device",
    "load_tensor",
    "from_buffer",
    "zeros",
    "ones",
    "full",
    "arange",
)
_READ_BACKS = ("to_torch", "from_device", "dump_tensor", "copy_device_to_host_tensor")
_ALLOCATIONS = ("deallocate", "empty", "empty_like", "allocate_tensor_on_device", "allocate_tensor_on_host")
NO_CASES = {
    *_UPLOADS,
    *_READ_BACKS,
    *_ALLOCATIONS,
    "copy_host_to_device_tensor",
    "copy_host_to_device_tensor_partial",
}
_MOST_LOOKS = 3
"""Calls of one op whose inputs are looked at while some are guesses. The first may be a warm-up on zeros."""
_MOST_ERROR_CHARACTERS = 300


@dataclass
class _Seen:
    number: int
    guesses: int
    looks: int = 1


def error_text(error: BaseException) -> str:
    """On one line, and without ttnn's backtrace."""
    reason = re.split(r"\ninfo:\n", str(error).partition("backtrace:")[0])[-1]
    return ": ".join(filter(None, [type(error).__name__, " ".join(reason.split())[:_MOST_ERROR_CHARACTERS]]))


class Recorder:
    def __init__(self, journal: Journal, keep_all: bool, grid: tuple[int, int] | None) -> None:
        self._journal, self._keep_all, self._grid = journal, keep_all, grid
        self._opened, self._traces = Opened(journal), Traces(journal)
        self._reader = Memory(keep_all) if is_mock() else Reader()
        self._seen: dict[str, _Seen] = {}
        self._lock = threading.Lock()
        self.has_read_back = False
        if isinstance(self._reader, Memory):
            _follow_uploads_by_method(self._reader)

    def __call__(self, op: tt.Op) -> Any:
        name = op.name.rpartition(".")[2]
        self.has_read_back |= name in _READ_BACKS
        number, given, places = None, None, {}
        with self._lock, self._guard(op):
            if name in KEEP_RANGE and isinstance(self._reader, Memory):
                given = self._reader.contents(op.tensors[0])
            places = {place_of(tensor): tensor for tensor in op.tensors if is_on_device(tensor)}
            given_device = any(isinstance(each, ttnn.MeshDevice) for each in (*op.args, *op.kwargs.values()))
            if name not in NO_CASES and (places or given_device):
                number = self._meet(call := Call(op))
        try:
            result = op.run()
        except Exception as error:
            if number is not None:
                self._journal.tell("raised", number=number, error=error_text(error))
            raise
        with self._lock, self._guard(op):
            if number is not None:
                self._returned(call, number, places, result)
            self._reader.after(op, given, result)
        return result

    @contextlib.contextmanager
    def _guard(self, op: tt.Op) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if op.name.rpartition(".")[2] not in NO_CASES:
                reason = (
                    str(error) if isinstance(error, Unwritable) else f"reading it gave {error_text(error)}"
                )
                self._journal.tell("left_out", op=op.name, source=op.source, reason=reason)

    def _meet(self, call: Call) -> int:
        requires = self._opened.requires(call.device)
        key = repr((call.key, requires, self._opened.dispatch))
        if seen := self._seen.get(key):
            if not seen.guesses or seen.looks >= _MOST_LOOKS:
                return seen.number
            seen.looks += 1
        description, guesses = call.describe(self._contents, self._journal.folder, self._keep_all)
        if seen and guesses >= seen.guesses:
            return seen.number
        seen = self._seen.setdefault(key, _Seen(len(self._seen), guesses))
        seen.guesses = guesses
        description.requires |= {**({"grid": spell(self._grid)} if self._grid else {}), **requires}
        description.dispatch = self._opened.dispatch
        self._journal.tell("op", number=seen.number, source=call.op.source, description=description)
        return seen.number

    def _contents(self, tensor: ttnn.Tensor) -> Contents | None:
        return (
            None if self._traces.forbids_reading and is_on_device(tensor) else self._reader.contents(tensor)
        )

    def _returned(self, call: Call, number: int, places: dict[Any, ttnn.Tensor], result: Any) -> None:
        op = call.op
        name, outputs = op.name.rpartition(".")[2], list(filter(is_on_device, ttnn_tensors(result)))
        shares_memory = any(place_of(output) in places for output in outputs)
        may_be_view = name in VIEWS or (name in KEEP_RANGE and len(op.tensors) == 1)
        freed = not all(tensor.is_allocated() for tensor in places.values())
        if (in_trace := self._traces.recording) is not None:
            in_trace[number] += 1
        self._journal.tell(
            "returned",
            number=number,
            source=op.source,
            calls=int(in_trace is None),
            in_place=not freed and (not outputs or (shares_memory and not may_be_view)),
            gives_nothing=not ttnn_tensors(result),
            left_out="it frees its input, so it cannot be repeated"
            if freed and not call.keeps_input
            else None,
        )


def _follow_uploads_by_method(memory: Memory) -> None:
    """`tensor.to(device)` is no op, so no handler sees it."""
    original = ttnn.Tensor.to

    def to(tensor: ttnn.Tensor, *args: Any, **kwargs: Any) -> ttnn.Tensor:
        result = original(tensor, *args, **kwargs)
        if is_on_device(result) and not is_on_device(tensor):
            with contextlib.suppress(Exception):  # its values then stay unknown
                memory.remember(result, memory.contents(tensor))
        return result

    ttnn.Tensor.to = to
