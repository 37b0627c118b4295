"""Runs a script as written, searches its costliest calls, and runs it with the choices until they hold."""

from __future__ import annotations

import hashlib
import itertools
import json
import math
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import click

from ttprobe import NotReady
from ttprobe.commands import find_python
from ttprobe.plugin import cache_dir, find_ttnn, run_module, writing_to_cache
from ttprobe.views import count_text, printable
from ttprobe_ops.capture.saving import Destination, note_signals
from ttprobe_ops.conclusion import error_of
from ttprobe_ops.model.outcome import Profile, outcome_of
from ttprobe_ops.model.phases import Called
from ttprobe_ops.model.tuning.orders import Changes, Trial, TuneOrder, winner
from ttprobe_ops.model.tuning.trials import Trials
from ttprobe_ops.model.tuning.writing import Choice, edits, module_text
from ttprobe_ops.scripts.script import Script

_SEARCHER = "ttprobe_ops.model.tuning.searcher"
_LEAST_SHARE = 0.01
"""Of the script's time, for a call to be searched."""
_MOST_CHECKS = 6
_LEAST_GAIN = 1.01
_ROUNDING_LUCK = 1.02
"""Sums in another order round another way, which moves an output's error by about this much either way."""


@dataclass
class Ran(Profile):
    tried: dict[str, list[Trial]] = field(default_factory=lambda: defaultdict(list))
    trying: tuple[str, Changes] | None = None
    distances: list[float] = field(default_factory=list)
    """Of each output from that of the script as written."""
    outcome: dict[str, Any] = field(default_factory=dict)

    def _on_tried(self, key: str, trial: dict[str, Any]) -> None:
        self.tried[key].append(Trial(**trial))
        self.trying = None

    def _on_trying(self, key: str, changes: Changes) -> None:
        self.trying = key, changes

    def _on_output(self, distance: float) -> None:
        self.distances.append(distance)

    @property
    def time(self) -> float:
        return float(self.outcome["time"]["value"])

    @property
    def error(self) -> float:
        return error_of(self.accuracy) if self.accuracy else 0.0


class _Stopped(Exception):
    pass


class Tuning:
    def __init__(self, script: Script, arguments: list[str], where: dict[str, Any], folder: Path) -> None:
        self._script, self._arguments, self._where, self._folder = script, arguments, where, folder
        self._numbers = itertools.count()
        self.signals = note_signals()
        self._outputs = folder / "outputs"
        self._outputs.mkdir()

    def run(self, **fields: Any) -> Ran:
        (folder := self._folder / str(next(self._numbers))).mkdir()
        script = self._script
        order = TuneOrder(str(folder), script.target, script.is_test, self._arguments, **fields)
        ended, ran = run_module(_SEARCHER, [json.dumps(asdict(order))], **self._where), Ran()
        if self.signals:
            raise _Stopped
        ran.follow(folder)
        ran.end(ended)
        ran.outcome = outcome_of(ran)
        return ran

    def as_written(self, max_error: float | None) -> Ran:
        _say("Running the script as written.", err=True)
        ran = self.run(outputs=str(self._outputs), max_error=max_error)
        if ran.fault or not ran.calls:
            raise NotReady(printable(f"There is nothing to tune: {ran.outcome['message']}."))
        if not ran.outcome["time"]:
            raise NotReady("There is nothing to tune: this device gives no times.")
        return ran

    def search(
        self, written: Ran, budget: int, max_error: float | None, device: Any
    ) -> dict[str, list[Trial]]:
        budgets = share_out(budget, _costs(written), written.time)
        if not budgets:
            return {}
        _say(f"Searching {count_text(len(budgets), 'call')}.", err=True)
        about = [str(self._script.path.resolve()), self._script.text, self._script.target, self._arguments]
        about += [
            device.label,
            device.cost_model_revision,
            find_ttnn(find_python(self._where["python"])).build,
        ]
        trials = cache_dir() / "tune" / f"{hashlib.sha256(repr(about).encode()).hexdigest()[:16]}.jsonl"
        with writing_to_cache(trials.parent):
            trials.parent.mkdir(parents=True, exist_ok=True)
        for _ in range(budget + len(budgets)):
            ran = self.run(budgets=budgets, trials=str(trials), max_error=max_error)
            if not ran.trying or (device.simulated and "did not end" in (ran.fault or "")):
                break
            Trials(trials).add(ran.trying[0], Trial(ran.trying[1], refusal=f"the script {ran.fault}"))
            if not device.simulated:
                raise NotReady(
                    f"The script {ran.fault} at a candidate. If the card is hung, reset it with tt-smi. "
                    "The same command then goes on without that candidate."
                )
        return ran.tried

    def with_choices(self, choices: list[Choice], max_error: float | None) -> Ran:
        _say(f"Running the script with {count_text(len(choices), 'choice')}.", err=True)
        (tuned := self._folder / f"tuned_{next(self._numbers)}.py").write_text(
            module_text(choices, "A draft.")
        )
        return self.run(outputs=str(self._outputs), tuned=str(tuned), max_error=max_error)


