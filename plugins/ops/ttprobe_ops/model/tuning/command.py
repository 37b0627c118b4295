"""Runs a script as written, searches its costliest calls, places its tensors, and writes what holds."""

from __future__ import annotations

import functools
import hashlib
import itertools
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import click

from ttprobe import NotReady
from ttprobe.commands import find_python
from ttprobe.plugin import Device, cache_dir, find_ttnn, run_module, writing_to_cache
from ttprobe.views import count_text, printable
from ttprobe_ops.capture.saving import Destination, note_signals
from ttprobe_ops.model.tuning.orders import Placement, Trial, TuneOrder
from ttprobe_ops.model.tuning.ran import Ran
from ttprobe_ops.model.tuning.settling import place, settle
from ttprobe_ops.model.tuning.trials import Trials
from ttprobe_ops.model.tuning.writing import Choice, edits, module_text, sites_of
from ttprobe_ops.scripts.script import Script

_SEARCHER = "ttprobe_ops.model.tuning.searcher"
_LEAST_SHARE = 0.01
"""Of the script's time, for a call to be searched."""


@dataclass(frozen=True)
class Request:
    script: Script
    arguments: list[str]
    budget: int
    max_error: float | None
    devices: list[Device]
    """Each takes a part of the search."""
    where: dict[str, Any]
    """For `run_module`."""


class _Stopped(Exception):
    pass


