"""Stands around each op of the script, to judge and time it. It never stops the script.

As a module to run, its one argument is an `Order` as JSON.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import sys
import threading
import time
from collections.abc import Hashable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe.plugin import Call
from ttprobe.tt import tensors_in
from ttprobe_ops import prepared, work
from ttprobe_ops.call_key import call_key
from ttprobe_ops.conclusion import script_conclusion
from ttprobe_ops.model.following import ScriptJudge
from ttprobe_ops.model.stack import layers
from ttprobe_ops.scripts.devices import Opened, Traces
from ttprobe_ops.scripts.journal import Journal, Order
from ttprobe_ops.scripts.running import error_text, run
from ttprobe_ops.scripts.transfers import READ_BACKS, UPLOADS, device_of, is_device_op
from ttprobe_ops.signatures import as_ttnn_reads
from ttprobe_ops.table import Row
from ttprobe_ops.tensors import is_on_device
from ttprobe_ops.walk import Examiner, inputs_of

_SECONDS_BETWEEN_NEWS = 10
_IN_A_TRACE = "it ran in the script's own trace, where nothing can be read"


class _Examiner(Examiner):
    """A script is no call that could be timed whole, so each op is repeated, for the cost of its dispatch."""

    most_kinds = most_timed = sys.maxsize
    counts_idle_cores = True

    def __init__(self, call: Call, judge: ScriptJudge) -> None:
        super().__init__(call, judge, repeats=True)

    def key(self, op: tt.Op) -> Hashable:
        return call_key(prepared.restored(op)), str(work.positions(op))

    def run(self, op: tt.Op) -> tuple[Any, dict[str, Any] | None]:
        session = self.call.session
        result, cycles = session.run("an op of the script", lambda: (op.run(), session.elapsed()))
        return result, None if cycles is None else {"value": cycles, "unit": "cycles", "method": "simulated"}


class _Once:
    """The script's own call of an op, which tells its errors from ours."""

    def __init__(self, op: tt.Op) -> None:
        self._run = op.run
        self.began = self.returned = False
        self.result: Any = None

    def __call__(self) -> Any:
        self.began = True
        self.result, self.returned = self._run(), True
        return self.result


class Profiler:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._own = journal, tt.OwnDevice()
        self._judge = ScriptJudge(self._own.examine())
        self._examiner: _Examiner | None = None
        self._rows: dict[Hashable, Row] = {}
        """The latest of each kind of call, to stand for it in a trace."""
        self._traces = Traces(journal)
        Opened(journal, None, self._own.options.get("trace_region_size", 0), self._on_open)
        self._numbers = itertools.count()
        self._lock = threading.RLock()
        self._said = time.monotonic()
        self._conclusion: dict[str, Any] = {}

    def _on_open(self, device: ttnn.MeshDevice) -> None:
        self._examiner = _Examiner(self._own.examine(device), self._judge)
        target = self._examiner.call.session.target()
        self._journal.tell("opened", target=asdict(target), mesh=list(device.shape))

    def __call__(self, op: tt.Op) -> Any:
        with self._lock:
            if is_device_op(op):
                return self._profiled(op)
            result = op.run()
            name = op.name.rpartition(".")[2]
            if name in (*UPLOADS, *READ_BACKS, "copy_host_to_device_tensor"):
                self._journal.tell("transfer")
            if not self._traces.forbids_reading:
                with contextlib.suppress(Exception):  # the chain then starts after it
                    self._judge.carry(op, result)
                self._conclude()
            return result

    def label(self, op: tt.Op) -> str | None:
        return None

    def _profiled(self, op: tt.Op) -> Any:
        number = next(self._numbers)
        leading, named, _ = as_ttnn_reads(op.operation, op.args, prepared.restored(op).kwargs)
        inputs = buffers([named.pop("input_tensor", ()), leading, named])
        self._journal.tell("began", name=op.name, source=op.source)
        row: Row = {"name": op.name, "source": op.source, "status": "unchecked", "message": None}
        once, label = _Once(op), self.label(op)
        try:
            if self._traces.forbids_reading:
                row |= self._as_before(op)
                return once()
            return self._examined(op, once, row)
        finally:
            if (in_trace := self._traces.recording) is not None:
                in_trace[number] += 1
            outputs = buffers(prepared.outputs_of(op, once.result))
            call = {"row": row, "layers": layers(), "inputs": inputs, "outputs": outputs, "label": label}
            self._journal.tell("call", number=number, waits=in_trace is not None, call=call)
            self._conclude()
            self._tell_news(number, op)

    def _examined(self, op: tt.Op, once: _Once, row: Row) -> Any:
        try:
            if (device := device_of(op)) and not (
                self._examiner and self._examiner.device.id() == device.id()
            ):
                self._on_open(device)  # a part of a mesh, or another of several devices
            assert self._examiner
            key = call_key(prepared.restored(op))
            with self._traces.ignoring():
                self._examiner.examine(replace(op, run=once), row)
            self._rows[key] = row
        except Exception as error:
            if once.began and not once.returned:
                row["message"] = error_text(error)
                raise
            row |= {"status": "unchecked", "message": f"not timed or judged: {error_text(error)}"}
        return once.result if once.returned else once()

    def _as_before(self, op: tt.Op) -> Row:
        """A traced op has run before, to be compiled."""
        before = self._rows.get(call_key(prepared.restored(op)), {"inputs": inputs_of(op)})
        kept = {name: before[name] for name in before.keys() - {"source", "accuracy", "accumulated"}}
        untimed = "" if "time" in before else "; not timed: it was not seen outside the trace"
        return kept | {"status": "unchecked", "message": _IN_A_TRACE + untimed}

    def _conclude(self) -> None:
        account = self._judge.so_far()
        now = {
            "text": script_conclusion(account, self._judge.has_output),
            "accuracy": account.drift and account.drift.accuracy,
        }
        if now != self._conclusion:
            self._conclusion = now
            self._journal.tell("conclusion", **now)

    def _tell_news(self, number: int, op: tt.Op) -> None:
        if time.monotonic() - self._said > _SECONDS_BETWEEN_NEWS:
            self._said = time.monotonic()
            print(f"  profiled {number + 1:,} ops, up to {op.name} at {op.source}", file=sys.__stderr__)


def buffers(value: Any) -> list[Any]:
    """A name for each tensor's memory. Only a device's has one that is never used again."""
    return [_buffer(each) for each in tensors_in(value) if isinstance(each, ttnn.Tensor)]


def _buffer(tensor: ttnn.Tensor) -> int | str:
    if not is_on_device(tensor):
        return f"host {id(tensor)} {tensor.shape}"
    if hasattr(tensor, "buffer_unique_id"):
        return int(tensor.buffer_unique_id())
    return f"{tensor.memory_config().buffer_type.name} {tensor.buffer_address()} {tensor.shape}"


if __name__ == "__main__":
    order = Order(**json.loads(sys.argv[1]))
    journal = Journal(Path(order.folder))
    run(order, journal, Profiler(journal))