def tune(
    script: Script,
    arguments: list[str],
    destination: Destination,
    budget: int,
    max_error: float | None,
    device: Any,
    where: dict[str, Any],
) -> int:
    with tempfile.TemporaryDirectory(prefix="ttprobe-tune-") as folder:
        tuning = Tuning(script, arguments, where, Path(folder))
        try:
            written = tuning.as_written(max_error)
            tried = tuning.search(written, budget, max_error, device)
            choices, tuned, dropped = settle(
                lambda found: tuning.with_choices(found, max_error), written, tried, max_error
            )
        except _Stopped:
            _say(
                "Interrupted, and nothing was written. The same command goes on from the trials so far.",
                err=True,
            )
            return 128 + tuning.signals[0]
    for line in dropped:
        _say(line)
    count = count_text(sum(len(trials) - 1 for trials in tried.values()), "candidate")
    gain = f"Nothing helps: {script.name} is no faster at its accuracy with any of {count}."
    if tuned:
        gain = _gain(script, written, tuned, max_error)
    elif not tried:
        gain = f"Nothing helps: {script.name} spends its time in no call that can be tuned."
    name = destination.file.stem
    about = f"`import {name}` before the model runs. A call that matches no choice runs as written."
    destination.write(module_text(choices, f"Choices of `probe tune` for {script.name}.", gain, about), {})
    for line in [*(line for choice in choices for line in edits(choice)), "", gain]:
        _say(line)
    _say(f"Wrote {destination.file}: {count_text(len(choices), 'choice')} from {count}.")
    if choices:
        _say(f"Add `import {name}` to the script, or make the edits above.")
    return 0


def _costs(written: Ran) -> dict[str, float]:
    costs: dict[str, float] = defaultdict(float)
    for call in written.calls:
        if call.label and call.row.get("time"):
            costs[call.label] += call.row["time"]["value"]
    return costs


def share_out(budget: int, costs: dict[str, float], total: float) -> dict[str, int]:
    """Each candidate goes to the call with the most time for each that it would then have."""
    counts = {key: 0 for key, cost in costs.items() if cost >= _LEAST_SHARE * total}
    for _ in range(min(budget, 1000 * len(counts))):
        counts[max(counts, key=lambda key: costs[key] / (counts[key] + 1) ** 2)] += 1
    return {key: count for key, count in counts.items() if count}


def settle(
    with_choices: Callable[[list[Choice]], Ran],
    written: Ran,
    tried: dict[str, list[Trial]],
    max_error: float | None,
) -> tuple[list[Choice], Ran | None, list[str]]:
    """The choices that hold in the whole script, its run with them, and why others were dropped."""
    allowed: dict[str, float | None] = dict.fromkeys(tried, max_error)
    dropped: list[str] = []
    for _ in range(_MOST_CHECKS):
        found = (_choice(written, key, tried[key], error) for key, error in allowed.items())
        if not (choices := [choice for choice in found if choice.chosen.changes]):
            break
        tuned = with_choices(choices)
        if not (why := objection(written, tuned, max_error)):
            return choices, tuned, dropped
        for choice in suspects(written, tuned, choices):
            dropped.append(f"Dropped a choice for {choice.call} at {choice.source}: with it, {why}.")
            if (choice.chosen.error or 0) > (choice.written.error or 0):
                allowed[choice.key] = None  # an exact one may still do
            else:
                del allowed[choice.key]
    return [], None, dropped


def _choice(written: Ran, key: str, trials: list[Trial], max_error: float | None) -> Choice:
    first, *others = (call for call in written.calls if call.label == key)
    about = *first.site, " > ".join(first.path), 1 + len(others)
    return Choice(key, *about, trials[0], winner(trials, max_error))


def _new_faults(written: Profile, tuned: Profile) -> list[int]:
    """The places of the calls that went wrong, and had not."""
    pairs = enumerate(zip(written.calls, tuned.calls, strict=False))
    ranks = {"pass": 0, "unchecked": 1, "fail": 2, "error": 3}
    return [at for at, (old, new) in pairs if ranks[new.row["status"]] > ranks[old.row["status"]]]


def objection(written: Ran, tuned: Ran, max_error: float | None) -> str | None:
    if tuned.fault:
        return f"the script {tuned.fault}"
    if [call.site for call in written.calls] != [call.site for call in tuned.calls]:
        return "the script makes other calls, so its times cannot be compared"
    if faults := _new_faults(written, tuned):
        row = tuned.calls[faults[0]].row
        return f"{row['name']} at {row['source']} is {row['status']}: {row['message']}"
    if max_error is not None and max(tuned.distances, default=math.inf) > max_error:
        return (
            f"the outputs move by over {max_error:g}"
            if tuned.distances
            else "no output is read back to compare"
        )
    if max_error is None and tuned.error > _ROUNDING_LUCK * written.error:
        return f"the output's error grows from {written.error:.2%} to {tuned.error:.2%}"
    spans = [ran.outcome["time"].get("interval", [ran.time] * 2) for ran in (written, tuned)]
    return "the script is no faster" if spans[0][0] < _LEAST_GAIN * spans[1][1] else None


def suspects(written: Profile, tuned: Profile, choices: list[Choice]) -> list[Choice]:
    """The last choice before a fault; else those that are slower in the model; else the less exact half."""
    by_key = {choice.key: choice for choice in choices}
    faults = _new_faults(written, tuned) or (
        [len(tuned.calls)] if tuned.fault and not tuned.only_asserted else []
    )
    for call in reversed(written.calls[: faults[0] + 1]) if faults else ():
        if call.label in by_key:
            return [by_key[call.label]]
    pairs: dict[str, list[tuple[Called, Called]]] = defaultdict(list)
    for old, new in zip(written.calls, tuned.calls, strict=False):
        pairs[old.label or ""].append((old, new))

    def growth(choice: Choice, part: str, figure: str) -> float:
        old, new = (
            sum((pair[side].row.get(part) or {}).get(figure) or 0 for pair in pairs[choice.key])
            for side in (0, 1)
        )
        return float(new / old) if old else 1.0

    slower = [choice for choice in choices if growth(choice, "time", "value") >= 1]
    worse = sorted(choices, key=lambda choice: -growth(choice, "accuracy", "rel_l2"))
    lossy = [choice for choice in worse if growth(choice, "accuracy", "rel_l2") > 1]
    return slower or lossy[: (len(lossy) + 1) // 2] or worse[:1]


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