class Tuning:
    def __init__(self, request: Request, folder: Path) -> None:
        self._request, self._folder = request, folder
        self._numbers = itertools.count()
        self.signals = note_signals()
        self._outputs = folder / "outputs"
        self._outputs.mkdir()

    def _run(self, device: str | None = None, **fields: Any) -> Ran:
        (folder := self._folder / str(next(self._numbers))).mkdir()
        request, script, ran = self._request, self._request.script, Ran()
        order = TuneOrder(
            str(folder),
            script.target,
            script.is_test,
            request.arguments,
            max_error=request.max_error,
            **fields,
        )
        where: dict[str, Any] = request.where | ({"device": device} if device else {})
        ended = run_module(_SEARCHER, [json.dumps(asdict(order))], stop=lambda: bool(self.signals), **where)
        if self.signals:
            raise _Stopped
        ran.follow(folder)
        ran.end(ended)
        ran.conclude()
        return ran

    def _draft(self, placement: Placement, choices: list[Choice]) -> str:
        path = self._folder / f"tuned_{next(self._numbers)}.py"
        path.write_text(module_text(placement, choices, "A draft."))
        return str(path)

    def as_written(self) -> Ran:
        _say("Running the script as written.", err=True)
        ran = self._run(outputs=str(self._outputs), follows_tensors=True)
        if ran.fault or not ran.calls:
            raise NotReady(printable(f"There is nothing to tune: {ran.outcome['message']}."))
        if not ran.outcome["time"]:
            raise NotReady("There is nothing to tune: this device gives no times.")
        return ran

    def with_choices(self, choices: list[Choice]) -> Ran:
        _say(f"Running the script with {count_text(len(choices), 'choice')}.", err=True)
        return self._run(outputs=str(self._outputs), tuned=self._draft({}, choices), follows_tensors=True)

    def with_placement(self, choices: list[Choice], placement: Placement) -> Ran:
        _say("Running the script with tensors between its ops in L1.", err=True)
        return self._run(outputs=str(self._outputs), tuned=self._draft(placement, choices))

    def search(self, written: Ran) -> dict[str, list[Trial]]:
        costs = {key: cost for key, cost in written.costs().items() if key in written.tunable}
        if not (budgets := share_out(self._request.budget, costs, written.time)):
            return {}
        devices: list[Any] = [device.label for device in self._request.devices]
        if not devices[1:] or (written.mesh and not self._request.devices[0].simulated):
            devices = [None]  # the cards that were named are one mesh
        parts = deal(budgets, len(devices))
        _say(f"Searching {count_text(len(budgets), 'call')}, {len(parts)} at a time.", err=True)
        fields = {
            "trials": str(self._trials_file()),
            "progress": (str(self._folder / f"progress_{next(self._numbers)}"), sum(budgets.values())),
        }
        with ThreadPoolExecutor(len(parts)) as pool:
            found = list(pool.map(functools.partial(self._search_part, fields), parts, devices))
        return {key: trials for part in found for key, trials in part.items()}

    def _search_part(
        self, fields: dict[str, Any], budgets: dict[str, int], device: str | None
    ) -> dict[str, list[Trial]]:
        """A candidate that ends the script is noted, and the script starts again."""
        is_simulated = self._request.devices[0].simulated
        for _ in range(sum(budgets.values()) + len(budgets)):
            ran = self._run(device, budgets=budgets, **fields)
            if not ran.trying or (is_simulated and "did not end" in (ran.fault or "")):
                break
            key, changes = ran.trying
            Trials(Path(fields["trials"])).add(key, Trial(changes, refusal=f"the script {ran.fault}"))
            if not is_simulated:
                raise NotReady(
                    f"The script {ran.fault} at a candidate. If the card is hung, reset it with tt-smi. "
                    "The same command then goes on without that candidate."
                )
        return ran.tried

    def _trials_file(self) -> Path:
        request, script, device = self._request, self._request.script, self._request.devices[0]
        about: list[object] = [str(script.path.resolve()), script.text, script.target, request.arguments]
        about += [device.label, device.cost_model_revision]
        about.append(find_ttnn(find_python(request.where["python"])).build)
        path = cache_dir() / "tune" / f"{hashlib.sha256(repr(about).encode()).hexdigest()[:16]}.jsonl"
        with writing_to_cache(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
        return path


def tune(request: Request, destination: Destination) -> int:
    script, max_error = request.script, request.max_error
    with tempfile.TemporaryDirectory(prefix="ttprobe-tune-") as folder:
        tuning = Tuning(request, Path(folder))
        try:
            written = tuning.as_written()
            tried = tuning.search(written)
            choices, chosen = settle(tuning.with_choices, written, tried, max_error, _say)
            with_placement = functools.partial(tuning.with_placement, choices)
            placement, tuned = place(with_placement, written, chosen, max_error, _say)
        except (_Stopped, KeyboardInterrupt):
            _say(
                "Interrupted, and nothing was written. The same command goes on from the trials so far.",
                err=True,
            )
            return 128 + tuning.signals[0]
    count = count_text(sum(len(trials) - 1 for trials in tried.values()), "candidate")
    gain = f"Nothing helps: {script.name} is no faster at its accuracy with any of {count}."
    if tuned is not written:
        gain = _gain(script, written, tuned, max_error)
    elif not tried:
        gain = f"Nothing helps: {script.name} spends its time in no call that can be tuned."
    name = destination.file.stem
    about = f"`import {name}` before the model runs. A call that matches no choice runs as written."
    title = f"Choices of `probe tune` for {script.name}."
    destination.write(module_text(placement, choices, title, gain, about), {})
    for line in [*edits(sites_of(written.calls), placement, choices), "", gain]:
        _say(line)
    made = [f"{count_text(len(choices), 'choice')} from {count}"]
    if placement:
        more = chosen.time / tuned.time
        made.append(f"the placement of {count_text(len(placement), 'call')}, which gains {more:.2f}x")
    _say(f"Wrote {destination.file}: {', and '.join(made)}.")
    if tuned is not written:
        is_beside = destination.file.resolve().parent == script.path.resolve().parent
        first = "Add" if is_beside else f"Move it beside {script.path}, and add"
        _say(f"{first} `import {name}` to the script. Or make the edits above.")
    return 0


def share_out(budget: int, costs: dict[str, float], total: float) -> dict[str, int]:
    """Each candidate goes to the call with the most time for each that it would then have."""
    counts = {key: 0 for key, cost in costs.items() if cost >= _LEAST_SHARE * total}
    for _ in range(min(budget, 1000 * len(counts))):
        counts[max(counts, key=lambda key: costs[key] / (counts[key] + 1) ** 2)] += 1
    return {key: count for key, count in counts.items() if count}


def deal(budgets: dict[str, int], most: int) -> list[dict[str, int]]:
    """Into parts of about equal work. A call's candidates stay together, since each builds on the last."""
    parts: list[dict[str, int]] = [{} for _ in range(min(most, len(budgets)))]
    for key in sorted(budgets, key=budgets.__getitem__, reverse=True):
        min(parts, key=lambda part: sum(part.values()) + len(part))[key] = budgets[key]
    return parts


def _gain(script: Script, written: Ran, tuned: Ran, max_error: float | None) -> str:
    time = written.outcome["time"]
    unit, form = ("simulated cycles", ",.0f") if time["unit"] == "cycles" else (time["unit"], ",.1f")
    text = (
        f"The whole of {script.name} is {written.time / tuned.time:.2f} times as fast: "
        f"{tuned.time:{form}} {unit}, against {written.time:{form}} as written. "
        f"Its output is {tuned.error:.2%} from exact arithmetic, against {written.error:.2%}"
    )
    return f"{text}." if max_error is None else f"{text}, and has moved by {max(tuned.distances):.2%}."


def _say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)
