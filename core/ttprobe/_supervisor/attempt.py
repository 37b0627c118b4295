"""Takes one case to its end: after a crash or hang, it runs again without what was at fault."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from typing import cast

from ttprobe._contract import messages
from ttprobe._contract.device import Setup
from ttprobe._contract.errors import NotReady
from ttprobe._contract.instrument import hazard_text
from ttprobe._contract.messages import Event, NeedsOptions, PlannedCase, RunCase
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._contract.records import CaseRecord, DeviceRecord, Digests, Outcome
from ttprobe._contract.statuses import FATAL
from ttprobe._contract.text import printable
from ttprobe._results.recorder import Recorder
from ttprobe._supervisor.headway import Headway
from ttprobe._supervisor.lane import Display, Lane
from ttprobe._supervisor.process import RequestFailed
from ttprobe._supervisor.provenance import chip_fields, device_fields, with_facts
from ttprobe._system.discovery import probe_root
from ttprobe._system.source_files import SourceFiles

_MOST_REOPENINGS = 3


class _CaseDisplay(Display):
    """Also keeps where the worker is in the case, which is all that is known of it after a crash."""

    def __init__(self, lane: Lane, probe: ProbeRef, hear: Callable[[Event], None]) -> None:
        super().__init__(lane, "starting")
        self._hear = hear
        self._stage = ""
        self._has_new_call = False
        self.variant: str | None = None
        self.instrument: str | None = None
        self.has_outcomes = False
        self._logs = lane.source_logs()
        self._files = SourceFiles(probe_root(probe))
        self._sources: Digests = {}
        self.headway = Headway(time.monotonic())

    def tick(self, compiling: bool, log: str) -> float | None:
        self.sources()  # hashed as they come into use, since a kernel may be edited while it hangs
        has_moved = self.headway.note(self._lane.device_progress(), now := time.monotonic())
        if compiling or not self.headway.text:
            super().tick(compiling, log)
        else:
            text = f"{self.doing}: {self.headway.text}"
            self._lane.progress.detail(text, lasting=self.headway.is_worth_a_line(now))
        has_new_call, self._has_new_call = self._has_new_call, False
        # A limit that the user gave stands. The device's own is only there to end a case that is stuck.
        return self._lane.timeout if has_new_call or (has_moved and not self._lane.options.timeout) else None

    def sources(self) -> Digests:
        """The files that the case has used so far."""
        self._sources |= self._files.new_digests(self._logs.new_files())
        return self._sources

    def event(self, event: Event) -> None:
        match event:
            case messages.AtStage(text):
                self.doing = self._stage = text
                self.variant = None
            case messages.AtVariant(name):
                self.variant = name
                self.doing = f"{self._stage} {name}"
            case messages.AtCall(number, count):
                self._has_new_call = True
                self.doing = f"{self._stage} {self.variant} (call {number:,} of {count:,})"
            case messages.AtInstrument(instrument):
                self.instrument = instrument
            case _:
                self.has_outcomes |= isinstance(event, messages.Outcomes)
                self._hear(event)


class Attempt:
    def __init__(
        self, lane: Lane, probe: ProbeRef, planned: PlannedCase, recorder: Recorder, label: str
    ) -> None:
        self._label = label
        self._lane = lane
        self._probe = probe
        self._planned = planned
        self._recorder = recorder
        self._device: DeviceRecord = {**device_fields(lane.device), "id": lane.device.argument or None}
        self._variants: list[str] = []
        self._setup = planned.setup or Setup()
        if self._setup.mesh:
            self._device["mesh"] = list(self._setup.mesh)
        if self._setup.fabric:
            self._device["fabric"] = self._setup.fabric
        self._reopenings = 0
        self._one_by_one = False
        self._baselines: list[str] = []
        self._shared: list[str] = []
        self._known_faults: dict[str, str] = {}
        self._lost_instruments: dict[str, str] = {}
        """Name -> how it cost a worker."""
        self.records: list[CaseRecord] = []
        self.offered: list[str] = []
        """All variants that the probe built, chosen or not."""

    def run(self, earlier: list[CaseRecord]) -> None:
        """`earlier`, the crashes and hangs of an attempt that was cut short, are not repeated."""
        if self._planned.setup is None:
            self._record([Outcome(variant=None, status=self._planned.status, message=self._planned.message)])
            return
        if earlier:
            self._variants = earlier[0]["variants"]
            self._keep([{**record, "run_id": self._recorder.run_id} for record in earlier])
        while not self.is_complete:
            if self._open():
                self._run_once()

    @property
    def is_complete(self) -> bool:
        return bool(self.records) and not self._remaining()

    def _open(self) -> bool:
        try:
            target = self._lane.open(self._probe, self._setup)
        except RequestFailed as failure:
            self._record_failure(failure)
            return False
        self._device = with_facts(chip_fields(self._device, target), self._lane.device)
        self._note_sources(self._lane.take_sources())
        return True

    def _run_once(self) -> None:
        lane = self._lane
        display = _CaseDisplay(lane, self._probe, self._hear)
        try:
            reply = lane.ask(self._order(), lane.timeout, display)
        except RequestFailed as failure:
            self._note_sources(display.sources())
            lane.stop(tidy=not failure.fatal)
            self._after_failure(failure, display)
            return
        except NotReady:
            lane.stop(tidy=False)  # it is still in the middle of the request
            raise
        if isinstance(reply, NeedsOptions):
            self._reopen(reply)
        elif not reply.clean:
            lane.progress.notice(
                f"{self._probe.id} kept device memory after a case, so the device is opened again. "
                "Keep device tensors in `tensors`, not in the module.",
                once=True,
            )
        if isinstance(reply, NeedsOptions) or not reply.clean or lane.options.fresh_device:
            lane.stop()

    def _order(self) -> RunCase:
        options, modules = self._lane.options, self._lane.instruments.modules
        done = [record["variant"] for record in self.records if record["variant"] is not None]
        return RunCase(
            self._planned.id,
            self._planned.params,
            options.settings,
            computes=self._lane.device._computes,
            timed=self._lane.instruments.allow_timing,
            leave_out=done + self._remaining()[1:] if self._one_by_one else done,
            instruments={name: modules[name] for name in modules if name not in self._lost_instruments},
            attach_to=str(self._recorder.folder_beside("attachments")),
            save_to=str(self._recorder.folder_beside("failures")) if options.save_failures else None,
            without_shared=self._planned.without_shared,
        )

    def _hear(self, event: Event) -> None:
        match event:
            case messages.Chosen(names, baselines, shared, known_faults):
                self._variants, self._baselines, self._shared = names, baselines, shared
                self._known_faults = known_faults
            case messages.Offered(names):
                self.offered = names
            case messages.Notice(text):
                self._lane.progress.notice(printable(text), once=True)
            case messages.Outcomes(outcomes, sources):
                self._note_sources(sources)
                if self._variants and outcomes and outcomes[0]["variant"] is None:  # on a second go
                    outcomes = [{**outcomes[0], "variant": name} for name in self._remaining()]
                self._record(outcomes)
                if (undecided := self._remaining()) and not self._one_by_one:
                    self._one_by_one = True
                    self._notice(
                        f"running {', '.join(undecided)} again, one at a time: wrong after timing, "
                        "perhaps because another variant changed the tensors"
                    )

    def _note_sources(self, files: Digests) -> None:
        for name in self._recorder.note_sources(self._probe.id, files):
            self._lane.progress.notice(
                f"{name} was edited during the run. Cases from here on use the new one."
            )

    def _after_failure(self, failure: RequestFailed, display: _CaseDisplay) -> None:
        if display.has_outcomes:
            self._notice(f"its results stand, but tidying up failed: {failure.message}")
        elif display.instrument and failure.fatal and display.instrument not in failure.witnesses:
            cause = hazard_text(failure.hazards[0]) if failure.hazards else failure.message
            why = f"a {failure.status} while it was at {display.variant} ({cause})"
            self._lost_instruments[display.instrument] = (
                f"the instrument {display.instrument} is off after {why}"
            )
            self._notice(f"running again without the instrument {display.instrument}, after {why}")
        else:
            message = _in_context(failure, display) + self._advice(failure, display)
            self._record_failure(replace(failure, message=message), display.variant)
        if failure.status == "hang":
            self._lane.recover(self._probe)

    def _advice(self, failure: RequestFailed, display: _CaseDisplay) -> str:
        """What else is known of a hang, and what to try."""
        if failure.status != "hang":
            return ""
        headway, sentences = display.headway, []
        if not failure.explained:  # it ran out of time
            if headway.is_moving(time.monotonic(), self._lane.timeout):
                return f". It was slow, not stuck ({headway.text}): raise --timeout"
            if headway.text:
                sentences.append(f"Its last progress: {headway.text}")
            if not failure.hazards:
                sentences.append("If it is only slow, raise --timeout")
        if not failure.hazards:
            sentences += self._lane.instruments.hang_advice
        return "".join(f". {sentence}" for sentence in sentences)

    def _reopen(self, needed: NeedsOptions) -> None:
        self._reopenings += 1
        if self._reopenings > _MOST_REOPENINGS:
            message = f"the device was opened again and again, and still {needed.why}"
            self._record_failure(RequestFailed("error", message))
        else:
            self._lane.progress.notice(f"Opening the device again for this case: {needed.why}.")
            self._setup = replace(self._setup, options={**self._setup.options, **needed.options})

    def _notice(self, text: str) -> None:
        self._lane.progress.notice(printable(f"{self._label}: {text}"))

    def _remaining(self) -> list[str]:
        done = {record["variant"] for record in self.records}
        return [name for name in self._variants if name not in done]

    def _record_failure(self, failure: RequestFailed, variant: str | None = None) -> None:
        """With no variant to blame, all that are left take it."""
        blamed: list[str | None] = [variant] if variant is not None else [*self._remaining()] or [None]
        outcome = Outcome(variant=None, status=failure.status, message=failure.message)
        if failure.hazards:
            outcome["hazards"] = failure.hazards
        if failure.status == "fail" and (known := self._known_faults.get(variant or "")):
            outcome["status"], outcome["message"] = "xfail", f"known fault ({known}): {failure.message}"
        records = [self._complete({**outcome, "variant": name}) for name in blamed]
        self._keep([{**each, "log": str(self._lane.log.path)} if failure.fatal else each for each in records])
        if failure.fatal:
            self._notice(f"{outcome['status']}: {outcome['message']}")

    def _record(self, outcomes: list[Outcome]) -> None:
        self._keep([self._complete(outcome) for outcome in outcomes])

    def _keep(self, records: list[CaseRecord]) -> None:
        self._recorder.write(records)
        self.records += records

    def _complete(self, outcome: Outcome) -> CaseRecord:
        blank = CaseRecord(
            type="case",
            run_id=self._recorder.run_id,
            case_id=self._planned.id,
            probe=self._probe.id,
            params=self._planned.params,
            device=self._device,
            variant=outcome["variant"],
            variants=self._variants,
            baseline=outcome["variant"] in self._baselines,
            status=outcome["status"],
            accuracy=None,
            time=None,
            message=None,
            metrics={},
        )
        record = cast(CaseRecord, {**blank, **outcome})
        if outcome["variant"] in self._shared:
            record["shared"] = True
        if "outputs" in record and (lost := {**self._lane.instruments.failed, **self._lost_instruments}):
            record["failed_instruments"] = [*record.get("failed_instruments", []), *lost]
            record["message"] = "; ".join(filter(None, [record["message"], *lost.values()]))
        if record["status"] in ("error", *FATAL):
            record["log"] = str(self._lane.log.path)
        return record


def _in_context(failure: RequestFailed, display: _CaseDisplay) -> str:
    """The failure's message, with what the worker was at."""
    if failure.hazards:
        # How the worker died adds nothing to the hazard that ended it.
        ending = failure.message if failure.explained or failure.status == "hang" else "it was stopped"
        return f"{hazard_text(failure.hazards[0])}; {ending} while {display.doing}"
    if failure.status in ("hang", "fail"):
        return f"{failure.message} while {display.doing}"
    if failure.status == "crash" and display.variant is None:
        return f"while {display.doing}, {failure.message}"
    return failure.message
