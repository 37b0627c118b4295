"""One run from start to end: plan, spread the cases over the devices, record, report."""

from __future__ import annotations

import contextlib
import shutil
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

from ttprobe._contract.errors import NotReady, UsageError, suggest
from ttprobe._contract.messages import Report, Selection
from ttprobe._contract.progress import Progress
from ttprobe._contract.records import Params, ReportRecord
from ttprobe._contract.text import count_text, printable
from ttprobe._contract.tolerance import parse_tolerance
from ttprobe._results.reading import ResultFile
from ttprobe._results.recorder import Recorder
from ttprobe._results.resume import check_same_experiment
from ttprobe._supervisor import provenance
from ttprobe._supervisor.ahead import CompileAhead
from ttprobe._supervisor.attempt import Attempt
from ttprobe._supervisor.devices import choose_devices, default_device
from ttprobe._supervisor.foreign import find_python
from ttprobe._supervisor.instruments import Instruments
from ttprobe._supervisor.lane import Lane, introduce_neighbours
from ttprobe._supervisor.options import Options, TeamDefaults, seconds
from ttprobe._supervisor.plan import Plan, make_plan, refuse_unknown_words, require_planned_target
from ttprobe._supervisor.pool import spread
from ttprobe._supervisor.process import RequestFailed
from ttprobe._supervisor.schedule import Batch, Job, JobSource, Schedule
from ttprobe._system.discovery import probe_root, select_probes
from ttprobe._system.paths import state_dir
from ttprobe._system.plugins import discover

_OF_THE_SPACE = "This report is of the space that `probe tune` searched last. The file holds other cases too."


