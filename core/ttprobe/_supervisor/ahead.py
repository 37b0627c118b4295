"""Compiles the kernels of coming cases on mock devices, so that a card does not sit idle meanwhile.

Nothing here is recorded. Whatever goes wrong, the case is just compiled on its own device.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ttprobe._contract.device import Device
from ttprobe._contract.errors import UsageError
from ttprobe._contract.messages import Event, Finished, Outcomes, ReadClusterDescriptor, RunCase
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._supervisor.lane import Display, Lane
from ttprobe._supervisor.process import Aborted, RequestFailed
from ttprobe._supervisor.schedule import Batch, Job
from ttprobe._system.digest import file_digest
from ttprobe._system.discovery import probe_root
from ttprobe._system.paths import kernel_cache_dir
from ttprobe._system.progress import StderrProgress

_HEAD_START_SECONDS = 600
"""The longest that the device is left closed. After it, compiling goes on beside the run."""
_MOST_FAILURES = 3
_MOST_COMPILERS = 4
_WORTH_CLOSING_SECONDS = 20
"""Between batches, a device stays open for a wait this short: opening it again takes seconds too."""
_LEAST_BATCH = 4
"""Fewer cases would not be worth closing a device for. More would make a search blind for longer."""


class Compiled:
    """Remembers which of a probe's cases are in the kernel cache, so that a warm sweep starts no compiler."""

    def __init__(self, probe: ProbeRef, depends_on: list[str]) -> None:
        self._root = probe_root(probe) or Path.cwd()
        key = [probe.id, str(self._root), *depends_on]
        # Kept inside the kernel cache, so that it goes when the cache does.
        folder = kernel_cache_dir() / "ttprobe-compiled"
        self._path = folder / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
        self.files: dict[str, str] = {}
        self.cases: set[str] = set()
        with contextlib.suppress(OSError, ValueError):
            files, cases = json.loads(self._path.read_text())
            if all(file_digest(self._root / name) == digest for name, digest in files.items()):
                self.files, self.cases = files, set(cases)

    def save(self) -> None:
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(json.dumps([self.files, sorted(self.cases)]))


class _Sources(Display):
    def __init__(self, lane: Lane, files: dict[str, str]) -> None:
        super().__init__(lane)
        self._files = files

    def event(self, event: Event) -> None:
        if isinstance(event, Outcomes):
            self._files.update(event.sources)


@dataclass
class _Compiler:
    lane: Lane
    thread: threading.Thread = field(default_factory=threading.Thread)
    failures: int = 0

    @property
    def is_busy(self) -> bool:
        return self.thread.is_alive()


