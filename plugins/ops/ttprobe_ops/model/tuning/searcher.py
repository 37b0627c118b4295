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
from typing import Any

import torch
import ttnn

from ttprobe import Target, tt
from ttprobe.plugin import Call
from ttprobe_ops import prepared, repeating
from ttprobe_ops.capture.recording.tuning import tune_words
from ttprobe_ops.judging import Asked, Judge
from ttprobe_ops.model.profiler import Profiler
from ttprobe_ops.model.tuning import tuned
from ttprobe_ops.model.tuning.orders import Changes, Trial, TuneOrder, winner
from ttprobe_ops.model.tuning.spaces import Tunable
from ttprobe_ops.model.tuning.trials import Trials
from ttprobe_ops.scripts.devices import Opened, Traces
from ttprobe_ops.scripts.journal import Journal
from ttprobe_ops.scripts.running import error_text, run
from ttprobe_ops.scripts.transfers import device_of, is_device_op
from ttprobe_ops.spelling import spell


def key_of(op: tt.Op) -> str:
    """As a tuned module knows the call."""
    call, board = tuned.call_of(op.name, op.args, op.kwargs), tuned.board_of(op.args, op.kwargs)
    return json.dumps([*tuned.line_of(op.file, op.line), call, board])


def _space(own: tt.OwnDevice, call: Tunable) -> Iterator[Changes] | None:
    """The first plugin's that has one."""
    found = (hook(call=call) for hook in own.hooks("choices"))
    return next((iter(each) for each in found if each is not None), None)


def _tunable(op: tt.Op, target: Target, order: TuneOrder) -> Tunable:
    arguments = {**dict(zip(("input_tensor_a", "input_tensor_b"), op.args, strict=False)), **op.kwargs}
    return Tunable(op, target, tune_words(op.name, arguments), order.max_error is not None, str, bool)


class Measurer(Profiler):
    """Also tells which calls can be tuned, and how far the outputs are from those of the first run."""

    def __init__(self, journal: Journal, order: TuneOrder) -> None:
        super().__init__(journal)
        self._order, self._outputs = order, itertools.count()
        self._keys: dict[str, str | None] = {}

    def __call__(self, op: tt.Op) -> Any:
        result = super().__call__(op)
        if op.name == "ttnn.to_torch" and self._order.outputs:
            self._compare(torch.as_tensor(result).as_subclass(torch.Tensor))
        return result

    def label(self, op: tt.Op) -> str | None:
        """A call with weights that it prepared earlier counts as that first call."""
        if self._order.tuned or not self._examiner:
            return None
        if (key := key_of(op)) not in self._keys:
            call = _tunable(op, self._examiner.call.session.target(), self._order)
            self._keys[key] = None if _space(self._own, call) is None else key
        first = key_of(prepared.restored(op))
        return self._keys.get(first) if op.kwargs.get("return_weights_and_bias") else self._keys[key]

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
        self._tried = 0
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

        def has_won() -> bool:
            return winner(tried, self._order.max_error) is tried[-1]

        tunable = _tunable(op, call.session.target(), self._order)
        space = _space(self._own, replace(tunable, memory=lambda: spell(place.form[-1]), has_won=has_won))
        for changes in itertools.islice(space or (), self._waiting[key] if not tried[0].refusal else 0):
            tried.append(self._trial(key, changes, place))
            self._tried += 1
            best, written = winner(tried, self._order.max_error).time, tried[0].time
            gain = f"{(written or 0) / (best or 1):.2f}x so far"
            total = sum(self._order.budgets.values())
            print(
                f"  [{self._tried}/{total}] {json.loads(key)[2].partition(' #')[0]} at {op.source}: {gain}",
                file=sys.__stderr__,
            )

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


class _Place:
    """A call where it stands. Its tensors stay as they are."""

    def __init__(self, op: tt.Op, call: Call) -> None:
        self.op, self.call, self._judge = op, call, Judge(call, follows=False)

    @functools.cached_property
    def _asked(self) -> Asked:
        return self._judge.ask(self.op)

    @functools.cached_property
    def form(self) -> list[Any]:
        """What later ops see of its output, which no candidate may change."""
        return self._run({})[2]

    def _run(self, changes: Changes) -> tuple[tt.Op, Any, list[Any]]:
        arguments = {name: eval(code, {"ttnn": ttnn}) for name, code in changes.items()}
        op = repeating.keeping_inputs(repeating.with_arguments(self.op, arguments))
        out = prepared.outputs_of(op, self.call.session.run("a candidate", op.run))[0]
        return op, out, [out.shape, out.padded_shape, out.dtype, out.layout, out.memory_config()]

    def trial(self, changes: Changes) -> Trial:
        asked, written = self._asked, self.form if changes else None
        op, out, form = self._run(changes)
        if written is None:
            self.form = form
        elif form != written:
            return Trial(changes, refusal="its output has another form")
        judged = self._judge.answer(replace(asked, op=op), out)
        del out
        error = (judged.get("accuracy") or {}).get("rel_l2")
        if judged["status"] == "unchecked" or (judged["status"] == "fail" and changes):
            return Trial(changes, error=error, refusal=judged["message"])
        time = repeating.timed(self.call, op, asked.read)
        return Trial(changes, time["value"], error) if time else Trial(changes, refusal="it has no time")


def _import(path: str) -> None:
    with tt.around_ops(
        lambda op: op.run()
    ):  # so that ours stand nearer to the op, and see it as it is changed
        spec = importlib.util.spec_from_file_location("_tuned", path)
        assert spec and spec.loader
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "__main__":
    order = TuneOrder(**json.loads(sys.argv[1]))
    journal = Journal(Path(order.folder))
    handler: Callable[[tt.Op], Any] = (Searcher if order.budgets else Measurer)(journal, order)
    if order.tuned:
        _import(order.tuned)
    run(order, journal, handler)
