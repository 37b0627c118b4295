"""Tries candidates for a script's calls where they stand, on their own values.

As a module to run, its one argument is a `TuneOrder` as JSON. With no budgets, it profiles the script.
"""

from __future__ import annotations

import functools
import importlib.util
import itertools
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from traceback import walk_stack
from typing import Any, NamedTuple

import torch
import ttnn

from ttprobe import Target, tt
from ttprobe.plugin import Call
from ttprobe_ops import prepared, repeating
from ttprobe_ops.capture.recording.tuning import tune_words
from ttprobe_ops.judging import Asked, Judge
from ttprobe_ops.model.profiler import Profiler
from ttprobe_ops.model.tuning import tuned
from ttprobe_ops.model.tuning.mobility import Mobility
from ttprobe_ops.model.tuning.orders import Changes, Trial, TuneOrder, reshard_label, winner
from ttprobe_ops.model.tuning.spaces import Tunable
from ttprobe_ops.model.tuning.trials import Trials
from ttprobe_ops.scripts.devices import Opened, Traces
from ttprobe_ops.scripts.journal import Journal
from ttprobe_ops.scripts.running import error_text, run
from ttprobe_ops.scripts.transfers import device_of, is_device_op
from ttprobe_ops.spelling import spell

_TUNED = "_tuned"


def key_of(op: tt.Op) -> str:
    """As a tuned module knows the call."""
    call, board = tuned.call_of(op.name, op.args, op.kwargs), tuned.board_of(op.args, op.kwargs)
    return json.dumps([*tuned.line_of(op.file, op.line), call, board])


def _label_if_chosen() -> str | None:
    """A call that the tuned module has changed keeps the key that it had, which only that module knows."""
    frames = [frame for frame, _ in walk_stack(None) if frame.f_globals.get("__name__") == _TUNED]
    names = [frame.f_code.co_name for frame in frames]
    if not {"resharded", "convolve"} & {*names}:
        return None
    key = json.dumps(frames[-1].f_locals["key"])
    return reshard_label(frames[names.index("reshard")].f_locals["which"], key) if "reshard" in names else key


def _space(own: tt.OwnDevice, call: Tunable) -> Iterator[Changes] | None:
    """The first plugin's that has one."""
    found = (hook(call=call) for hook in own.hooks("choices"))
    return next((iter(each) for each in found if each is not None), None)


def _tunable(op: tt.Op, target: Target, order: TuneOrder) -> Tunable:
    arguments = {**dict(zip(("input_tensor_a", "input_tensor_b"), op.args, strict=False)), **op.kwargs}
    return Tunable(op, target, tune_words(op.name, arguments), order.max_error is not None, str, bool)


class Measurer(Profiler):
    """Also tells which calls can be tuned or moved, and how far the outputs are from the first run's."""

    def __init__(self, journal: Journal, order: TuneOrder) -> None:
        super().__init__(journal)
        self._order, self._outputs = order, itertools.count()
        self._asked: set[str] = set()
        self._mobility = Mobility(journal) if order.follows_tensors else None

    def __call__(self, op: tt.Op) -> Any:
        with self._lock:
            result = self._following(op)
            if op.name == "ttnn.to_torch" and self._order.outputs:
                self._compare(torch.as_tensor(result).as_subclass(torch.Tensor))
            return result

    def _following(self, op: tt.Op) -> Any:
        if not (self._mobility and (device := device_of(op))):
            return super().__call__(op)
        self._mobility.note_freed(device)
        if not is_device_op(op):
            return super().__call__(op)
        may_ask = not self._traces.forbids_reading
        step = self._mobility.before(self._as_first_called(op), self.label(op), device, may_ask)
        result = super().__call__(op)
        self._mobility.after(op, step, result)
        return result

    def label(self, op: tt.Op) -> str:
        if label := _label_if_chosen():
            return label
        first = self._as_first_called(op)
        if (key := key_of(first)) not in self._asked and self._examiner:
            self._asked.add(key)
            call = _tunable(first, self._examiner.call.session.target(), self._order)
            if _space(self._own, call) is not None:
                self._journal.tell("tunable", key=key)
        return key

    def _as_first_called(self, op: tt.Op) -> tt.Op:
        """A call with weights that it prepared earlier counts as that first call."""
        first = prepared.restored(op)
        return first if op.kwargs.get("return_weights_and_bias") and key_of(first) in self._asked else op

    def _compare(self, values: torch.Tensor) -> None:
        path = Path(self._order.outputs or "", f"{next(self._outputs)}.pt")
        if not self._order.tuned:
            torch.save(values, path)
            return
        before = torch.load(path, weights_only=True).double() if path.exists() else None
        distance = float("inf")
        if before is not None and before.shape == values.shape:
            same = (values == before) | (values.isnan() & before.isnan())
            difference = torch.where(same, 0, values.double() - before).norm()
            distance = float(difference and difference / before.nan_to_num(0, 0, 0).norm())
        self._journal.tell("output", distance=distance if distance == distance else float("inf"))


class _Done(SystemExit):
    """What is left of the script has nothing to search."""


