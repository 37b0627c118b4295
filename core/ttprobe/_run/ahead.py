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
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ttprobe._device import Setup
from ttprobe._devices.ttnn_device import TtnnDevice
from ttprobe._devices.twin import Twin
from ttprobe._digest import file_digest
from ttprobe._discovery import ProbeRef, probe_root
from ttprobe._errors import UsageError
from ttprobe._paths import kernel_cache_dir
from ttprobe._progress import Progress
from ttprobe._run.lane import Display, Lane
from ttprobe._run.process import Aborted, Fault
from ttprobe._run.schedule import Job, Schedule
from ttprobe._worker.order import Order

_HEAD_START_SECONDS = 600
"""The longest that the device is left closed. After it, compiling goes on beside the run."""
_MOST_FAULTS = 3
_MOST_COMPILERS = 4


class Compiled:
    """Remembers which of a probe's cases are in the kernel cache, so that a warm sweep starts no compiler."""

    def __init__(self, probe: ProbeRef, device: TtnnDevice, descriptor_key: str) -> None:
        self._root = probe_root(probe) or Path.cwd()
        key = [
            probe.id,
            str(self._root),
            device.name,
            descriptor_key,
            device.install.build,
            str(device.sfpi.path),
        ]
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

    def event(self, event: dict[str, Any]) -> None:
        self._files.update(event.get("sources", {}))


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
                self._started.add(job.case["id"])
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
        if not (asked and isinstance(device, TtnnDevice) and device._computes):
            return
        cold = sum(1 for _ in self._cold_jobs(device))
        if cold < 2 or not (descriptor := self._descriptor(next(self._cold_jobs(device)))):
            return
        lane.stop()  # others may have the card meanwhile

        options, queue = replace(lane.options, live=False, debug=False), self._cold_jobs(device)
        for index in range(min(asked, cold)):
            twin = Twin.of(device, descriptor)
            compiler = Lane(
                twin, options, self._python, self._folder, Progress(quiet=True), f"-ahead-{index}"
            )
            self._compilers.append(compiler)
            self._threads.append(threading.Thread(target=self._serve, args=(compiler, queue), daemon=True))
            self._threads[-1].start()
        lane.progress.step(f"Compiling {cold:,} cases ahead, with {device.label} closed")
        deadline = time.monotonic() + _HEAD_START_SECONDS
        while any(thread.is_alive() for thread in self._threads) and time.monotonic() < deadline:
            lane.progress.detail(f"{self._done:,} done")
            time.sleep(0.1)

    def _cold_jobs(self, device: TtnnDevice) -> Iterator[Job]:
        for job in self._schedule.jobs():
            probe, identity = job.plan.probe, job.case["id"]
            if probe.id not in self._compiled:
                self._compiled[probe.id] = Compiled(probe, device, json.dumps(job.plan.target))
            if (
                "setup" in job.case
                and identity not in self._compiled[probe.id].cases
                and identity not in self._started
            ):
                yield job

    def _descriptor(self, job: Job) -> Path | None:
        """A kernel's cache key holds the chip's harvesting, so the mock is given the device's own."""
        assert isinstance(self._lane.device, TtnnDevice)
        if known := self._lane.device._cluster_descriptor():
            return known
        path = self._folder / "cluster_descriptor.yaml"
        try:
            self._lane.open(job.plan.probe, Setup._from_json(job.case["setup"]))
            path.write_text(self._lane.ask("cluster_descriptor"))
        except (Fault, OSError):
            return None
        return path

    def _serve(self, compiler: Lane, queue: Iterator[Job]) -> None:
        faults = 0
        with contextlib.suppress(Aborted, UsageError):
            while faults < _MOST_FAULTS and not compiler.aborted:
                with self._lock:
                    job = next(queue, None)
                if job is None:
                    break
                try:
                    self._compile(compiler, job)
                except Fault:
                    faults += 1
                self._done += 1
        compiler.stop(tidy=False)

    def _compile(self, compiler: Lane, job: Job) -> None:
        compiled, options = self._compiled[job.plan.probe.id], compiler.options
        compiler.open(job.plan.probe, Setup._from_json(job.case["setup"]))
        compiled.files.update(compiler.take_sources())
        order = Order(
            job.case["id"], job.case["params"], [], options.variants, options.seed, None, False, False, None
        )
        reply = compiler.ask(
            "case", self._lane.timeout, _Sources(compiler, compiled.files), order=asdict(order)
        )
        if not reply.get("clean"):
            compiler.stop(tidy=False)
        if options.variants is None:
            compiled.cases.add(job.case["id"])
