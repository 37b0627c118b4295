"""Makes the record of a script from its journal."""

from __future__ import annotations

import json
import shlex
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ttprobe import Target
from ttprobe.commands import Run
from ttprobe.plugin import Ended
from ttprobe.views import count_text
from ttprobe_ops.conclusion import error_of
from ttprobe_ops.model.phases import SET_UP, Called, Phase, phases_of
from ttprobe_ops.scripts.journal import Order, Story
from ttprobe_ops.scripts.script import Script
from ttprobe_ops.table import OF_A_SCRIPT, Row, Table, form_of, summed

_PROFILER = "ttprobe_ops.model.profiler"
_MOST_LAYERS = 2000


@dataclass
class Profile(Story):
    calls: list[Called] = field(default_factory=list)
    target: Target | None = None
    mesh: list[int] | None = None
    conclusion: str | None = None
    accuracy: dict[str, Any] | None = None
    unfinished: str | None = None
    """The op that began and did not return."""
    _traced: dict[int, dict[str, Any]] = field(default_factory=dict)
    _has_transferred: bool = True

    def _on_opened(self, target: dict[str, Any], mesh: list[int]) -> None:
        self.target = Target(**{**target, "grid": tuple(target["grid"])})
        self.mesh = mesh if mesh[0] * mesh[-1] > 1 else None

    def _on_transfer(self) -> None:
        self._has_transferred = True

    def _on_began(self, name: str, source: str) -> None:
        self.unfinished = f"{name} [{source}]"

    def _on_call(self, number: int, waits: bool, call: dict[str, Any]) -> None:
        self.unfinished = None
        if waits:
            self._traced[number] = call
        else:
            self._add(call)

    def _on_replayed(self, calls: list[list[int]]) -> None:
        self._has_transferred = True
        for number, _ in calls:
            self._add(self._traced[number])

    def _on_conclusion(self, text: str | None, accuracy: dict[str, Any] | None) -> None:
        self.conclusion, self.accuracy = text, accuracy

    def _add(self, call: dict[str, Any]) -> None:
        self.calls.append(Called(**call, follows_transfer=self._has_transferred))
        self._has_transferred = False


def profile(run: Run, script: Script, arguments: list[str]) -> int:
    with tempfile.TemporaryDirectory(prefix="ttprobe-profile-") as folder:

        def read(ended: Ended) -> tuple[dict[str, Any], Target | None]:
            found = Profile()
            found.follow(Path(folder))
            found.end(ended)
            for note in found.notes:
                run.notice(note)
            return outcome_of(found), found.target

        order = Order(folder, script.target, script.is_test, arguments)
        params = {"args": shlex.join(arguments)} if arguments else {}
        return run.script(script.name, params, [_PROFILER, json.dumps(asdict(order))], read)


def outcome_of(profile: Profile) -> dict[str, Any]:
    phases = phases_of(profile.calls)
    counted = [call.row for phase in phases if phase.name != SET_UP for call in _calls(phase)]
    status, said = _status(profile)
    untimed = sum(not row.get("time") and "not timed" in (row["message"] or "") for row in counted)
    time = summed([row["time"] for row in counted if row.get("time")]) if not profile.fault else None
    if time and untimed:
        said.append(f"the time leaves out {count_text(untimed, 'call')} that could not be timed")
    outcome: dict[str, Any] = {
        "status": status,
        "message": "; ".join(said) or None,
        "accuracy": profile.accuracy,
        "time": time,
    }
    if profile.mesh:
        outcome["device"] = {"mesh": profile.mesh}
    if phases:
        layers = [layer for phase in phases for layer in _layers(phase)]
        outcome["ops"] = _rows(phases)
        outcome["model"] = {"phases": [*map(_summary, phases)], "layers": _outermost(layers)}
    return outcome


def _status(profile: Profile) -> tuple[str, list[str]]:
    statuses = Counter(call.row["status"] for call in profile.calls)
    said = [profile.conclusion] if profile.conclusion else []
    if path := next((call.path for call in profile.calls if call.row["status"] == "fail"), None):
        said.append(f"the wrong call is in {' > '.join(path)}")
    if unchecked := statuses["unchecked"]:
        said.append(f"{unchecked:,} of {count_text(len(profile.calls), 'call')} could not be judged")
    if profile.fault:
        place = f", in {profile.unfinished}" if profile.unfinished else ""
        status = "fail" if profile.only_asserted else "error"
        if not profile.ended and "interrupted" not in profile.fault:
            status = "hang" if "did not end" in profile.fault else "crash"
        if profile.unfinished and profile.target and not profile.target.simulated:
            said.insert(0, "if the card is now hung, reset it with tt-smi")
        return status, [f"the script {profile.fault}{place}", *said]
    if not profile.calls:
        return "error", ["it has no hook of a probe, and as a script it made no op on a device"]
    return "fail" if statuses["fail"] else "unchecked" if unchecked else "pass", said


def _calls(phase: Phase) -> Iterator[Called]:
    return (call for calls in phase.passes for call in calls)


def _time(calls: list[Called]) -> dict[str, Any] | None:
    return summed([call.row["time"] for call in calls if call.row.get("time")])


def _summary(phase: Phase) -> dict[str, Any]:
    calls = list(_calls(phase))
    return {"name": phase.name, "passes": len(phase.passes), "calls": len(calls), "time": _time(calls)}


def _rows(phases: list[Phase]) -> list[Row]:
    """A line has a row for each form of its tensors. Passes share their rows, even as a cache grows."""
    table = Table(OF_A_SCRIPT)
    for phase in phases:
        for calls in phase.passes:
            for call, first in zip(calls, phase.passes[0], strict=True):
                table.add(
                    call.row | {"phase": phase.name, "layer": " > ".join(call.path)}, form_of(first.row)
                )
    return table.rows(uncounted=SET_UP)


def _layers(phase: Phase) -> Iterator[dict[str, Any]]:
    """Each function of the call stack, with all that it calls, and the worst error at its end."""
    found: dict[tuple[str, ...], list[Called]] = defaultdict(list)
    ends: dict[tuple[str, ...], dict[int, Any]] = defaultdict(dict)
    for number, calls in enumerate(phase.passes):
        for call in calls:
            for path in (call.path[: depth + 1] for depth in range(len(call.path))):
                found[path].append(call)
                ends[path][number] = call.row.get("accumulated")
    for path, calls in found.items():
        worst = max(filter(None, ends[path].values()), key=error_of, default=None)
        figures = {
            "calls": len(calls),
            "time": _time(calls),
            "accumulated": worst and {"rel_l2": worst["rel_l2"]},
        }
        yield {"phase": phase.name, "path": path, **figures}


def _outermost(layers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    kept = {id(layer) for layer in sorted(layers, key=lambda layer: len(layer["path"]))[:_MOST_LAYERS]}
    return [layer for layer in layers if id(layer) in kept]
