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
from ttprobe._supervisor.case_progress import CaseProgress
from ttprobe._supervisor.process import RequestFailed
from ttprobe._supervisor.provenance import described, device_fields
from ttprobe._supervisor.runner import Display, Runner
from ttprobe._system.discovery import probe_root
from ttprobe._system.source_files import SourceFiles

_MOST_REOPENINGS = 3


class _CaseDisplay(Display):
    """Also keeps where the worker is in the case, which is all that is known of it after a crash."""

    def __init__(self, runner: Runner, probe: ProbeRef, hear: Callable[[Event], None]) -> None:
        super().__init__(runner, "starting")
        self._hear = hear
        self._has_new_call = False
        self.variant: str | None = None
        self.instrument: str | None = None
        self.has_outcomes = False
        self._logs = runner.source_logs()
        self._files = SourceFiles(probe_root(probe))
        self._sources: Digests = {}
        self.case_progress = CaseProgress(time.monotonic())

    def tick(self, compiling: bool, log: str) -> float | None:
        self.sources()  # hashed as they come into use, since a kernel may be edited while it hangs
        has_moved = self.case_progress.note(self._runner.device_progress(), now := time.monotonic())
        if compiling or not self.case_progress.text:
            super().tick(compiling, log)
        else:
            text = f"{self.doing}: {self.case_progress.text}"
            self._runner.progress.detail(text, lasting=self.case_progress.is_worth_a_line(now))
        has_new_call, self._has_new_call = self._has_new_call, False
        # A limit that the user gave stands. The device's own is only there to end a case that is stuck.
        return (
            self._runner.timeout if has_new_call or (has_moved and not self._runner.options.timeout) else None
        )

    def sources(self) -> Digests:
        """The files that the case has used so far."""
        self._sources |= self._files.new_digests(self._logs.new_files())
        return self._sources

    def event(self, event: Event) -> None:
        match event:
            case messages.Doing(text, variant, renews_limit):
                self.doing, self.variant = text, variant
                self._has_new_call |= renews_limit
            case messages.AtInstrument(instrument):
                self.instrument = instrument
                self.has_own_clock = instrument is not None
            case _:
                self.has_outcomes |= isinstance(event, messages.Outcomes)
                self._hear(event)


