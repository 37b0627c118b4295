"""Stands around each op of the script, and journals the distinct ones. It never stops the script."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe_ops.capture.journal import Request
from ttprobe_ops.capture.recording.contents import KEEP_RANGE, VIEWS, Contents, Memory, Reader
from ttprobe_ops.capture.recording.describing import Call, Draft
from ttprobe_ops.capture.recording.tensors import place_of, ttnn_tensors
from ttprobe_ops.conclusion import error_of
from ttprobe_ops.judging import Asked, Judge
from ttprobe_ops.prepared import outputs_of
from ttprobe_ops.scripts.devices import Opened, Traces, is_mock
from ttprobe_ops.scripts.journal import Journal
from ttprobe_ops.scripts.running import error_text
from ttprobe_ops.scripts.transfers import READ_BACKS, TRANSFERS, is_device_op
from ttprobe_ops.spelling import Unwritable, spell
from ttprobe_ops.tensors import described, is_on_device


@dataclass
class _Case:
    number: int
    files: set[str] = field(default_factory=set)
    rank: tuple[float, ...] | None = None
    """Of the call that stands for it. None until one has returned."""


@dataclass
class _Pending:
    """A call that has yet to return."""

    call: Call
    key: str
    loop_key: str
    draft: Draft
    asked: Asked | None


class Recorder:
    def __init__(self, journal: Journal, request: Request) -> None:
        self._journal, self._keep_all = journal, request.values
        self._grid = tuple(request.grid) if request.grid else None
        self._opened, self._traces = Opened(journal, request.dispatch), Traces(journal)
        self._reader = Memory(request.values) if is_mock() else Reader()
        self._judge = None if is_mock() else Judge(tt.OwnDevice().examine(), follows=False)
        self._cases: dict[str, _Case] = {}
        self._loops: dict[str, _Case] = {}
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self.has_read_back = False
        if isinstance(self._reader, Memory):
            _follow_uploads_by_method(self._reader)

    def __call__(self, op: tt.Op) -> Any:
        name = op.name.rpartition(".")[2]
        self.has_read_back |= name in READ_BACKS
        pending, given, places = None, None, {}
        with self._lock, self._guard(op):
            if name in KEEP_RANGE and isinstance(self._reader, Memory):
                given = self._reader.contents(op.tensors[0])
            places = {place_of(tensor): tensor for tensor in op.tensors if is_on_device(tensor)}
            if is_device_op(op):
                pending = self._meet(op)
        try:
            result = op.run()
        except Exception as error:
            if pending:
                self._journal.tell("raised", number=self._cases[pending.key].number, error=error_text(error))
            raise
        with self._lock, self._guard(op):
            if pending:
                self._returned(pending, places, result)
            self._reader.after(op, given, result)
        return result

    @contextlib.contextmanager
    def _guard(self, op: tt.Op) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if op.name.rpartition(".")[2] not in TRANSFERS:
                reason = (
                    str(error) if isinstance(error, Unwritable) else f"reading it gave {error_text(error)}"
                )
                self._journal.tell("left_out", op=op.name, source=op.source, reason=reason)

    def _meet(self, op: tt.Op) -> _Pending:
        """A new call is journalled before it runs, in case it crashes."""
        call = Call(op)
        requires = self._opened.requires(call.device)
        can_read = not self._traces.forbids_reading
        asked = self._judge.ask(op) if self._judge and can_read else None

        def contents(tensor: ttnn.Tensor) -> Contents | None:
            if asked and id(tensor) in asked.inputs:
                return self._reader.contents(asked.inputs[id(tensor)].host)
            return self._reader.contents(tensor) if can_read or not is_on_device(tensor) else None

        draft = call.draft(contents, self._keep_all)
        description, dispatch = draft.description, self._opened.dispatch
        description.requires |= {**({"grid": spell(self._grid)} if self._grid else {}), **requires}
        description.dispatch = dispatch
        if description.tune and dispatch != "worker":
            description.tune += f" dispatch={dispatch}"
        key, loop_key = (repr((each, requires, dispatch)) for each in (call.key, call.loop_key))
        if key not in self._cases:
            self._cases[key] = _Case(next(self._numbers))
            self._describe(self._cases[key], draft, op)
        return _Pending(call, key, loop_key, draft, asked)

    def _describe(self, case: _Case, draft: Draft, op: tt.Op) -> None:
        earlier, case.files = case.files, draft.save(self._journal)
        self._journal.tell("op", number=case.number, source=op.source, description=draft.description)
        self._discard(earlier)

    def _discard(self, files: set[str]) -> None:
        for name in files and files.difference(*(case.files for case in self._cases.values())):
            self._journal.discard(name)

    def _case_of(self, pending: _Pending, result: Any) -> _Case:
        """It stands for its worst call: a wrong one, else one with real values, else the least exact."""
        own = self._cases[pending.key]
        forms = [described(tensor) for tensor in ttnn_tensors(result)]
        case = self._loops.setdefault(repr((pending.loop_key, forms)), own)
        if case is own or own.rank is not None:
            case = own
        else:
            self._cases[pending.key] = case
            self._journal.tell("merged", number=own.number, into=case.number)
        judged = self._judge.answer(pending.asked, result) if self._judge and pending.asked else {}
        is_wrong, draft = judged.get("status") == "fail", pending.draft
        error = error_of(judged["accuracy"]) if judged.get("accuracy") else 0
        rank = (is_wrong, -draft.guesses, -draft.zeros, error)
        if case.rank is None or rank > case.rank:
            case.rank = rank
            self._describe(case, draft, pending.call.op)
            if is_wrong:
                self._journal.tell("wrong", number=case.number, why=judged["message"])
        if case is not own:
            self._discard(own.files)
        return case

    def _returned(self, pending: _Pending, places: dict[Any, ttnn.Tensor], result: Any) -> None:
        call, op, number = pending.call, pending.call.op, self._case_of(pending, result).number
        name, outputs = op.name.rpartition(".")[2], list(filter(is_on_device, outputs_of(op, result)))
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