def _compilers_wanted(lane: Lane) -> int:
    if lane.options.compile_ahead is not None:
        return lane.options.compile_ahead
    if lane.device.simulated or lane.options.debug:  # a simulator is not scarce, and needs the same CPUs
        return 0
    return min(_MOST_COMPILERS, max(1, len(os.sched_getaffinity(0)) // 2))


class CompileAhead:
    """Use it in a `with` block, which ends the compilers."""

    def __init__(self, lanes: list[Lane], python: str, folder: Path) -> None:
        self._lanes, self._python, self._folder = lanes, python, folder
        count = _compilers_wanted(self._lane) if self._lane.instruments.allow_compiling_ahead else 0
        self._key = (self._lane.device._kernel_cache_key() if count else None) or []
        self._count = count if self._key else 0
        self._twin: Device | None = None
        self._compiled: dict[str, Compiled] = {}
        self._compilers: list[_Compiler] = []
        self._queue: Iterator[Job] = iter(())
        self._lock = threading.Lock()
        self._done = 0
        self._started: set[str] = set()

    @property
    def _lane(self) -> Lane:
        return next((lane for lane in self._lanes if not lane.dropped_out), self._lanes[0])

    @property
    def width(self) -> int:
        """How many cases a batch should hold for the compilers' sake."""
        return max(self._count, _LEAST_BATCH) if self._count else 0

    def noting(self, jobs: Iterator[Job]) -> Iterator[Job]:
        """The real devices' jobs. One that they have taken is too late to compile."""
        for job in jobs:
            if self._count:
                self._started.add(job.case.id)
            yield job

    def __enter__(self) -> CompileAhead:
        return self

    def __exit__(self, *_: object) -> None:
        for compiler in self._compilers:
            compiler.lane.abort()
        for compiler in self._compilers:
            if compiler.is_busy:
                compiler.thread.join(20)
            if not compiler.is_busy:
                compiler.lane.stop(tidy=False)
        for compiled in self._compiled.values():
            compiled.save()

    def compile(self, batch: Batch) -> None:
        """Give the compilers their head start on the batch."""
        if not self._count or batch.again_on:
            return
        with self._lock:
            self._queue = iter(())  # the rest of an earlier batch has run by now
        if (cold := sum(1 for _ in self._cold_jobs(batch))) < 2:
            return
        is_first = self._twin is None
        self._twin = self._twin or self._find_twin(next(self._cold_jobs(batch)))
        if self._twin is None:
            self._count = 0
            return
        if is_first:
            self._close_devices()
        self._queue, self._done = self._cold_jobs(batch), 0
        self._start(self._twin, min(self._count, cold), keep=not batch.is_last)
        self._wait(cold, closed=is_first)
        if all(compiler.failures >= _MOST_FAILURES for compiler in self._compilers):
            self._count = 0

    def _start(self, twin: Device, count: int, *, keep: bool) -> None:
        options, quiet = replace(self._lane.options, live=False, debug=False), StderrProgress(quiet=True)
        for index in range(len(self._compilers), count):
            lane = Lane(
                twin, options, self._python, self._folder, quiet, f"-ahead-{index}", self._lane.instruments
            )
            self._compilers.append(_Compiler(lane))
        for compiler in self._compilers:
            if not compiler.is_busy:
                compiler.thread = threading.Thread(target=self._serve, args=(compiler, keep), daemon=True)
                compiler.thread.start()

    def _wait(self, cold: int, *, closed: bool) -> None:
        progress, began = self._lane.progress, time.monotonic()
        progress.step(f"Compiling {cold:,} cases ahead" + f", with {self._lane.device.label} closed" * closed)
        while any(compiler.is_busy for compiler in self._compilers):
            if (waited := time.monotonic() - began) > _HEAD_START_SECONDS:
                return
            if not closed and waited > _WORTH_CLOSING_SECONDS:
                self._close_devices()
                closed = True
            progress.detail(f"{self._done:,} done")
            time.sleep(0.1)

    def _close_devices(self) -> None:
        for lane in self._lanes:  # others may have the cards meanwhile
            lane.stop()

    def _cold_jobs(self, batch: Batch) -> Iterator[Job]:
        key = [*self._key, *self._lane.instruments.modules]
        for job in batch.jobs():
            probe, case = job.plan.probe, job.case
            if probe.id not in self._compiled:
                self._compiled[probe.id] = Compiled(probe, [*key, repr(job.plan.target)])
            if job.has_mesh:  # a twin has one chip's descriptor
                continue
            if case.setup and case.id not in self._compiled[probe.id].cases and case.id not in self._started:
                yield job

    def _find_twin(self, job: Job) -> Device | None:
        """A kernel's cache key holds the chip's harvesting, so the mock is given the device's own."""
        if twin := self._lane.device._twin(None):
            return twin
        assert job.case.setup
        path = self._folder / "cluster_descriptor.yaml"
        try:
            self._lane.open(job.plan.probe, job.case.setup)
            path.write_text(self._lane.ask(ReadClusterDescriptor()))
        except (RequestFailed, OSError):
            return None
        return self._lane.device._twin(path)

    def _serve(self, compiler: _Compiler, keep: bool) -> None:
        """`keep` leaves its worker running, for the next batch."""
        try:
            while compiler.failures < _MOST_FAILURES and not compiler.lane.aborted:
                with self._lock:
                    job = next(self._queue, None)
                if job is None:
                    break
                try:
                    self._compile(compiler.lane, job)
                except RequestFailed:
                    compiler.failures += 1
                self._done += 1
        except (Aborted, UsageError):
            compiler.failures = _MOST_FAILURES
        if not keep or compiler.failures >= _MOST_FAILURES:
            compiler.lane.stop(tidy=False)

    def _compile(self, compiler: Lane, job: Job) -> None:
        case, compiled, settings = job.case, self._compiled[job.plan.probe.id], compiler.options.settings
        assert case.setup
        compiler.open(job.plan.probe, case.setup)
        compiled.files.update(compiler.take_sources())
        order = RunCase(case.id, case.params, settings, computes=False)
        if compiler.ask(order, self._lane.timeout, _Sources(compiler, compiled.files)) != Finished(
            clean=True
        ):
            compiler.stop(tidy=False)
        if settings.variants is None:
            compiled.cases.add(case.id)