class Attempt:
    def __init__(
        self, runner: Runner, probe: ProbeRef, planned: PlannedCase, recorder: Recorder, label: str
    ) -> None:
        self._label = label
        self._runner = runner
        self._probe = probe
        self._planned = planned
        self._recorder = recorder
        self._device: DeviceRecord = {**device_fields(runner.device), "id": runner.device.argument or None}
        self._chosen = messages.Chosen([], [])
        self._setup = planned.setup or Setup()
        if self._setup.mesh:
            self._device["mesh"] = list(self._setup.mesh)
        if self._setup.fabric:
            self._device["fabric"] = self._setup.fabric
        self._reopenings = 0
        self._one_by_one = False
        self._lost_instruments: dict[str, str] = {}
        """Name -> how it cost a worker."""
        self._second_tries: set[tuple[str, str | None]] = set()
        self.records: list[CaseRecord] = []
        self.offered: list[str] = []
        """All variants that the probe built, chosen or not."""

    def run(self, earlier: list[CaseRecord]) -> None:
        """`earlier`, the crashes and hangs of an attempt that was cut short, are not repeated."""
        if self._planned.setup is None:
            self._record([Outcome(variant=None, status=self._planned.status, message=self._planned.message)])
            return
        if earlier:
            self._chosen = messages.Chosen(earlier[0]["variants"], [])
            self._keep([{**record, "run_id": self._recorder.run_id} for record in earlier])
        while not self.is_complete:
            if self._open():
                self._run_once()

    @property
    def is_complete(self) -> bool:
        return bool(self.records) and not self._remaining()

    def _open(self) -> bool:
        try:
            target = self._runner.open(self._probe, self._setup)
        except RequestFailed as failure:
            self._record_failure(failure)
            return False
        self._device = self._device | described(self._runner.device, target)
        self._note_sources(self._runner.take_sources())
        return True

    def _run_once(self) -> None:
        runner = self._runner
        display = _CaseDisplay(runner, self._probe, self._hear)
        try:
            reply = runner.ask(self._order(), runner.timeout, display)
        except RequestFailed as failure:
            self._note_sources(display.sources())
            runner.stop(tidy=not failure.fatal)
            self._after_failure(failure, display)
            return
        except NotReady:
            runner.stop(tidy=False)  # it is still in the middle of the request
            raise
        if isinstance(reply, NeedsOptions):
            self._reopen(reply)
        elif not reply.clean:
            runner.progress.notice(
                f"{self._probe.id} kept device memory after a case, so the device is opened again. "
                "Keep device tensors in `tensors`, not in the module.",
                once=True,
            )
        if isinstance(reply, NeedsOptions) or not reply.clean or runner.options.fresh_device:
            runner.stop()

    def _order(self) -> RunCase:
        options, modules = self._runner.options, self._runner.instruments.modules
        done = [record["variant"] for record in self.records if record["variant"] is not None]
        return RunCase(
            self._planned.id,
            self._planned.params,
            options.settings,
            computes=self._runner.device.computes,
            timed=self._runner.instruments.allow_timing,
            leave_out=done + self._remaining()[1:] if self._one_by_one else done,
            instruments={name: modules[name] for name in modules if name not in self._lost_instruments},
            attach_to=self._own_folder("attachments"),
            save_to=self._own_folder("failures") if options.save_failures else None,
            without_shared=self._planned.without_shared,
            precision_modules=self._runner.instruments.precision_modules,
        )

    def _own_folder(self, kind: str) -> str:
        """Each run has one, so that it overwrites nothing of an earlier run."""
        return str(self._recorder.folder_beside(kind) / self._recorder.run_id)

    def _hear(self, event: Event) -> None:
        match event:
            case messages.Chosen():
                self._chosen = event
            case messages.Offered(names):
                self.offered = names
            case messages.Notice(text):
                self._runner.progress.notice(printable(text), once=True)
            case messages.Outcomes(outcomes, sources):
                self._note_sources(sources)
                if self._chosen.names and outcomes and outcomes[0]["variant"] is None:  # on a second go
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
            self._runner.progress.notice(
                f"{name} was edited during the run. Cases from here on use the new one."
            )

    def _after_failure(self, failure: RequestFailed, display: _CaseDisplay) -> None:
        if display.has_outcomes:
            self._notice(f"its results stand, but tidying up failed: {failure.message}")
        elif display.instrument and failure.fatal and display.instrument not in failure.found_by:
            self._after_instrument_died(display.instrument, failure, display.variant)
        else:
            message = _in_context(failure, display) + self._advice(failure, display)
            self._record_failure(replace(failure, message=message), display.variant)
        if failure.status == "hang":
            self._runner.recover(self._probe)

    def _after_instrument_died(self, name: str, failure: RequestFailed, variant: str | None) -> None:
        cause = hazard_text(failure.hazards[0]) if failure.hazards else failure.message
        why = f"a {failure.status} while it was at {variant or 'the case'} ({cause})"
        if name not in self._runner.instruments.required:
            self._lost_instruments[name] = f"the instrument {name} is off after {why}"
            self._notice(f"running again without the instrument {name}, after {why}")
        elif (name, variant) not in self._second_tries:
            self._second_tries.add((name, variant))
            self._notice(f"running again, since the instrument {name} met {why}")
        else:
            message = (
                f"{cause}, twice, while the instrument {name} was at work. --without {name} leaves it out"
            )
            self._record_failure(replace(failure, message=message), variant)

    def _advice(self, failure: RequestFailed, display: _CaseDisplay) -> str:
        """What else is known of a hang, and what to try."""
        if failure.status != "hang":
            return ""
        case_progress, sentences = display.case_progress, []
        if not failure.explained:  # it ran out of time
            if case_progress.is_moving(time.monotonic(), self._runner.timeout):
                return f". It was slow, not stuck ({case_progress.text}): raise --timeout"
            if case_progress.text:
                sentences.append(f"Its last progress: {case_progress.text}")
            if not failure.hazards:
                sentences.append("If it is only slow, raise --timeout")
        if not failure.hazards:
            sentences += self._runner.instruments.hang_advice
        return "".join(f". {sentence}" for sentence in sentences)

    def _reopen(self, needed: NeedsOptions) -> None:
        self._reopenings += 1
        if self._reopenings > _MOST_REOPENINGS:
            message = f"the device was opened again and again, and still {needed.why}"
            self._record_failure(RequestFailed("error", message))
        else:
            self._runner.progress.notice(f"Opening the device again for this case: {needed.why}.")
            self._setup = replace(self._setup, options={**self._setup.options, **needed.options})

    def _notice(self, text: str) -> None:
        self._runner.progress.notice(printable(f"{self._label}: {text}"))

    def _remaining(self) -> list[str]:
        done = {record["variant"] for record in self.records}
        return [name for name in self._chosen.names if name not in done]

    def _record_failure(self, failure: RequestFailed, variant: str | None = None) -> None:
        """With no variant to blame, all that are left take it."""
        blamed: list[str | None] = [variant] if variant is not None else [*self._remaining()] or [None]
        outcome = Outcome(variant=None, status=failure.status, message=failure.message)
        if failure.hazards:
            outcome["hazards"] = failure.hazards
        if failure.status == "fail" and (known := self._chosen.known_faults.get(variant or "")):
            outcome["status"], outcome["message"] = "xfail", f"known fault ({known}): {failure.message}"
        if failure.fatal:
            outcome["log"] = str(self._runner.log.path)
            self._notice(f"{outcome['status']}: {outcome['message']}")
        self._record([{**outcome, "variant": name} for name in blamed])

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
            variants=self._chosen.names,
            baseline=outcome["variant"] in self._chosen.baselines,
            status=outcome["status"],
            accuracy=None,
            time=None,
            message=None,
            metrics={},
        )
        record = cast(CaseRecord, {**blank, **outcome})
        if outcome["variant"] in self._chosen.shared:
            record["shared"] = True
        if "outputs" in record and (lost := {**self._runner.instruments.failed, **self._lost_instruments}):
            record["failed_instruments"] = [*record.get("failed_instruments", []), *lost]
            record["message"] = "; ".join(filter(None, [record["message"], *lost.values()]))
        if record["status"] == "pass" and self._runner.instruments.required.intersection(
            record.get("failed_instruments", ())
        ):
            record["status"] = "unchecked"
        if record["status"] in ("error", *FATAL):
            record["log"] = str(self._runner.log.path)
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
