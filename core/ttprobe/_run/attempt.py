"""Takes one case to its end: after a crash or hang, it runs again without the variant at fault."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ttprobe._device import Setup
from ttprobe._discovery import ProbeRef
from ttprobe._errors import NotReady
from ttprobe._results import Record
from ttprobe._run.lane import Display, Lane
from ttprobe._run.process import Fault
from ttprobe._run.recorder import Recorder
from ttprobe._text import printable

_MOST_REOPENINGS = 3


class _CaseDisplay(Display):
    """Also keeps where the worker is in the case, which is all that is known of it after a crash."""

    def __init__(self, lane: Lane, hear: Callable[[dict[str, Any]], None]) -> None:
        super().__init__(lane, "starting")
        self._hear = hear
        self._stage = ""
        self.variant: str | None = None
        self.has_outcomes = False

    def event(self, event: dict[str, Any]) -> None:
        if event["event"] == "stage":
            self.doing = self._stage = event["text"]
            self.variant = None
        elif event["event"] == "variant":
            self.variant = event["name"]
            self.doing = f"{self._stage} {self.variant}"
        else:
            self.has_outcomes |= event["event"] == "outcomes"
            self._hear(event)


class Attempt:
    def __init__(
        self, lane: Lane, probe: ProbeRef, planned: dict[str, Any], recorder: Recorder, label: str
    ) -> None:
        self._label = label
        self._lane = lane
        self._probe = probe
        self._planned = planned
        self._recorder = recorder
        self._device: dict[str, Any] = {
            "kind": lane.device.name,
            "id": lane.device.argument or None,
            "simulated": lane.device.simulated,
        }
        self._variants: list[str] = []
        self._setup = Setup._from_json(planned["setup"]) if "setup" in planned else Setup()
        self._reopenings = 0
        self._baselines: list[str] = []
        self.records: list[Record] = []
        self.offered: list[str] = []
        """All variants that the probe built, chosen or not."""

    def run(self, earlier_faults: list[Record]) -> None:
        """`earlier_faults`, the crashes and hangs of an attempt that was cut short, are not repeated."""
        if "status" in self._planned:
            self._record(
                [{"variant": None, "status": self._planned["status"], "message": self._planned["message"]}]
            )
            return
        if earlier_faults:
            self._variants = earlier_faults[0]["variants"]
            self._keep([{**record, "run_id": self._recorder.run_id} for record in earlier_faults])
        while not self.is_complete:
            if self._open():
                self._run_once()

    @property
    def is_complete(self) -> bool:
        return bool(self.records) and not self._remaining()

    def _open(self) -> bool:
        try:
            target = self._lane.open(self._probe, self._setup)
        except Fault as fault:
            self._record_fault(fault)
            return False
        self._device |= {name: target[name] for name in ("arch", "grid", "dram_banks")}
        self._note_sources(self._lane.take_sources())
        return True

    def _run_once(self) -> None:
        lane = self._lane
        display = _CaseDisplay(lane, self._hear)
        try:
            reply = lane.ask("case", lane.timeout, display, order=self._order())
        except Fault as fault:
            lane.stop(tidy=not fault.fatal)
            self._after_fault(fault, display)
            return
        except NotReady:
            lane.stop(tidy=False)  # it is still in the middle of the request
            raise
        if "reopen" in reply:
            self._reopen(reply["reopen"], reply["why"])
        elif not reply["clean"]:
            lane.progress.notice(
                f"{self._probe.id} kept device memory after a case, so the device is opened again. "
                "Keep device tensors in `tensors`, not in the module.",
                once=True,
            )
        if not reply.get("clean") or lane.options.fresh_device:
            lane.stop()

    def _order(self) -> dict[str, Any]:
        options = self._lane.options
        return {
            "id": self._planned["id"],
            "params": self._planned["params"],
            "leave_out": [record["variant"] for record in self.records],
            "variants": options.variants,
            "seed": options.seed,
            "tolerance": options.tolerance,
            "quick": options.quick,
            "computes": self._lane.device._computes,
            "save_to": str(self._recorder.failures_folder) if options.save_failures else None,
        }

    def _hear(self, event: dict[str, Any]) -> None:
        if event["event"] == "variants":
            self._variants, self._baselines = event["names"], event["baselines"]
        elif event["event"] == "offered":
            self.offered = event["names"]
        elif event["event"] == "outcomes":
            self._note_sources(event["sources"])
            outcomes = event["outcomes"]
            if self._variants and outcomes and outcomes[0]["variant"] is None:  # set-up failed on a second go
                outcomes = [{**outcomes[0], "variant": name} for name in self._remaining()]
            self._record(outcomes)

    def _note_sources(self, files: dict[str, str]) -> None:
        for name in self._recorder.note_sources(self._probe.id, files):
            self._lane.progress.notice(
                f"{name} was edited during the run. Cases from here on use the new one."
            )

    def _after_fault(self, fault: Fault, display: _CaseDisplay) -> None:
        message = fault.message
        if display.has_outcomes:
            self._notice(f"its results stand, but tidying up failed: {message}")
        else:
            if fault.status == "hang":
                advice = "" if message.startswith("ttnn: ") else ". If it is only slow, raise --timeout"
                message += f" while {display.doing}{advice}"
            elif fault.status == "crash" and display.variant is None:
                message = f"while {display.doing}, {message}"
            self._record_fault(Fault(fault.status, message), display.variant)
        if fault.status == "hang":
            self._lane.recover(self._probe)

    def _reopen(self, options: dict[str, Any], why: str) -> None:
        self._reopenings += 1
        if self._reopenings > _MOST_REOPENINGS:
            self._record_fault(Fault("error", f"the device was opened again and again, and still {why}"))
        else:
            self._lane.progress.notice(f"Opening the device again for this case: {why}.")
            self._setup = replace(self._setup, options={**self._setup.options, **options})

    def _notice(self, text: str) -> None:
        self._lane.progress.notice(printable(f"{self._label}: {text}"))

    def _remaining(self) -> list[str]:
        done = {record["variant"] for record in self.records}
        return [name for name in self._variants if name not in done]

    def _record_fault(self, fault: Fault, variant: str | None = None) -> None:
        """With no variant to blame, all that are left take it."""
        blamed: list[str | None] = [variant] if variant is not None else [*self._remaining()] or [None]
        self._record([{"variant": name, "status": fault.status, "message": fault.message} for name in blamed])
        if fault.fatal:
            self._notice(f"{fault.status}: {fault.message}")

    def _record(self, outcomes: list[dict[str, Any]]) -> None:
        self._keep([self._complete(outcome) for outcome in outcomes])

    def _keep(self, records: list[Record]) -> None:
        self._recorder.write(records)
        self.records += records

    def _complete(self, outcome: dict[str, Any]) -> Record:
        record = {
            "type": "case",
            "run_id": self._recorder.run_id,
            "case_id": self._planned["id"],
            "probe": self._probe.id,
            "params": self._planned["params"],
            "device": dict(self._device),
            "variant": outcome["variant"],
            "variants": self._variants,
            "baseline": outcome["variant"] in self._baselines,
            "status": outcome["status"],
            **dict.fromkeys(("accuracy", "time", "message")),
            "metrics": {},
            **outcome,
        }
        if record["status"] in ("error", "crash", "hang"):
            record["log"] = str(self._lane.log.path)
        return record
