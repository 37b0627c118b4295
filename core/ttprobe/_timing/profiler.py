"""Device kernel time, from the profiler of a Tracy-enabled tt-metal build."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import ttnn

from ttprobe._worker.trial import Trial

NEEDS_TRACY = (
    "Device kernel time needs a Tracy-enabled build of tt-metal, and this ttnn is not one (the PyPI wheel "
    "never is). Leave out --kernel-time and TT_METAL_DEVICE_PROFILER, or pass --python with such a build."
)
_ANALYSIS = "DEVICE KERNEL DURATION [ns]"
_CALLS = 5


def kernel_times(device: Any, trials: Sequence[Trial]) -> dict[str, float]:
    """For each variant, the median over a few calls of the time that its programs spent in kernels, in µs."""
    times = {}
    for trial in trials:
        with trial.attempt():
            ttnn.ReadDeviceProfiler(device)  # drop what ran before
            samples = []
            for _ in range(_CALLS):
                trial.call()
                ttnn.synchronize_device(device)
                ttnn.ReadDeviceProfiler(device)
                samples.append(total_us(ttnn.get_latest_programs_perf_data()))
            if all(samples):
                times[trial.name] = statistics.median(samples)
            else:
                trial.remark("the profiler recorded no kernel time")
    return times


def total_us(programs_by_chip: Mapping[int, Iterable[Any]]) -> float:
    analyses = [
        program.program_analyses_results for programs in programs_by_chip.values() for program in programs
    ]
    return float(sum(analysis[_ANALYSIS].duration for analysis in analyses if _ANALYSIS in analysis) / 1000)