class Supervisor:
    """Use it in a `with` block, which ends every worker."""

    def __init__(self, options: Options, progress: Progress) -> None:
        defaults = TeamDefaults.read()
        timeout = defaults.timeout if options.timeout is None else seconds(options.timeout, "--timeout")
        options = replace(options, timeout=timeout)
        self.progress = progress
        self.dispatch = defaults.dispatch
        self.earlier: ResultFile | None = None
        """The file as it stood, when it is resumed."""
        self.stopped: list[str] = []
        """Why some of the work was left undone."""
        self.wrong_call: str | None = None
        """A slip in the call that only running the cases could show."""
        self.report_failed = False
        self.case_ids: set[str] | None = None
        """The cases that this run is about; None for all that the result file holds."""
        self.selection = Selection(options.words, options.values, options.singles)
        self._offered: set[str] = set()
        _check_options(options)

        installed, plugins = discover()
        for problem in plugins.problems:
            progress.notice(printable(problem))
        self.probes = select_probes(options.probe, installed)
        named = options.device or defaults.device
        device, self._why_device = (named, "") if named else default_device(plugins)
        devices = choose_devices(plugins, device, options.jobs)
        if options.debug and len(devices) > 1:
            raise UsageError(
                "--debug runs one worker in the foreground. Leave out --jobs, and name one device."
            )
        self._instruments = instruments = Instruments(progress)
        instruments.choose(plugins, devices[0], options.settings.with_ or (), options.without or ())
        settings = replace(
            options.settings, with_=sorted([*instruments.modules, *instruments.failed]) or None
        )
        self.options = options = replace(options, settings=settings)

        self._python = find_python(options.python)
        run_id = provenance.new_run_id()
        self.folder = _new_folder(run_id)
        self.lanes = [
            Lane(
                each, options, self._python, self.folder, progress, f"-{index}" if index else "", instruments
            )
            for index, each in enumerate(devices)
        ]
        path = options.out or self.folder / "results.jsonl"
        try:
            self.recorder = Recorder(path, run_id, lambda record: plugins.observe(record, progress.notice))
        except UsageError:
            self.folder.rmdir()
            raise

    def __enter__(self) -> Supervisor:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with contextlib.ExitStack() as steps:  # each is taken, even if a signal cuts another short
            steps.callback(self.progress.clear)
            steps.callback(self._tidy_folder, refused=kind is UsageError and not self.recorder.begun)
            steps.callback(self.recorder.close)
            for lane in self.lanes:
                steps.callback(lane.device._release)
                # An interrupted worker may be busy.
                steps.callback(lane.stop, tidy=kind is None or issubclass(kind, Exception))

    @property
    def live_lanes(self) -> list[Lane]:
        return [lane for lane in self.lanes if not lane.dropped_out]

    @property
    def _shares_cards(self) -> bool:
        return len(self.lanes) > 1 and self.lanes[0].device._is_silicon()

    def run(
        self, source_for: Callable[[list[Plan]], JobSource] | None = None, *, expand: bool = True
    ) -> None:
        """Run the jobs of a source, by default a sweep. `expand=False` plans a space, and not its cases."""
        self._prepare()
        plans = []
        for index, probe in enumerate(self.probes):
            self.progress.step(f"Planning {probe.id}")
            plans.append(self.plan(index, self.selection, expand=expand))
        refuse_unknown_words(plans)
        source = (source_for or self._sweep)(plans)
        self.case_ids = source.case_ids
        self._begin(plans, source)
        if self.options.resume:
            self.progress.notice(f"Resuming {self.recorder.path}: {count_text(source.done, 'case')} done.")
        with CompileAhead(self.lanes, self._python, self.folder) as ahead:
            for batch in source.batches(lambda: max(len(self.live_lanes), ahead.width)):
                ahead.compile(batch)
                self._work(batch, ahead)
        if not (source.done or self.options.shard or self.stopped):  # a case not run here may have the name
            self._check_variants()
        for plan in plans:
            if source.has_cases(plan):
                self._report(plan)

    def _sweep(self, plans: list[Plan]) -> JobSource:
        return Schedule(plans, self.options.shard, self.earlier.complete if self.earlier else ())

    def _prepare(self) -> None:
        """Everything that can refuse the run before a probe is imported."""
        options, device = self.options, self.lanes[0].device
        if not self.recorder.is_empty:
            if options.resume:
                self.earlier = ResultFile(self.recorder.path, may_be_torn=True)
            elif not options.overwrite:
                raise UsageError(
                    f"{self.recorder.path} already exists. Add --resume to continue it or --overwrite to "
                    "replace it, or choose another --out."
                )
        for lane in self.lanes:
            facts = lane.device.prepare(self._python, self.progress)
        introduce_neighbours(self.lanes)
        labels = ", ".join(dict.fromkeys(lane.device.label for lane in self.lanes))
        because = f", because {self._why_device}" if self._why_device else ""
        self.progress.step(f"Device: {labels}{because}")
        if ttnn := facts.get("ttnn"):
            self.progress.step(f"ttnn {ttnn['version']} at {ttnn['path']}")
        self._run = provenance.run_record(
            self.recorder.run_id,
            options,
            device,
            self._instruments.time_costs(),
            facts,
            probe_root(self.probes[0]),
        )
        self._check_resume()
        if device._computes and (instruments := self._run["instruments"]):
            self.progress.notice(f"Times will include the cost of {' and '.join(instruments)}.")

    def plan(self, index: int, wanted: Selection | list[Params], *, expand: bool = True) -> Plan:
        path = self.folder / f"plan-{index}"
        while True:
            lane, *others = self.live_lanes
            try:
                return make_plan(lane, self.probes[index], wanted, self.dispatch, path, expand=expand)
            except NotReady as error:
                if not others:
                    raise
                self._drop(lane, error)

    def _begin(self, plans: list[Plan], source: JobSource) -> None:
        """Write the run record. Up to here the result file is untouched."""
        if targets := [plan.target for plan in plans if plan.target]:
            self._run["device"] = provenance.chip_fields(self._run["device"], targets[0])
        self._check_resume()
        repair = self.recorder.begin(
            {**self._run, "planned": source.planned, "shard": source.shard_record()},
            overwrite=self.options.overwrite,
        )
        if repair:
            self.progress.notice(printable(repair))
        for plan in plans:
            self.recorder.note_sources(plan.probe.id, plan.sources)

    def _work(self, batch: Batch, ahead: CompileAhead) -> None:
        """Run the jobs, each on whichever device is free."""
        lock = threading.Lock()

        def do(lane: Lane, job: Job) -> bool:
            self.progress.step(printable(job.label))
            attempt = Attempt(lane, job.plan.probe, job.case, self.recorder, job.label)
            try:
                if len(self.lanes) > 1:
                    require_planned_target(lane, job.plan)
                attempt.run(self.earlier.fatal_records(job.case.id) if self.earlier else [])
            except NotReady as error:
                with lock:
                    if job.has_mesh and self._shares_cards:
                        lane.dropped_out = str(error)
                    else:
                        self._drop(lane, error)
                if attempt.records and not attempt.is_complete:  # its variants must stay on one device
                    self.stopped.append(str(error))
            with lock:
                self._offered.update(attempt.offered)
                if attempt.records:
                    batch.ended(attempt.records)
            return bool(attempt.records)

        lanes = [batch.again_on] if batch.again_on else self.live_lanes
        if not self._shares_cards:
            spread(ahead.noting(batch.jobs()), lanes, do)
            return
        spread(ahead.noting(job for job in batch.jobs() if not job.has_mesh), lanes, do)
        if any(job.has_mesh for job in batch.jobs()) and self._all_cards_work():
            for lane in self.lanes:  # a mesh needs the other lanes' chips
                lane.stop()
            spread((job for job in batch.jobs() if job.has_mesh), lanes[:1], do)
            lanes[0].stop()
            self._all_cards_work()

    def _all_cards_work(self) -> bool:
        """A mesh can take in any of them. So once one is lost, the run ends where it needs a mesh."""
        lost = [lane.dropped_out for lane in self.lanes if lane.dropped_out]
        for lane in self.live_lanes if lost else ():
            lane.dropped_out = lost[0]
        self.stopped += [why for why in lost if why not in self.stopped]
        return not lost

    def _drop(self, lane: Lane, why: NotReady) -> None:
        lane.dropped_out = str(why)
        if self.live_lanes:
            self.progress.notice(f"Going on without {lane.device.label}: {why}")
        else:
            self.stopped += [each.dropped_out for each in self.lanes if each.dropped_out]

    def _report(self, plan: Plan) -> None:
        """A report that fails is recorded as such, and costs no result."""
        lane = (self.live_lanes or self.lanes)[0]
        if not (plan.has_report and lane.device._computes):
            return
        self.progress.step(f"Reporting on {plan.probe.id}")
        try:
            lane.load(plan.probe)
            only = None if self.case_ids is None else sorted(self.case_ids)
            fields = lane.ask(Report(str(self.recorder.path.absolute()), only))
        except RequestFailed as failure:
            fields = {"error": failure.message}
        except UsageError as error:
            fields = {"error": str(error)}
        if fields is not None:
            if isinstance(error_text := fields.get("error"), str):
                self.report_failed = True
                self.progress.notice(printable(f"The report of {plan.probe.id} failed: {error_text}"))
            elif self._leaves_out_cases(plan) and isinstance(found := fields.get("findings", []), list):
                fields["findings"] = [*found, _OF_THE_SPACE]  # `probe report` shows it beside the others
            own = ReportRecord(type="report", run_id=self.recorder.run_id, probe=plan.probe.id)
            try:
                self.recorder.write([cast(ReportRecord, {**own, **fields, **own})])
            except NotReady as error:
                self.stopped.append(str(error))

    def _leaves_out_cases(self, plan: Plan) -> bool:
        if self.case_ids is None or self.earlier is None:
            return False
        own = (record for record in self.earlier.records() if record["probe"] == plan.probe.id)
        return any(record["case_id"] not in self.case_ids for record in own)

    def _tidy_folder(self, *, refused: bool) -> None:
        if refused:
            shutil.rmtree(self.folder, ignore_errors=True)
        with contextlib.suppress(OSError):
            for plan in self.folder.glob("plan-*"):
                plan.unlink()
            self.folder.rmdir()

    def _check_resume(self) -> None:
        if self.earlier and self.earlier.runs:
            check_same_experiment(self.earlier, self._run, self.probes)

    def _check_variants(self) -> None:
        offered = {name.casefold() for name in self._offered}
        for name in self.options.settings.variants or ():
            if offered and name.casefold() not in offered:
                self.wrong_call = (
                    f"--variants: no case has a variant {name!r}. {suggest(name, self._offered)}"
                )


def _check_options(options: Options) -> None:
    if options.resume and options.overwrite:
        raise UsageError("--resume keeps the file and --overwrite replaces it. Choose one.")
    if options.resume and options.out is None:
        raise UsageError("--resume continues the --out file. Add --out with the file of the run to continue.")
    if type(seed := options.settings.seed) is not int or not 0 <= seed < 2**32:
        raise UsageError(f"The seed {seed!r} must be a whole number from 0 to {2**32 - 1}.")
    if (repeat := options.settings.repeat) is not None and (type(repeat) is not int or repeat < 1):
        raise UsageError(
            f"--repeat is {repeat!r}. Give the number of calls to check, as a whole number from 1."
        )
    if options.settings.tolerance is not None:
        parse_tolerance(options.settings.tolerance)


def _new_folder(run_id: str) -> Path:
    folder = state_dir() / "runs" / run_id
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise NotReady(
            f"Cannot make {folder}: {error.strerror}. Set TTPROBE_STATE to a folder that you can write."
        ) from None
    return folder
