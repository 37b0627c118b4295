"""Makes one call, and stands around each of its ops to describe, judge and time it."""

from __future__ import annotations

import math
import os
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import ttnn

from ttprobe import Work, tt
from ttprobe.plugin import Call, Session
from ttprobe_ops.conclusion import Step
from ttprobe_ops.dry_run import DryRun, dry_run
from ttprobe_ops.judging import Judge, Reading
from ttprobe_ops.likeness import likeness
from ttprobe_ops.table import Row, Table
from ttprobe_ops.tensors import described, is_on_device, tensors_in

_MOST_REMEMBERED = 1000
_MOST_TIMED = 200
_TRANSFERS = ("ttnn.to_device", "ttnn.from_device", "ttnn.to_torch")
_OUTSIDE = "(outside any op)"


@dataclass
class _Kind:
    """What holds for all the calls of an op that are alike."""

    dry: DryRun | None
    time: dict[str, Any] | None = None
    remark: str | None = None


class Walk:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._device = call.session.handle if isinstance(call.session, tt.TtnnSession) else None
        self.table = Table()
        self.judge = None if self._device is not None and _is_mock() else Judge(call)
        self._kinds: dict[Hashable, _Kind] = {}
        self._timed = 0
        self._cycles = 0
        self._last_source = ""
        self._replays = (
            self._device is not None
            and type(call.session).measure is not Session.measure
            and call.session.elapsed() is None
        )

    def through_call(self) -> Any:
        if self._call.variant.reset:
            self._call.variant.reset()  # its ops are not the call's
        with tt.around_ops(self._around):
            result = self._call(reset=False)
        self._note_other_launches()
        return result

    def _around(self, op: tt.Op) -> Any:
        if op.name == "ttnn.deallocate":
            return op.run()
        self._last_source = op.source
        self._note_other_launches()
        row: Row = {"name": op.name, "source": op.source, "status": "unchecked", "message": None}
        row["inputs"] = [described(tensor) for tensor in tensors_in([op.args, op.kwargs])]
        if self.judge:
            self.judge.forget_freed(self._device)
        asked = self.judge.ask(op) if self.judge else None
        kind, held = self._kind(op), self._l1_bytes()
        try:
            result = op.run()
        except Exception as error:  # the probe may catch it, and try another way
            self.table.add(row | {"status": "error", "message": type(error).__name__, "time": self._lap()})
            raise
        row["time"] = self._lap() or kind.time
        row["outputs"] = [described(tensor) for tensor in tensors_in(result)]
        if self.judge and asked:
            row |= self.judge.answer(asked, result)
        row["message"] = "; ".join(filter(None, [row["message"], kind.remark])) or None
        if kind.dry:
            row["l1_bytes"] = max(held + kind.dry.l1_bytes, self._l1_bytes())
            row |= _matmul_fields(op, row, kind.dry, result)
        elif op.name in _TRANSFERS:
            row["l1_bytes"] = max(held, self._l1_bytes())
        self.table.add(row)
        return result

    def _lap(self) -> dict[str, Any] | None:
        """Where cycles are counted, those since the last lap."""
        if (now := self._call.session.elapsed()) is None:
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

    def _l1_bytes(self) -> int:
        kinds = (ttnn.BufferType.L1, ttnn.BufferType.L1_SMALL) if self._device is not None else ()
        return sum(ttnn.get_memory_view(self._device, kind).total_bytes_allocated_per_bank for kind in kinds)

    def _kind(self, op: tt.Op) -> _Kind:
        if kind := self._kinds.get(key := likeness(op)):
            return kind
        kind = _Kind(dry_run(op))
        if self._replays:
            self._time(op, kind)
        if len(self._kinds) < _MOST_REMEMBERED:
            self._kinds[key] = kind
        return kind

    def _time(self, op: tt.Op, kind: _Kind) -> None:
        """Before the op runs, while memory is as it will find it."""
        if kind.dry is None:
            kind.remark = "not timed: it is a transfer, or ttnn cannot say what it launches"
        elif kind.dry.frees_an_input:
            kind.remark = "not timed: it frees its input, so it cannot be repeated"
        elif self._timed >= _MOST_TIMED:
            kind.remark = f"not timed: the call has over {_MOST_TIMED} different ops"
        elif kind.dry.programs:
            self._timed += 1
            kind.time, kind.remark = self._replayed(op)

    def _replayed(self, op: tt.Op) -> tuple[dict[str, Any] | None, str | None]:
        def alone() -> None:
            op.run()

        kept = [(tensor, Reading(tensor)) for tensor in op.tensors if is_on_device(tensor)]
        try:
            time = self._call.time(alone)
        except RuntimeError as error:
            return None, f"not timed: {' '.join(str(error).split())[:160]}"
        finally:
            for tensor, before in kept:
                if Reading(tensor).digest != before.digest:
                    ttnn.copy_host_to_device_tensor(before.host, tensor)
        if time is None:
            return None, None
        remark = "it cannot be traced, so its time includes the host's" if time["method"] == "eager" else None
        return {name: value for name, value in time.items() if name != "samples"}, remark


def _is_mock() -> bool:
    """It computes nothing, so its ops cannot be judged."""
    return bool(os.environ.get("TT_METAL_MOCK_CLUSTER_DESC_PATH")) and not os.environ.get(
        "TT_METAL_SIMULATOR"
    )


def _dram_bytes(value: Any) -> int:
    tensors = [tensor for tensor in tensors_in(value) if is_on_device(tensor)]
    by_address = {
        tensor.buffer_address(): tensor.buffer_num_pages() * tensor.buffer_page_size()
        for tensor in tensors
        if tensor.memory_config().buffer_type == ttnn.BufferType.DRAM
    }
    return sum(by_address.values())


def _matmul_fields(op: tt.Op, row: Row, dry: DryRun, result: Any) -> Row:
    fields: Row = {name: value for name in ("fidelity", "cores") if (value := getattr(dry, name))}
    if dry.fidelity and dry.cores and op.name in ("ttnn.linear", "ttnn.matmul"):
        first = op.args[0] if op.args else op.kwargs["input_tensor_a"]
        depth = first.shape[-2 if op.kwargs.get("transpose_a") else -1]
        flops = 2 * depth * math.prod(row["outputs"][0]["shape"])
        fields["work"] = Work(
            flops, _dram_bytes([op.tensors, result]), cores=dry.cores, fidelity=dry.fidelity
        )
    return fields
