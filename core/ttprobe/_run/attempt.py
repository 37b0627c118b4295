"""Takes one case to its end: after a crash or hang, it runs again without the variant at fault."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ttprobe._device import Setup
from ttprobe._discovery import ProbeRef
from ttprobe._results import Record
from ttprobe._run.lane import Display, Lane
from ttprobe._run.process import Fault
from ttprobe._run.recorder import Recorder

_MOST_REOPENINGS = 3


class _CaseDisplay(Display):
    """Also keeps what the worker has said of the case, which is all that is left of it after a crash."""

    def __init__(self, lane: Lane) -> None:
        super().__init__(lane)
        self.stage = ""
        self.variant: str | None = None
        self.said: dict[str, dict[str, Any]] = {}

    def event(self, event: dict[str, Any]) -> None:
        self.said[event["event"]] = event
        if event["event"] == "stage":
            self.stage, self.variant = event["text"], None
        elif event["event"] == "variant":
            self.variant = event["name"]
        self.doing = f"{self.stage} {self.variant or ''}".strip()


class Attempt:
    def __init__(self, lane: Lane, probe: ProbeRef, planned: dict[str, Any], recorder: Recorder) -> None:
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
        self._baselines: list[str] = []
        self.records: list[Record] = []
        self.offered: list[str] = []
        """All variants that the probe built, chosen or not."""

    def run(self, earlier_faults: list[Record], on_fault: Callable[[Record], None]) -> None:
        """`earlier_faults`, the crashes and hangs of an attempt that was cut short, are not repeated."""
        if "status" in self._planned:
            self._record(
                [{"variant": None, "status": self._planned["status"], "message": self._planned["message"]}]
            )
            return
        if earlier_faults:
            self._variants = earlier_faults[0]["variants"]
            self.records = [{**record, "run_id": self._recorder.run_id} for record in earlier_faults]
            self._recorder.write(self.records)
        setup, reopenings = Setup._from_json(self._planned["setup"]), 0
        while not self.records or self._remaining():
            display = _CaseDisplay(self._lane)
            try:
                reply = self._run_once(setup, display)
            except Fault as fault:
                self._take_in(display)
                if "outcomes" not in display.said:
                    self._record_fault(fault, display)
                    if fault.fatal:
                        on_fault(self.records[-1])
                if fault.status == "hang":
                    self._lane.recover(self._probe, setup.dispatch)
                elif "outcomes" in display.said:  # the clean-up failed
                    self._lane.stop(tidy=False)
                continue
            self._take_in(display)
            if "reopen" in reply:
                reopenings += 1
                if reopenings > _MOST_REOPENINGS:
                    self._record_fault(
                        Fault("error", f"the device was opened again and again, and still {reply['why']}"),
                        _CaseDisplay(self._lane),
                    )
                else:
                    self._lane.progress.notice(f"Opening the device again for this case: {reply['why']}.")
                    setup = replace(setup, options={**setup.options, **reply["reopen"]})
                self._lane.stop()
            elif not reply["clean"]:
                self._lane.progress.notice(
                    f"{self._probe.id} kept device memory after a case, so the device is opened again. "
                    "Keep device tensors in `tensors`, not in the module."
                )
                self._lane.stop()
            elif self._lane.options.fresh_device:
                self._lane.stop()

    def _run_once(self, setup: Setup, display: _CaseDisplay) -> dict[str, Any]:
        lane, options = self._lane, self._lane.options
        target = lane.open(self._probe, setup)
        self._device |= {name: target[name] for name in ("arch", "grid", "dram_banks")}
        order = {
            "id": self._planned["id"],
            "params": self._planned["params"],
            "leave_out": [record["variant"] for record in self.records],
            "variants": options.variants,
            "seed": options.seed,
            "tolerance": options.tolerance,
            "quick": options.quick,
            "computes": lane.device._computes,
            "save_to": str(self._recorder.failures_folder) if options.save_failures else None,
        }
        return dict(lane.ask("case", lane.timeout, display, order=order))

    def _take_in(self, display: _CaseDisplay) -> None:
        said = display.said
        self.offered = said.get("offered", {}).get("names", self.offered)
        if "variants" in said:
            self._variants, self._baselines = said["variants"]["names"], said["variants"]["baselines"]
        if "outcomes" in said:
            self._recorder.note_sources(self._probe.id, said["outcomes"]["sources"])
            outcomes = said["outcomes"]["outcomes"]
            if (
                self._variants and outcomes and outcomes[0]["variant"] is None
            ):  # set-up failed on the second go
                outcomes = [{**outcomes[0], "variant": name} for name in self._remaining()]
            self._record(outcomes)

    def _remaining(self) -> list[str]:
        done = {record["variant"] for record in self.records}
        return [name for name in self._variants if name not in done]

    def _record_fault(self, fault: Fault, display: _CaseDisplay) -> None:
        message = fault.message
        if fault.status == "hang":
            message += f" while {display.doing or 'starting'}. If it is only slow, raise --timeout"
        blamed: list[str | None] = [display.variant] if display.variant else [*self._remaining()] or [None]
        self._record([{"variant": name, "status": fault.status, "message": message} for name in blamed])

    def _record(self, outcomes: list[dict[str, Any]]) -> None:
        records = [self._complete(outcome) for outcome in outcomes]
        self.records += records
        self._recorder.write(records)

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