class Searcher:
    def __init__(self, journal: Journal, order: TuneOrder) -> None:
        self._journal, self._order, self._own = journal, order, tt.OwnDevice()
        self._trials, self._waiting = Trials(Path(order.trials)), dict(order.budgets)
        self._traces = Traces(journal)
        self._calls: dict[int, Call] = {}
        Opened(journal, None, self._own.options.get("trace_region_size", 0), self._examine)

    def _examine(self, device: ttnn.MeshDevice) -> Call:
        self._calls = {device.id(): self._own.examine(device)}
        return self._calls[device.id()]

    def __call__(self, op: tt.Op) -> Any:
        is_open = is_device_op(op) and not self._traces.has_traced
        if is_open and (key := key_of(op)) in self._waiting and (device := device_of(op)):
            with self._traces.ignoring():
                self._search(op, key, self._calls.get(device.id()) or self._examine(device))
            del self._waiting[key]
            if not self._waiting:
                raise _Done(0)
        return op.run()

    def _search(self, op: tt.Op, key: str, call: Call) -> None:
        place = _Place(op, call)
        tried = [self._trial(key, {}, place)]

        latest = tried[0]

        def has_won() -> bool:
            return winner(tried, self._order.max_error) is latest

        tunable = _tunable(op, call.session.target(), self._order)
        space = _space(
            self._own, replace(tunable, memory=lambda: spell(place.written.form[-1]), has_won=has_won)
        )
        for changes in () if tried[0].refusal else space or ():
            if known := [each for each in tried if each.changes == changes]:
                latest = known[0]
                continue
            tried.append(latest := self._trial(key, changes, place))
            gain = (tried[0].time or 0) / (winner(tried, self._order.max_error).time or 1)
            self._tell_progress(f"{json.loads(key)[2].partition(' #')[0]} at {op.source}: {gain:.2f}x so far")
            if len(tried) > self._waiting[key]:
                break

    def _tell_progress(self, text: str) -> None:
        path, total = self._order.progress
        with open(path, "ab", buffering=0) as counter:
            counter.write(b".")
            print(f"  [{counter.tell()}/{total}] {text}", file=sys.__stderr__)

    def _trial(self, key: str, changes: Changes, place: _Place) -> Trial:
        if not (trial := self._trials.get(key, changes)):
            self._journal.tell("trying", key=key, changes=changes)
            try:
                trial = place.trial(changes)
            except Exception as error:
                trial = Trial(changes, refusal=error_text(error))
            self._trials.add(key, trial)
            place.call.session.handle.clear_program_cache()  # each candidate's program holds memory
        self._journal.tell("tried", key=key, trial=asdict(trial))
        return trial


class _Tried(NamedTuple):
    op: tt.Op
    form: list[Any]
    """What later ops see of its output, which no candidate may change."""
    judged: dict[str, Any]


class _Place:
    """A call where it stands. Its tensors stay as they are."""

    def __init__(self, op: tt.Op, call: Call) -> None:
        self.op, self.call, self._judge = op, call, Judge(call, follows=False)

    @functools.cached_property
    def _asked(self) -> Asked:
        return self._judge.ask(self.op)

    @functools.cached_property
    def written(self) -> _Tried:
        return self._run({})

    def _run(self, changes: Changes) -> _Tried:
        asked = self._asked
        arguments = {name: eval(code, {"ttnn": ttnn}) for name, code in changes.items()}
        op = repeating.keeping_inputs(repeating.with_arguments(self.op, arguments))
        out = prepared.outputs_of(op, self.call.session.run("a candidate", lambda: _resharded(op)))[0]
        own = {word: value for word, value in op.kwargs.items() if word not in tuned.RESHARDS}
        judged = self._judge.answer(replace(asked, op=replace(op, kwargs=own)), out)
        return _Tried(op, [out.shape, out.padded_shape, out.dtype, out.layout, out.memory_config()], judged)

    def trial(self, changes: Changes) -> Trial:
        written = self.written
        op, form, judged = self._run(changes) if changes else written
        if form != written.form:
            return Trial(changes, refusal="its output has another form")
        error = (judged.get("accuracy") or {}).get("rel_l2")
        if judged["status"] == "unchecked" or judged["status"] not in ("pass", written.judged["status"]):
            return Trial(changes, error=error, refusal=judged["message"])
        time = repeating.timed(self.call, op, self._asked.read, _resharded)
        return Trial(changes, time["value"], error) if time else Trial(changes, refusal="it has no time")


def _resharded(op: tt.Op) -> Any:
    return tuned.resharded(op.operation, op.args, dict(op.kwargs))


def _import(path: str) -> None:
    with tt.around_ops(
        lambda op: op.run()
    ):  # so that ours stand nearer to the op, and see it as it is changed
        spec = importlib.util.spec_from_file_location(_TUNED, path)
        assert spec and spec.loader
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "__main__":
    order = TuneOrder(**json.loads(sys.argv[1]))
    journal = Journal(Path(order.folder))
    handler: Callable[[tt.Op], Any] = (Searcher if order.budgets else Measurer)(journal, order)
    if order.tuned:
        _import(order.tuned)
    run(order, journal, handler)
