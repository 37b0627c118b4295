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
from dataclasses import replace
from pathlib import Path

from ttprobe._contract.device import Device
from ttprobe._contract.errors import UsageError
from ttprobe._contract.messages import Event, Finished, Outcomes, ProbeRef, ReadClusterDescriptor, RunCase
from ttprobe._supervisor.lane import Display, Lane
from ttprobe._supervisor.process import Aborted, RequestFailed
from ttprobe._supervisor.schedule import Job, Schedule
from ttprobe._system.digest import file_digest
from ttprobe._system.discovery import probe_root
from ttprobe._system.paths import kernel_cache_dir
from ttprobe._system.progress import StderrProgress

_HEAD_START_SECONDS = 600
"""The longest that the device is left closed. After it, compiling goes on beside the run."""
_MOST_FAILURES = 3
_MOST_COMPILERS = 4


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


class CompileAhead:
    """A `with` block: entering gives the compilers their head start, and leaving ends them."""

    def __init__(self, lane: Lane, schedule: Schedule, python: str, folder: Path) -> None:
        self._lane, self._schedule, self._python, self._folder = lane, schedule, python, folder
        self._compiled: dict[str, Compiled] = {}
        self._compilers: list[Lane] = []
        self._threads: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._done = 0
        self._started: set[str] = set()

    def noting(self, jobs: Iterator[Job]) -> Iterator[Job]:
        """The real devices' jobs. One that they have taken is too late to compile."""
        for job in jobs:
            if self._compilers:
                self._started.add(job.case.id)
            yield job

    def __enter__(self) -> CompileAhead:
        try:
            self._begin()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for compiler in self._compilers:
            compiler.abort()
        for thread in self._threads:
            thread.join(20)
        for compiled in self._compiled.values():
            compiled.save()

    def _begin(self) -> None:
        lane, device, asked = self._lane, self._lane.device, self._lane.options.compile_ahead
        if asked is None:  # a simulator is not scarce, and competes with the compilers for the same CPUs
            wanted = not (device.simulated or lane.options.debug)
            asked = min(_MOST_COMPILERS, max(1, len(os.sched_getaffinity(0)) // 2)) if wanted else 0
        if not (asked and (key := device._kernel_cache_key())):
            return
        key += lane.instruments.modules
        cold = sum(1 for _ in self._cold_jobs(key))
        if cold < 2 or not (twin := self._twin(next(self._cold_jobs(key)))):
            return
        lane.stop()  # others may have the card meanwhile

        options, queue = replace(lane.options, live=False, debug=False), self._cold_jobs(key)
        quiet = StderrProgress(quiet=True)
        for index in range(min(asked, cold)):
            name = f"-ahead-{index}"
            compiler = Lane(twin, options, self._python, self._folder, quiet, name, lane.instruments)
            self._compilers.append(compiler)
            self._threads.append(threading.Thread(target=self._serve, args=(compiler, queue), daemon=True))
            self._threads[-1].start()
        lane.progress.step(f"Compiling {cold:,} cases ahead, with {device.label} closed")
        deadline = time.monotonic() + _HEAD_START_SECONDS
        while any(thread.is_alive() for thread in self._threads) and time.monotonic() < deadline:
            lane.progress.detail(f"{self._done:,} done")
            time.sleep(0.1)

    def _cold_jobs(self, key: list[str]) -> Iterator[Job]:
        for job in self._schedule.jobs():
            probe, case = job.plan.probe, job.case
            if probe.id not in self._compiled:
                self._compiled[probe.id] = Compiled(probe, [*key, repr(job.plan.target)])
            if case.setup and case.id not in self._compiled[probe.id].cases and case.id not in self._started:
                yield job

    def _twin(self, job: Job) -> Device | None:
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

    def _serve(self, compiler: Lane, queue: Iterator[Job]) -> None:
        failures = 0
        with contextlib.suppress(Aborted, UsageError):
            while failures < _MOST_FAILURES and not compiler.aborted:
                with self._lock:
                    job = next(queue, None)
                if job is None:
                    break
                try:
                    self._compile(compiler, job)
                except RequestFailed:
                    failures += 1
                self._done += 1
        compiler.stop(tidy=False)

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
