"""`--kernel-time`: the time that a call's programs spend in kernels, from the profiler of a Tracy build."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ttprobe import Skip, UsageError, hookimpl
from ttprobe.plugin import Call, Detail, Device, Instrument

_PROFILER = (
    "TT_METAL_DEVICE_PROFILER",
    "TT_METAL_PROFILER_MID_RUN_DUMP",
    "TT_METAL_PROFILER_CPP_POST_PROCESS",
)
_ANALYSIS = "DEVICE KERNEL DURATION [ns]"
_CALLS = 5


@hookimpl
def instruments() -> list[type[Instrument]]:
    return [KernelTime]


class KernelTime(Instrument):
    name = "kernel-time"
    run_flag = name
    run_flag_help = "Also record device kernel time (needs a profiler build)."
    changes_times = True

    def prepare(self, device: Device) -> None:
        if not device.is_silicon():
            raise UsageError(
                f"--kernel-time reads a card's profiler, and {device.name} has none. Leave it out."
            )

    def environment(self, scratch: Path) -> dict[str, str]:
        return dict.fromkeys(_PROFILER, "1")

    def inspect(self, device: Any, call: Call) -> Iterator[Detail]:
        import ttnn

        samples = []
        for _ in range(_CALLS):
            ttnn.ReadDeviceProfiler(device)  # drop what ran before
            call(reset=False)  # a reset may launch programs of its own
            ttnn.ReadDeviceProfiler(device)
            samples.append(total_us(ttnn.get_latest_programs_perf_data()))
        if not all(samples):
            raise Skip("the profiler recorded no kernel time")
        yield Detail("time", {"kernel_us": statistics.median(samples)})


def total_us(programs_by_chip: Mapping[int, Iterable[Any]]) -> float:
    """Chips work side by side, so it is the time of the busiest."""
    return max(map(_chip_us, programs_by_chip.values()), default=0.0)


def _chip_us(programs: Iterable[Any]) -> float:
    analyses = [program.program_analyses_results for program in programs]
    return float(sum(analysis[_ANALYSIS].duration for analysis in analyses if _ANALYSIS in analysis) / 1000)
