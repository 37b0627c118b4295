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
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from ttprobe import UsageError
from ttprobe.commands import Batch, Job, Lookahead, ProbeRef, Runner, probe_root, spread
from ttprobe.plugin import Device, file_digest, kernel_cache_dir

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
        root = probe_root(probe) or Path.cwd()
        key = json.dumps([probe.id, str(root), *depends_on])
        # Kept inside the kernel cache, so that it goes when the cache does.
        self._path = kernel_cache_dir() / "ttprobe-compiled" / hashlib.sha256(key.encode()).hexdigest()[:16]
        self.files: dict[str, str] = {}
        self.cases: set[str] = set()
        with contextlib.suppress(OSError, ValueError):
            files, cases = json.loads(self._path.read_text())
            if all(file_digest(root / name) == digest for name, digest in files.items()):
                self.files, self.cases = files, set(cases)

    def save(self) -> None:
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(json.dumps([self.files, sorted(self.cases)]))


def _compilers_wanted(runner: Runner) -> int:
    if not runner.instruments.allow_compiling_ahead:
        return 0
    if runner.options.compile_ahead is not None:
        return runner.options.compile_ahead
    if runner.device.simulated or runner.options.debug:  # a simulator is not scarce, and needs the same CPUs
        return 0
    return min(_MOST_COMPILERS, max(1, len(os.sched_getaffinity(0)) // 2))


class CompileAhead(Lookahead):
    def __init__(
        self, runners: list[Runner], key: list[str], mock_of: Callable[[Device, Path], Device]
    ) -> None:
        """`key` is what their kernels depend on. `mock_of` takes a device and its cluster descriptor."""
        self._runners, self._key, self._mock_of = runners, key, mock_of
        self._count = _compilers_wanted(self._runner)
        self._compiled: dict[str, Compiled] = {}
        self._compilers: list[Runner] = []
        self._failures = Counter[Runner]()
        self._thread = threading.Thread()
        self._done = 0
        self._started: set[str] = set()

    @property
    def _runner(self) -> Runner:
        return next((runner for runner in self._runners if not runner.dropped_out), self._runners[0])

    @property
    def width(self) -> int:
        """How many cases a batch should hold for the compilers' sake."""
        return max(self._count, _LEAST_BATCH) if self._count else 0

    def started(self, job: Job) -> None:
        """It is too late to compile that one."""
        if self._count:
            self._started.add(job.case.id)

    def close(self) -> None:
        for compiler in self._compilers:
            compiler.abort()
        if self._thread.is_alive():
            self._thread.join(20)
        if not self._thread.is_alive():
            self._stop(self._compilers)
        for compiled in self._compiled.values():
            compiled.save()

    def prepare(self, batch: Batch) -> None:
        """Give the compilers their head start on the batch, unless they are still at an earlier one."""
        if not self._count or batch.again_on or self._thread.is_alive():
            return
        if (cold := sum(1 for _ in self._cold_jobs(batch))) < 2:
            return
        if is_first := not self._compilers:
            self._compilers = self._new_compilers(next(self._cold_jobs(batch)))
        if self._compilers:
            self._done, self._thread = 0, threading.Thread(target=self._serve, args=(batch,), daemon=True)
            self._run(cold, 0 if is_first else _WORTH_CLOSING_SECONDS)
        if all(compiler.dropped_out for compiler in self._compilers):
            self._count = 0

    def _run(self, cold: int, close_after: float) -> None:
        progress, began = self._runner.progress, time.monotonic()
        self._stop([] if close_after else self._runners)  # others may have the cards meanwhile
        meanwhile = "" if close_after else f", with {self._runner.device.label} closed"
        progress.step(f"Compiling {cold:,} cases ahead{meanwhile}")
        self._thread.start()
        while self._thread.is_alive() and (waited := time.monotonic() - began) <= _HEAD_START_SECONDS:
            if waited > close_after:
                self._stop(self._runners)
            progress.detail(f"{self._done:,} done")
            time.sleep(0.1)

    def _stop(self, runners: list[Runner]) -> None:
        for runner in runners:
            runner.stop(tidy=runner.device.computes)

    def _cold_jobs(self, batch: Batch) -> Iterator[Job]:
        key = [*self._key, *self._runner.instruments.modules]
        for job in batch.jobs():
            probe, case = job.plan.probe, job.case
            if probe.id not in self._compiled:
                self._compiled[probe.id] = Compiled(probe, [*key, repr(job.plan.target)])
            if job.has_mesh:  # a mock has one chip's descriptor
                continue
            if case.setup and case.id not in self._compiled[probe.id].cases and case.id not in self._started:
                yield job

    def _new_compilers(self, job: Job) -> list[Runner]:
        """A kernel's cache key holds the chip's harvesting, so the mock is given the device's own."""
        assert job.case.setup
        if not (descriptor := self._runner.cluster_descriptor(job.plan.probe, job.case.setup)):
            return []
        mock = self._mock_of(self._runner.device, descriptor)
        return [self._runner.beside(mock, f"-ahead-{index}") for index in range(self._count)]

    def _serve(self, batch: Batch) -> None:
        spread(self._cold_jobs(batch), self._compilers, self._compile)
        self._stop([each for each in self._compilers if batch.is_last or each.dropped_out])

    def _compile(self, compiler: Runner, job: Job) -> bool:
        compiled = self._compiled[job.plan.probe.id]
        try:
            files = compiler.rehearse(job.plan.probe, job.case, self._runner.timeout)
        except UsageError:
            self._failures[compiler] = _MOST_FAILURES
        else:
            self._failures[compiler] += files is None
            compiled.files.update(files or {})
            if files is not None and compiler.options.settings.variants is None:
                compiled.cases.add(job.case.id)
        if self._failures[compiler] >= _MOST_FAILURES:
            compiler.dropped_out = "it keeps failing"
        self._done += 1
        return True
