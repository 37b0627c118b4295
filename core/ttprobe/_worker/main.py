"""The worker's loop: it takes one request at a time from the supervisor, as JSON lines on a pipe."""

from __future__ import annotations

import faulthandler
import importlib
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ttprobe._device import Device, Session, Setup
from ttprobe._discovery import ProbeRef, probe_root
from ttprobe._errors import NotReady, UsageError
from ttprobe._model import Skip, Target
from ttprobe._results import ResultFile
from ttprobe._worker.faults import ProbeFault, describe, exit_if_hung
from ttprobe._worker.order import Order
from ttprobe._worker.plain import report_fields
from ttprobe._worker.planning import Planner, space_of
from ttprobe._worker.probe import Probe
from ttprobe._worker.sources import SourceWatch


class Worker:
    """Each public method is a request, and returns its reply."""

    def __init__(self, events: int) -> None:
        self._events = os.fdopen(events, "w")
        self._root: Path | None = None
        self._session: Session | None = None

    def serve(self, request: dict[str, Any]) -> None:
        try:
            self._tell("reply", value=getattr(self, request.pop("do"))(**request))
        except Skip as skip:
            self._tell("refusal", kind="skip", message=str(skip))
        except UsageError as error:
            self._tell(
                "refusal", kind="not ready" if isinstance(error, NotReady) else "usage", message=str(error)
            )
        except (Exception, SystemExit) as error:
            exit_if_hung(error)
            self._tell("refusal", kind="error", message=describe(error, self._root))

    def load(self, probe: dict[str, Any]) -> dict[str, Any]:
        ref = ProbeRef(**probe)
        self._root = probe_root(ref)
        modules_before = set(sys.modules)
        try:
            self._probe = Probe(ref)
        except UsageError as error:  # a slip in this probe must not end the run of the others
            raise ProbeFault(str(error)).with_traceback(error.__traceback__) from None
        self._sources = SourceWatch(self._probe, modules_before)
        return {"has_report": self._probe.has("report"), "sources": self._sources.new_files()}

    def use_device(self, module: str, name: str, argument: str) -> None:
        self._device: Device = getattr(importlib.import_module(module), name)(argument)

    def describe(self, target: dict[str, Any], dispatch: str) -> dict[str, Any]:
        try:
            space = space_of(self._probe, _target(target), dispatch)
        except UsageError as error:  # nothing was typed, so it is the probe's
            raise ProbeFault(str(error)) from None
        parameters = [
            {"name": name, "defaults": p.defaults, "choices": p.choices, "help": p.spec.help}
            for name, p in space.parameters.items()
        ]
        return {"parameters": parameters, "cases": space.explicit}

    def plan(
        self, selection: dict[str, Any], targets: dict[str, Any], dispatch: str, path: str
    ) -> dict[str, Any]:
        """Writes the plan to `path`, unless the reply `needs` the target of another dispatch first."""
        known = {
            name: _target(target) if isinstance(target, dict) else target for name, target in targets.items()
        }
        space = space_of(self._probe, next(t for t in known.values() if isinstance(t, Target)), dispatch)
        unexpanded = {}
        if "points" in selection:
            cases = selection["points"]
        elif selection.pop("expand", True):
            cases = list(space.expand(**selection))
        else:
            defaults = {name: parameter.defaults for name, parameter in space.parameters.items()}
            cases, unexpanded = [], {"grids": space.grids(**selection), "defaults": defaults}
        if missing := {case["dispatch"] for case in cases} - known.keys():
            if not missing <= {"worker", "eth"}:
                raise UsageError(f"dispatch must be worker or eth, not {missing.pop()!r}.")
            return {"needs": missing.pop()}
        Planner(self._probe, self._device, space, known).write(cases, Path(path))
        return {
            "space": unexpanded,
            "unknown": space.unknown,
            "notices": space.notices,
            "sources": self._sources.new_files(),
        }

    def open(self, setup: dict[str, Any], scratch: str) -> dict[str, Any]:
        # Planning needs no numpy, and its import should not count against the first case's time limit.
        importlib.import_module("ttprobe._worker.case")
        self._session = self._device.open(Setup._from_json(setup), Path(scratch))
        self._target = self._session.target()
        return asdict(self._target)

    def cluster_descriptor(self) -> str:
        return Path(sys.modules["ttnn"].cluster.serialize_cluster_descriptor()).read_text()

    def prove(self) -> None:
        assert self._session
        self._session.prove()

    def case(self, order: dict[str, Any]) -> dict[str, Any]:
        from ttprobe._worker.case import CaseRun
        from ttprobe._worker.trial import Reopen

        assert self._session
        try:
            outcomes = CaseRun(self._probe, self._session, self._target, Order(**order), self._tell).run()
        except Reopen as reopen:
            return {"reopen": reopen.options, "why": str(reopen)}
        # Sent before the clean-up, so that a fault there loses nothing.
        self._tell("outcomes", outcomes=outcomes, sources=self._sources.new_files())
        return {"clean": self._session.clean()}

    def report(self, path: str) -> dict[str, Any] | None:
        records = [
            record for record in ResultFile(Path(path)).records() if record["probe"] == self._probe.ref.id
        ]
        returned = self._probe.call("report", results=records)
        return None if returned is None else report_fields(returned)

    def close(self) -> None:
        if self._session:
            self._session.close()

    def _tell(self, event: str, **fields: Any) -> None:
        self._events.write(json.dumps({"event": event, **fields}) + "\n")
        self._events.flush()


def _target(data: dict[str, Any]) -> Target:
    return Target(**{**data, "grid": tuple(data["grid"])})


def main() -> None:
    requests, events = map(int, sys.argv[1:3])
    for descriptor in (requests, events):
        os.set_inheritable(descriptor, False)
    faulthandler.enable()  # a segfault then leaves the probe's line in the log
    worker = Worker(events)
    for line in os.fdopen(requests):
        worker.serve(json.loads(line))
    os._exit(0)  # ttnn's destructors can wait for a device or simulator that is gone
