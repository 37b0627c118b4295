"""Has a worker plan each probe's cases, and reads them back one at a time."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ttprobe._digest import case_id
from ttprobe._discovery import ProbeRef
from ttprobe._errors import UsageError
from ttprobe._run.lane import Lane
from ttprobe._run.process import Fault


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

    def cases(self) -> Iterator[dict[str, Any]]:
        with self.path.open() as lines:
            yield from map(json.loads, lines)


def make_plan(lane: Lane, probe: ProbeRef, selection: dict[str, Any], dispatch: str, path: Path) -> Plan:
    """A probe that cannot be planned gets one case, which holds the fault."""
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
        case = {
            "id": case_id(probe.id, {}, []),
            "params": {},
            "status": fault.status,
            "message": fault.message,
        }
        path.write_text(json.dumps(case) + "\n")
        return Plan(probe, path)
    for notice in reply["notices"]:
        lane.progress.notice(notice)
    assert isinstance(targets["worker"], dict)
    return Plan(probe, path, loaded["has_report"], loaded["sources"], reply["unknown"], targets["worker"])


def refuse_unknown_words(plans: Sequence[Plan]) -> None:
    """A word must mean something to at least one probe of the run."""
    unknown = [plan.unknown for plan in plans if plan.unknown is not None]
    for word, refusal in (unknown[0] if unknown else {}).items():
        if all(word in words for words in unknown):
            raise UsageError(
                f"{refusal} `probe show {plans[0].probe.file or plans[0].probe.id}` lists the parameters."
            )
