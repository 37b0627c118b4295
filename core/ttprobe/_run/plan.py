"""Has a worker plan each probe's cases, and reads them back one at a time."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ttprobe._digest import case_id
from ttprobe._discovery import ProbeRef
from ttprobe._errors import NotReady, UsageError
from ttprobe._run.lane import Lane
from ttprobe._run.process import Fault
from ttprobe._text import printable


@dataclass
class Plan:
    probe: ProbeRef
    path: Path
    """The cases stay on disk, so that the supervisor's memory does not grow with the sweep."""
    has_report: bool = False
    sources: dict[str, str] = field(default_factory=dict)
    unknown: dict[str, str] | None = None
    """The words that the probe has no use for; None if it could not be planned."""
    target: dict[str, Any] | None = None
    fault: Fault | None = None
    """Why the probe could not be planned. It then has one case, which holds the fault."""

    grids: list[dict[str, list[Any]]] = field(default_factory=list)
    defaults: dict[str, list[Any]] = field(default_factory=dict)
    """For a search, in place of cases: the products to choose from, and each parameter's default."""

    def cases(self) -> Iterator[dict[str, Any]]:
        if self.fault:
            identity = case_id(self.probe.id, {}, [])
            yield {"id": identity, "params": {}, "status": self.fault.status, "message": self.fault.message}
            return
        with self.path.open() as lines:
            yield from map(json.loads, lines)


def make_plan(lane: Lane, probe: ProbeRef, selection: dict[str, Any], dispatch: str, path: Path) -> Plan:
    try:
        # The parameters are declared for the plain device, whichever dispatch the cases then use.
        targets = {"worker": lane.target(probe, "worker")}
        if isinstance(targets["worker"], str):
            raise Fault("skip", targets["worker"])
        while True:
            loaded = lane.load(probe)
            reply = lane.ask("plan", selection=selection, targets=targets, dispatch=dispatch, path=str(path))
            if "needs" not in reply:
                break
            targets[reply["needs"]] = lane.target(probe, reply["needs"])
    except Fault as fault:
        return Plan(probe, path, fault=Fault(fault.status, fault.message))
    for notice in reply["notices"]:
        lane.progress.notice(printable(notice), once=True)
    assert isinstance(targets["worker"], dict)
    sources = {**loaded["sources"], **reply["sources"]}
    return Plan(
        probe, path, loaded["has_report"], sources, reply["unknown"], targets["worker"], **reply["space"]
    )


def require_planned_target(lane: Lane, plan: Plan) -> None:
    """On unlike devices, a case's status and time would depend on which happened to be free."""
    if plan.target is None:
        return
    try:
        target = lane.target(plan.probe, "worker")
    except Fault:  # the case will meet it too, and record it
        return
    if isinstance(target, dict) and _chip_text(target) != _chip_text(plan.target):
        raise NotReady(
            f"it is a {_chip_text(target)}, and the sweep was planned for a {_chip_text(plan.target)}. "
            "Give it a run of its own."
        )


def _chip_text(target: dict[str, Any]) -> str:
    return "{arch} with {grid[0]}x{grid[1]} cores and {dram_banks} DRAM banks".format(**target)


def refuse_unknown_words(plans: Sequence[Plan]) -> None:
    """A word must mean something to at least one probe of the run."""
    unknown = [plan.unknown for plan in plans if plan.unknown is not None]
    for word, refusal in (unknown[0] if unknown else {}).items():
        if all(word in words for words in unknown):
            raise UsageError(
                f"{refusal} `probe show {plans[0].probe.file or plans[0].probe.id}` lists the parameters."
            )
