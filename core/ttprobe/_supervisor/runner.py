"""One device and the worker that holds it. The worker is replaced after a fault or for another set-up."""

from __future__ import annotations

import contextlib
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from ttprobe._contract import messages
from ttprobe._contract.device import Device, Setup
from ttprobe._contract.errors import NotReady
from ttprobe._contract.messages import Loaded, PlannedCase, Reply, Request
from ttprobe._contract.nouns import Skip, Target
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._contract.progress import Progress
from ttprobe._contract.records import Digests
from ttprobe._contract.statuses import Status
from ttprobe._contract.text import printable
from ttprobe._supervisor.instruments import Instruments
from ttprobe._supervisor.interpreter import shared_modules_environment, worker_environment
from ttprobe._supervisor.log import Log
from ttprobe._supervisor.options import Options
from ttprobe._supervisor.process import Aborted, DeviceDied, Listener, RequestFailed, WorkerProcess
from ttprobe._supervisor.reset_group import ResetGroup
from ttprobe._system.discovery import probe_root
from ttprobe._system.progress import StderrProgress
from ttprobe._system.source_files import SourceLogs

_LEAST_LIMIT_SECONDS = 180.0
"""The least time limit of importing, planning, opening and reporting."""
_CLOSE_SECONDS = 30.0


@dataclass
class _Held:
    process: WorkerProcess
    probe: ProbeRef
    setup: Setup
    scratch: Path
    loaded: Loaded = field(default_factory=lambda: Loaded([], {}))
    target: Target | None = None
    """Set once the device is open."""


class _WillNotOpen(NotReady):
    """The device is at fault, and not the set-up that the probe asked for."""


class Display(Listener):
    """Shows what the worker is at."""

    def __init__(self, runner: Runner, doing: str = "") -> None:
        self._runner = runner
        self.doing = doing

    def tick(self, compiling: bool, log: str) -> float | None:
        self._runner.progress.detail("compiling kernels" if compiling else self.doing, lasting=compiling)
        return None


@dataclass
class _Sources(Listener):
    files: Digests

    def event(self, event: messages.Event) -> None:
        if isinstance(event, messages.Outcomes):
            self.files |= event.sources


class _OpeningDisplay(Display):
    """Also notices a wait for a card that another process holds."""

    holder: str | None = None
    _waiting = False

    def tick(self, compiling: bool, log: str) -> float | None:
        runner = self._runner
        super().tick(compiling, log)
        if not log.strip():
            return None
        was_waiting, holder = self._waiting, runner.device.holder(log.strip().rpartition("\n")[2])
        self._waiting = holder is not None
        runner.allow_closing(not self._waiting)  # one that waits has nothing to close
        if was_waiting and not holder:  # it has the lock, and must not be ended while its firmware starts
            self.doing = f"opening {runner.device.label}"
            return _LEAST_LIMIT_SECONDS
        if was_waiting or not holder:
            return None
        self.holder, self.doing = holder, f"waiting for {holder}"
        runner.progress.notice(
            f"{runner.device.label} is held by {holder}. Waiting up to {runner.options.wait:g} s."
        )
        return runner.options.wait


