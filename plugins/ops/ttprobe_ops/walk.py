"""Stands around each op of a call, to describe, judge and time it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe.plugin import Call, Session
from ttprobe.tt import tensors_in
from ttprobe_ops import prepared, repeating
from ttprobe_ops.call_key import call_key
from ttprobe_ops.conclusion import Step
from ttprobe_ops.dry_run import POOLS, DryRun, dry_run
from ttprobe_ops.judging import Asked, Judge, Reading
from ttprobe_ops.scripts.devices import is_mock
from ttprobe_ops.table import Row, Table
from ttprobe_ops.tensors import described
from ttprobe_ops.work import Demand

_TRANSFERS = ("ttnn.to_device", "ttnn.from_device", "ttnn.to_torch")
_OUTSIDE = "(outside any op)"


@dataclass
class _Kind:
    """What holds for all the calls of an op that are alike."""

    dry: DryRun | None
    time: dict[str, Any] | None = None
    remark: str | None = None


def inputs_of(op: tt.Op) -> list[dict[str, Any]]:
    """A convolution's weights are described as they were before they were prepared."""
    return [described(tensor) for tensor in tensors_in([op.args, prepared.restored(op).kwargs])]


class Examiner:
    """Makes the row of one op."""

    most_kinds, most_timed = 1000, 200
    counts_idle_cores = False
    """Whether a matmul's roofline is that of the whole grid, and not of the cores that it uses."""

    def __init__(self, call: Call, judge: Judge | None, *, repeats: bool) -> None:
        """One that `repeats` has the session time each kind of op alone."""
        self.call, self.judge = call, judge
        self.device: Any = call.session.handle if isinstance(call.session, tt.TtnnSession) else None
        self._repeats = (
            repeats and self.device is not None and type(call.session).measure is not Session.measure
        )
        self._kinds: dict[Hashable, _Kind] = {}
        self._timed = 0

    def key(self, op: tt.Op) -> Hashable:
        return call_key(op)

    def run(self, op: tt.Op) -> tuple[Any, dict[str, Any] | None]:
        """Its result, and its time where cycles are counted."""
        raise NotImplementedError

    def examine(self, op: tt.Op, row: Row) -> Any:
        """Fills the row in, even if the op raises."""
        row["inputs"] = inputs_of(op)
        if self.judge:
            self.judge.forget_freed(self.device)
        asked = self.judge.ask(op) if self.judge else None
        kind, held = self._kind(op, asked), self._l1_bytes()
        demand = Demand(op) if kind.time or (kind.dry and kind.dry.programs) else None
        try:
            result, counted = self.run(op)
        except Exception as error:  # the caller may catch it, and try another way
            row |= {"status": "error", "message": type(error).__name__}
            raise
        row["time"] = kind.time or counted
        row["outputs"] = [described(tensor) for tensor in prepared.outputs_of(op, result)]
        if self.judge and asked:
            row |= self.judge.answer(asked, result)
        remark = kind.remark and (
            f"timed without its dispatch: {kind.remark}" if counted else f"not timed: {kind.remark}"
        )
        if row["time"] and row["time"]["method"] == "eager":
            remark = "it cannot be traced, so its time includes the host's"
        row["message"] = "; ".join(filter(None, [row["message"], remark])) or None
        if dry := kind.dry:
            row["l1_bytes"] = max(held + dry.l1_bytes, self._l1_bytes())
            row |= {name: value for name in ("fidelity", "cores") if (value := getattr(dry, name))}
        elif op.name in _TRANSFERS:
            row["l1_bytes"] = max(held, self._l1_bytes())
        if demand and row["time"]:
            cores = None if self.counts_idle_cores else row.get("cores")
            row["roofline"] = demand.roofline(
                result, row["time"], self.call.roofline, row.get("fidelity"), cores
            )
        return result

    def _l1_bytes(self) -> int:
        kinds = (ttnn.BufferType.L1, ttnn.BufferType.L1_SMALL) if self.device is not None else ()
        return sum(ttnn.get_memory_view(self.device, kind).total_bytes_allocated_per_bank for kind in kinds)

    def _kind(self, op: tt.Op, asked: Asked | None) -> _Kind:
        if kind := self._kinds.get(key := self.key(op)):
            return kind
        kind = _Kind(dry_run(op))
        if self._repeats:
            self._time(op, kind, asked)
        if len(self._kinds) < self.most_kinds:
            self._kinds[key] = kind
        return kind

    def _time(self, op: tt.Op, kind: _Kind, asked: Asked | None) -> None:
        """Before the op runs, while memory is as it will find it."""
        kept = repeating.keeping_inputs(op)
        dry = dry_run(kept) if kind.dry and kind.dry.frees_an_input and kept is not op else kind.dry
        if dry is None and op.name in POOLS:
            dry = DryRun(programs=1)
        if dry is None:
            kind.remark = "it is a transfer, or ttnn cannot say what it launches"
        elif dry.frees_an_input:
            kind.remark = "it frees its input, so it cannot be repeated"
        elif self._timed >= self.most_timed:
            kind.remark = f"the call has over {self.most_timed} different ops"
        elif dry.programs:
            self._timed += 1
            try:
                time = repeating.timed(self.call, kept, asked.read if asked else Reading)
                kind.time = time and {name: value for name, value in time.items() if name != "samples"}
            except RuntimeError as error:
                kind.remark = " ".join(str(error).partition("backtrace:")[0].split())[:160]


class Walk(Examiner):
    """One call of a variant. Where cycles are counted, its ops' times add up to those of the call."""

    def __init__(self, call: Call) -> None:
        computes = not (isinstance(call.session, tt.TtnnSession) and is_mock())
        super().__init__(call, Judge(call) if computes else None, repeats=call.session.elapsed() is None)
        self.table = Table()
        self._cycles = 0
        self._last_source = ""

    def through_call(self) -> Any:
        if self.call.variant.reset:
            self.call.variant.reset()  # its ops are not the call's
        with tt.around_ops(self._around):
            result = self.call(reset=False)
        self._note_other_launches()
        return result

    def run(self, op: tt.Op) -> tuple[Any, dict[str, Any] | None]:
        return op.run(), self._lap()

    def _around(self, op: tt.Op) -> Any:
        if op.name == "ttnn.deallocate":
            return op.run()
        self._last_source = op.source
        self._note_other_launches()
        row: Row = {"name": op.name, "source": op.source, "status": "unchecked", "message": None}
        try:
            return self.examine(op, row)
        finally:
            self.table.add(row if "time" in row else row | {"time": self._lap()})

    def _lap(self) -> dict[str, Any] | None:
        """Where cycles are counted, those since the last lap."""
        if (now := self.call.session.elapsed()) is None:
            return None
        cycles, self._cycles = now - self._cycles, now
        return {"value": cycles, "unit": "cycles", "method": "simulated"}

    def _note_other_launches(self) -> None:
        if (time := self._lap()) and time["value"]:
            why = "programs that no op launched, such as those of a tensor's method, near this line"
            row = {"name": _OUTSIDE, "source": self._last_source, "status": "unchecked", "message": why}
            self.table.add(row | {"time": time})
            if self.judge:
                self.judge.passed_over(Step(_OUTSIDE, self._last_source), why)
