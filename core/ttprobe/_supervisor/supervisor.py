"""One run from start to end: plan, spread the cases over the devices, record, report."""

from __future__ import annotations

import contextlib
import shutil
import threading
from collections.abc import Callable, Container
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from ttprobe._contract.errors import NotReady, UsageError, suggest
from ttprobe._contract.messages import PlanCases, Report, Selection
from ttprobe._contract.nouns import Target
from ttprobe._contract.plain import plain
from ttprobe._contract.progress import Progress
from ttprobe._contract.records import CaseRecord, Params, ReportRecord, RunRecord, Shard
from ttprobe._contract.text import count_text, printable
from ttprobe._contract.tolerance import parse_tolerance
from ttprobe._results.reading import ResultFile
from ttprobe._results.recorder import Recorder
from ttprobe._results.resume import check_same_experiment
from ttprobe._supervisor import provenance
from ttprobe._supervisor.attempt import Attempt
from ttprobe._supervisor.devices import choose_devices, default_device
from ttprobe._supervisor.instruments import Instruments
from ttprobe._supervisor.interpreter import find_python
from ttprobe._supervisor.options import Options, TeamDefaults, seconds
from ttprobe._supervisor.plan import Plan, make_plan, refuse_unknown_words, require_planned_target
from ttprobe._supervisor.pool import spread
from ttprobe._supervisor.process import RequestFailed
from ttprobe._supervisor.runner import Runner, group_by_reset
from ttprobe._supervisor.schedule import Batch, Job, Lookahead, Schedule
from ttprobe._system.case_ids import CaseIds
from ttprobe._system.discovery import probe_root, select_probes
from ttprobe._system.paths import state_dir
from ttprobe._system.plugins import discover