class Runner:
    def __init__(
        self,
        device: Device,
        options: Options,
        python: str,
        folder: Path,
        progress: Progress,
        name: str = "",
        instruments: Instruments | None = None,
    ) -> None:
        self.device = device
        self.options = options
        self.progress = progress
        self.instruments = instruments or Instruments(progress)
        self.timeout = options.timeout or device.timeout
        self.log = Log(folder / f"ttnn{name}.log", progress.notice if options.live else None)
        self._python = python
        self._scratch_prefix = folder / f"worker{name}"
        self._workers_started = 0
        self._held: _Held | None = None
        self.aborted = False
        self.dropped_out: str | None = None
        """Why the device cannot go on."""
        self.reset_group = ResetGroup()
        self._has_opened = False
        self._mesh: tuple[int, int] | None = None
        """Of the latest worker."""
        self._targets: dict[str, Target | str] = {}
        self._unopenable: list[tuple[Setup, RequestFailed]] = []

    def beside(self, device: Device, name: str) -> Runner:
        """A silent runner of another device, in the same run."""
        options, quiet = replace(self.options, live=False, debug=False), StderrProgress(quiet=True)
        return Runner(device, options, self._python, self.log.path.parent, quiet, name, self.instruments)

    def load(self, probe: ProbeRef) -> Loaded:
        """Make sure that a worker has the probe, whatever its set-up. Returns what loading found."""
        if self._held is None or self._held.probe != probe:
            self._start(probe, self._plain_setup("worker"))
        assert self._held
        return self._held.loaded

    def target(self, probe: ProbeRef, dispatch: str) -> Target | str:
        """What the device offers with that dispatch, or why it has none."""
        if dispatch not in self._targets:
            try:
                known = self.device.target(dispatch)
                chip = known or self.open(probe, self._plain_setup(dispatch))
                self._targets[dispatch] = replace(chip, chips=self.device.mesh_chips())
            except Skip as skip:
                self._targets[dispatch] = str(skip)
            except RequestFailed as failure:
                if failure.status != "skip":
                    raise
                self._targets[dispatch] = failure.message
        return self._targets[dispatch]

    def open(self, probe: ProbeRef, setup: Setup) -> Target:
        """Make sure that a worker has the probe, and the device open with that set-up. Returns its target."""
        try:
            return self._open(probe, setup)
        except _WillNotOpen as error:
            if not (self._has_opened or (self.options.reset and self.device.is_silicon())):
                raise
            # A crash, or an earlier job that was killed, may have left it hung.
            self.progress.notice(str(error))
        self.recover(probe)
        return self._open(probe, setup)

    def _open(self, probe: ProbeRef, setup: Setup) -> Target:
        for refused, failure in self._unopenable:
            if refused == setup:
                raise RequestFailed(failure.status, failure.message)
        if self._held is None or (self._held.probe, self._held.setup) != (probe, setup):
            self._start(probe, setup)
        assert self._held
        if self._held.target is None:
            try:
                self._held.target = self._open_device(self._held)
                self._has_opened = True
            except DeviceDied:
                raise  # the next case gets a new one
            except RequestFailed as failure:
                self.stop(tidy=False)
                refusal = failure if failure.status == "skip" else self._blame(probe, setup, failure)
                self._unopenable.append((setup, refusal))
                raise refusal from None
        return self._held.target

    def _blame(self, probe: ProbeRef, setup: Setup, failure: RequestFailed) -> RequestFailed:
        """The set-up is at fault if the plain one opens. Otherwise the device is, and this raises."""
        label, cause = self.device.label, failure.message.rstrip(".")
        if failure.status == "hang" or setup == self._plain_setup("worker"):
            may_help = self.device.is_silicon() and not self.options.reset
            advice = " If it is hung, reset it with tt-smi, or add --reset." if may_help else ""
            raise _WillNotOpen(f"{label} did not open: {cause}.{advice} The log is {self.log.path}") from None
        self._open(probe, self._plain_setup("worker"))
        if setup == self._plain_setup("eth"):
            return RequestFailed(
                "skip", f"{label} does not open with ETH dispatch ({cause}). Use dispatch=worker"
            )
        return RequestFailed("error", f"{label} did not open: {failure.message}")

    def ask(
        self, request: Request[Reply], limit: float | None = None, display: Listener | None = None
    ) -> Reply:
        held = self._held
        assert held
        needs_device = isinstance(request, (messages.Open, messages.RunCase, messages.Prove))

        def poll() -> str | None:
            self.instruments.poll(held.scratch)
            return self.device.death(held.scratch) if needs_device else None

        try:
            return held.process.request(
                request, limit or max(self.timeout, _LEAST_LIMIT_SECONDS), display or Display(self), poll
            )
        except RequestFailed as failure:
            if not failure.fatal:
                raise
            log = self.log.since_mark()
            if explained := self.device.explain(failure.status, log):
                failure = type(failure)(cast(Status, explained[0]), explained[1], explained=True)
            if failure.fatal and isinstance(request, messages.RunCase):
                found = self.instruments.explain(held.scratch, log, hung=failure.status == "hang")
                failure.found_by, failure.hazards = {name for name, _ in found}, [each for _, each in found]
                if failure.hazards and failure.status == "crash":
                    failure.status = "fail"
            held.process.kill()
            self._held = None  # its scratch folder stays, with the logs that ttnn wrote there
            raise failure from None
        finally:
            if cut := self.log.cut_notice:
                self.progress.notice(cut, once=True)

    def rehearse(self, probe: ProbeRef, case: PlannedCase, limit: float) -> Digests | None:
        """Make a case's calls, unchecked and unrecorded. Returns the files newly used; None if it fails."""
        order = messages.RunCase(case.id, case.params, self.options.settings, computes=False)
        try:
            self.open(probe, case.setup or Setup())
            heard = _Sources(self.take_sources())
            if self.ask(order, limit, heard) != messages.Finished(clean=True):
                self.stop(tidy=False)
        except RequestFailed:
            return None
        return heard.files

    def cluster_descriptor(self, probe: ProbeRef, setup: Setup) -> Path | None:
        """The file that describes the chip to ttnn. The device is opened, if only that can tell."""
        if known := self.device.cluster_descriptor():
            return known
        path = self.log.path.with_name("cluster_descriptor.yaml")
        try:
            self.open(probe, setup)
            path.write_text(self.ask(messages.ReadClusterDescriptor()))
        except (RequestFailed, OSError):
            return None
        return path

    def device_progress(self) -> str | None:
        text = self._held and self.device.progress(self._held.scratch)
        return printable(" ".join(text.split())) if text else None

    def source_logs(self) -> SourceLogs:
        """The files that the present worker uses from now on."""
        assert self._held
        return SourceLogs(self._held.scratch)

    def take_sources(self) -> Digests:
        """The probe's files as the present worker loaded them, the first time that it is asked."""
        assert self._held
        sources = self._held.loaded.sources
        self._held.loaded = replace(self._held.loaded, sources={})
        return sources

    def recover(self, probe: ProbeRef) -> None:
        """After a hang. Raises `NotReady` unless the device can be trusted again."""
        with self.reset_group.alone(self.stop) if self.options.reset else contextlib.nullcontext():
            if self.aborted:
                raise Aborted
            if not self.device.recover(self.options.reset, self.progress):
                return
        try:
            self._open(probe, self.device.settle(Setup(mesh=self._mesh)))
            self.ask(messages.Prove())
        except (RequestFailed, NotReady) as error:
            self.stop(tidy=False)
            cause = error.message if isinstance(error, RequestFailed) else error
            raise NotReady(
                f"{self.device.label} does not work after its reset ({cause}). The host may need a reboot."
            ) from None

    def stop(self, *, tidy: bool = True) -> None:
        held, self._held = self._held, None
        if held is None:
            return
        if tidy and held.target and not self.aborted:
            with contextlib.suppress(RequestFailed, Aborted):
                held.process.request(messages.Close(), _CLOSE_SECONDS)
        held.process.kill()
        shutil.rmtree(held.scratch, ignore_errors=True)

    def allow_closing(self, allowed: bool) -> None:
        if self._held:
            self._held.process.guard.allow(self.device.closing_seconds if allowed else 0)

    def abort(self) -> None:
        """End the work in hand, from another thread."""
        self.aborted = True
        if held := self._held:
            held.process.guard.abort()

    def _plain_setup(self, dispatch: str) -> Setup:
        return self.device.settle(Setup(dispatch))

    def _start(self, probe: ProbeRef, setup: Setup) -> None:
        self.stop()
        self._mesh = setup.mesh
        self.device.switch_to(setup)
        try:
            self._held = held = self._new_worker(probe, setup)
        except OSError as error:
            raise NotReady(f"Cannot start a worker: {error}. Check the disk's room and the memory.") from None
        if self.aborted:
            raise Aborted
        kind = type(self.device)
        try:
            self.ask(messages.UseDevice(kind.__module__, kind.__qualname__, self.device.argument))
        except RequestFailed as failure:
            self.stop()
            raise NotReady(
                f"A worker does not start in {self._python}: {failure.message}. "
                "It needs Python 3.10 or newer."
            ) from None
        try:
            held.loaded = self.ask(messages.Load(probe), None, Display(self, "importing the probe"))
        except RequestFailed as failure:
            self.stop()
            raise RequestFailed(failure.status, f"{probe.label} does not load: {failure.message}") from None

    def _new_worker(self, probe: ProbeRef, setup: Setup) -> _Held:
        self._workers_started += 1
        scratch = Path(f"{self._scratch_prefix}-{self._workers_started}")
        scratch.mkdir()
        lent = [probe.module, type(self.device).__module__, *self.instruments.installed_modules]
        changes = {
            **self.device.environment(setup, scratch),
            **self.instruments.environment(scratch),
            **shared_modules_environment(self._python, lent, scratch),
            **({"TT_LOGGER_FILE": str(self.log.path), "LOGURU_LEVEL": "INFO"} if self.options.debug else {}),
        }
        process = WorkerProcess(
            self._python,
            worker_environment(changes),
            self.log,
            probe_root(probe),
            foreground=self.options.debug,
        )
        return _Held(process, probe, setup, scratch)

    def _open_device(self, held: _Held) -> Target:
        display = _OpeningDisplay(self, f"opening {self.device.label}")
        self.progress.detail(display.doing, lasting=True)
        self.allow_closing(True)
        try:
            target = self.ask(messages.Open(held.setup, str(held.scratch)), None, display)
        except RequestFailed as failure:
            if failure.status == "hang" and display.holder:
                raise NotReady(
                    f"{self.device.label} is still held by {display.holder} after {self.options.wait:g} s. "
                    "Try later, raise --wait, or pick another card."
                ) from None
            raise
        self.allow_closing(True)
        return target


def group_by_reset(runners: list[Runner]) -> None:
    groups: list[tuple[set[str], list[Runner]]] = []
    for runner in runners:
        hit, members = runner.device.reset_targets(), [runner]
        for other in [group for group in groups if group[0] & hit]:
            groups.remove(other)
            hit, members = hit | other[0], members + other[1]
        groups.append((hit, members))
    for _, members in groups:
        reset_group = ResetGroup([runner.stop for runner in members if len(members) > 1])
        for runner in members:
            runner.reset_group = reset_group
