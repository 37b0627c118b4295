"""ttnn opened on the simulator, where a trace is timed in cycles. Only the worker imports this."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe.plugin import Setup
from ttprobe_sim.findings import Launch
from ttprobe_sim.library import Library
from ttprobe_sim.replay import replay

_MOST_CALLS, _MOST_CORE_CYCLES = 8, 2_000_000
"""Of a timed trace. A short call is bound by the dispatcher, whose pace takes a few calls to settle."""


class SimSession(tt.TracedSession):
    is_calling = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, simulated=True)
        self.library, self.memory = Library(), tt.Memory(self.handle)
        self.library.set_l1_base(self.memory.free("L1")[0].start)
        self.launches: list[Launch] = []
        """Of the call that `run` is making, or has last made."""
        self.measured: dict[str, dict[str, Any]] = {}
        """By variant, its `time`. Another instrument's calls leave them as they are."""
        self._times: dict[str, dict[str, Any]] = {}
        self._core_cycles: dict[str, int] = {}

    def run(self, name: str, call: Callable[[], Any]) -> Any:
        self.wait()  # what set-up, reset or read-back launched is not the call's
        self.launches, self.is_calling = [], True
        try:
            result = super().run(name, call)
            self.wait()
        finally:
            self.is_calling = False
        cycles = self.elapsed()
        self._times[name] = {
            "value": cycles,
            "unit": "cycles",
            "method": "simulated",
            "traced": False,
            "programs": len(self.launches),
            "kernel_cycles": cycles,
        }
        self._core_cycles[name] = sum(launch["core_cycles"] for launch in self.launches)
        return result

    def wait(self) -> list[Launch]:
        """Returns the launches that have ended since the last wait."""
        ttnn.synchronize_device(self.handle)
        ended = self.library.take_launches()
        if self.is_calling:
            self.launches += ended
        return ended

    def elapsed(self) -> int:
        self.wait()
        return sum(launch["phases"][1] for launch in self.launches)

    def measure(self, trials: Sequence[Any], quick: bool) -> Mapping[str, dict[str, Any]]:
        timed = [trial for trial in trials if self._times[trial.name]["programs"]]
        # A trace would repeat each print, and wait for the host to take it.
        for trial in [] if os.environ.get("TT_METAL_DPRINT_CORES") else timed:
            with trial.attempt():
                self._times[trial.name] = self._traced(trial, alone=len(trials) == 1)
        times = {trial.name: self._times[trial.name] for trial in timed if not trial.broken}
        self.measured |= times
        return times

    def _traced(self, trial: Any, *, alone: bool) -> dict[str, Any]:
        """Cycles repeat, so one replay will do. The first half of its calls fill the dispatcher's queues."""
        time = self._times[trial.name]
        half = max(1, min(_MOST_CALLS, _MOST_CORE_CYCLES // (self._core_cycles[trial.name] or 1)) // 2)
        programs, launches = 2 * half * time["programs"], list[Launch]()

        def execute(trace: Any) -> None:
            launches.extend(replay(self.handle, self.library, trace, programs))

        why = self.replay(trial, 2 * half, execute, alone=alone)
        if why or len(launches) != programs:
            why = why or "its calls do not all launch the same programs"
            trial.remark(f"cannot be traced, so its cycles are those of its kernels alone: {why}")
            return time
        before, *timed = launches[programs // 2 - 1 :]
        return time | {
            "value": round((timed[-1]["end"] - before["end"]) / half),
            "kernel_cycles": round(sum(launch["phases"][1] for launch in timed) / half),
            "traced": True,
        }

    def close(self) -> None:
        """The simulator ends with the worker. A polite close would only wait seconds for a thread."""