_OF_THE_SPACE = "This report is of the space that was searched last. The file holds other cases too."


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
        self._ahead = Lookahead()
        _check_options(options)
        installed, plugins = discover()
        self._plugins = plugins
        for problem in plugins.problems:
            progress.notice(printable(problem))
        self.probes = select_probes(options.probe, installed)
        device, self._why_device = (options.device, "") if options.device else default_device(plugins)
        devices = choose_devices(plugins, device, options.jobs)
        if options.debug and len(devices) > 1:
            raise UsageError(
                "--debug runs one worker in the foreground. Leave out --jobs, and name one device."
            )
        instruments = Instruments(progress)
        instruments.choose(
            plugins, devices[0], options.settings.with_ or (), options.without or (), options.profile
        )
        settings = replace(
            options.settings, with_=sorted([*instruments.modules, *instruments.failed]) or None
        )
        self.options = options = replace(options, settings=settings)

        self._python = find_python(options.python)
        run_id = provenance.new_run_id()
        self.folder = _new_folder(run_id)
        self.runners = [
            Runner(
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
            for runner in self.runners:
                steps.callback(runner.device.release_claims)
                # An interrupted worker may be busy.
                steps.callback(runner.stop, tidy=kind is None or issubclass(kind, Exception))
            steps.callback(self._ahead.close)

    @property
    def live_runners(self) -> list[Runner]:
        return [runner for runner in self.runners if not runner.dropped_out]

    @property
    def _shares_cards(self) -> bool:
        return len(self.runners) > 1 and self.runners[0].device.is_silicon()

    @property
    def width(self) -> int:
        """How many jobs keep the devices and compilers busy; 0 once no device is left."""
        return max(len(self.live_runners), self._ahead.width) if self.live_runners else 0

    @property
    def recorded(self) -> Container[str]:
        """The ids of the cases that a resumed file holds."""
        return self.earlier.complete if self.earlier else ()

    def sweep(self, check: Callable[[], None] = lambda: None) -> None:
        """`check` may refuse it. A search takes the same steps, with batches of its own."""
        check()
        plans = self.plan_all(expand=True)
        schedule = Schedule(plans, self.options.shard, self.recorded)
        self.begin(plans, schedule.planned, schedule.done, schedule.shard_record())
        self.work(Batch(schedule.jobs))
        self.finish([plan for plan in plans if schedule.planned[plan.probe.id]])

    def plan_all(self, *, expand: bool) -> list[Plan]:
        """`expand=False` plans a space, and not its cases."""
        self.prepare()
        plans = []
        for index, probe in enumerate(self.probes):
            self.progress.step(f"Planning {probe.id}")
            plans.append(self.plan(index, self.selection, expand=expand))
        refuse_unknown_words(plans)
        return plans

    def prepare(self) -> str:
        """Everything that can refuse the run before a probe is imported. Returns the workers' Python."""
        options, device = self.options, self.runners[0].device
        if not self.recorder.is_empty:
            if options.resume:
                self.earlier = ResultFile(self.recorder.path, may_be_torn=True)
            elif not options.overwrite:
                raise UsageError(
                    f"{self.recorder.path} already exists. Add --resume to continue it or --overwrite to "
                    "replace it, or choose another --out."
                )
        for runner in self.runners:
            facts = runner.device.prepare(self._python, self.progress)
        group_by_reset(self.runners)
        self._ahead = self._plugins.first("lookahead", runners=self.runners) or self._ahead
        labels = ", ".join(dict.fromkeys(runner.device.label for runner in self.runners))
        because = f", because {self._why_device}" if self._why_device else ""
        self.progress.step(f"Device: {labels}{because}")
        if ttnn := facts.get("ttnn"):
            self.progress.step(f"ttnn {ttnn['version']} at {ttnn['path']}")
        self._run = provenance.run_record(
            self.recorder.run_id, self.runners[0], facts, probe_root(self.probes[0])
        )
        self._check_resume()
        if device.computes and (instruments := self._run["instruments"]):
            self.progress.notice(f"Times will include the cost of {' and '.join(instruments)}.")
        return self._python

    def record_alone(self, name: str, params: Params, fields: dict[str, Any], target: Target | None) -> None:
        """Write a run of one case, which no worker ran."""
        device = {**provenance.described(self.runners[0].device, target), **fields.get("device", {})}
        self._run = cast(RunRecord, {**self._run, "device": device, "with": None})
        self.begin([], {name: 1}, 0, None)
        own = {"type": "case", "run_id": self.recorder.run_id, "case_id": CaseIds(name).of(params)}
        own |= {"probe": name, "variant": "script"}
        alone = {"params": params, "variants": ["script"], "baseline": False, "metrics": {}}
        self.recorder.write([cast(CaseRecord, {**own, **alone, **plain(fields), "device": device})])

    def plan(self, index: int, wanted: Selection | list[Params], *, expand: bool = True) -> Plan:
        request = PlanCases(wanted, expand, {}, self.dispatch, str(self.folder / f"plan-{index}"))
        while True:
            runner, *others = self.live_runners
            try:
                return make_plan(runner, self.probes[index], request)
            except NotReady as error:
                if not others:
                    raise
                self._drop(runner, error)

    def begin(self, plans: list[Plan], planned: dict[str, int], done: int, shard: Shard | None) -> None:
        """Write the run record. Up to here the result file is untouched."""
        if targets := [plan.target for plan in plans if plan.target]:
            self._run["device"] = provenance.described(self.live_runners[0].device, targets[0])
        self._check_resume()
        self._run["planned"], self._run["shard"] = planned, shard
        if repair := self.recorder.begin(self._run, overwrite=self.options.overwrite):
            self.progress.notice(printable(repair))
        for plan in plans:
            self.recorder.note_sources(plan.probe.id, plan.reply.sources)
        if self.options.resume:
            self.progress.notice(f"Resuming {self.recorder.path}: {count_text(done, 'case')} done.")
        self._runs_all = not (done or shard)

    def work(self, batch: Batch) -> None:
        """Run the jobs, each on whichever device is free."""
        self._ahead.prepare(batch)
        lock = threading.Lock()

        def do(runner: Runner, job: Job) -> bool:
            self._ahead.started(job)
            self.progress.step(printable(job.label))
            attempt = Attempt(runner, job.plan.probe, job.case, self.recorder, job.label)
            try:
                if len(self.runners) > 1:
                    require_planned_target(runner, job.plan)
                attempt.run(self.earlier.fatal_records(job.case.id) if self.earlier else [])
            except NotReady as error:
                with lock:
                    if job.has_mesh and self._shares_cards:
                        runner.dropped_out = str(error)
                    else:
                        self._drop(runner, error)
                if attempt.records and not attempt.is_complete:  # its variants must stay on one device
                    self.stopped.append(str(error))
            with lock:
                self._offered.update(attempt.offered)
                if attempt.records:
                    batch.ended(attempt.records)
            return bool(attempt.records)

        runners = [batch.again_on] if batch.again_on else self.live_runners
        if not self._shares_cards:
            spread(batch.jobs(), runners, do)
            return
        spread((job for job in batch.jobs() if not job.has_mesh), runners, do)
        if any(job.has_mesh for job in batch.jobs()) and self._all_cards_work():
            for runner in self.runners:  # a mesh needs the other runners' chips
                runner.stop()
            spread((job for job in batch.jobs() if job.has_mesh), runners[:1], do)
            runners[0].stop()
            self._all_cards_work()

    def finish(self, to_report: list[Plan]) -> None:
        self._ahead.close()
        if self._runs_all and not self.stopped:  # else a case that was not run here may have the name
            self._check_variants()
        for plan in to_report:
            self._report(plan)

    def _all_cards_work(self) -> bool:
        """A mesh can take in any of them. So once one is lost, the run ends where it needs a mesh."""
        lost = [runner.dropped_out for runner in self.runners if runner.dropped_out]
        for runner in self.live_runners if lost else ():
            runner.dropped_out = lost[0]
        self.stopped += [why for why in lost if why not in self.stopped]
        return not lost

    def _drop(self, runner: Runner, why: NotReady) -> None:
        runner.dropped_out = str(why)
        if self.live_runners:
            self.progress.notice(f"Going on without {runner.device.label}: {why}")
        else:
            self.stopped += [each.dropped_out for each in self.runners if each.dropped_out]

    def _report(self, plan: Plan) -> None:
        """A report that fails is recorded as such, and costs no result."""
        runner = (self.live_runners or self.runners)[0]
        if "report" not in plan.hooks or plan.reply.all_unlisted or not runner.device.computes:
            return
        self.progress.step(f"Reporting on {plan.probe.id}")
        try:
            runner.load(plan.probe)
            only = None if self.case_ids is None else sorted(self.case_ids)
            fields = runner.ask(Report(str(self.recorder.path.absolute()), only))
        except RequestFailed as failure:
            fields = {"error": failure.message}
        except UsageError as error:
            fields = {"error": str(error)}
        if fields is not None:
            if isinstance(error_text := fields.get("error"), str):
                self.report_failed = True
                self.progress.notice(printable(f"The report of {plan.probe.id} failed: {error_text}"))
            elif self._leaves_out_cases(plan) and isinstance(found := fields.get("findings", []), list):
                fields["findings"] = [*found, _OF_THE_SPACE]  # a later view shows it beside the others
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
