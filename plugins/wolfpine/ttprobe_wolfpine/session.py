"""ttnn opened on wolfpine, timed by the server's count of cycles. Only the worker imports this."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe.plugin import Setup
from ttprobe_wolfpine import exchange, limits
from ttprobe_wolfpine.forecast import Forecast


class WolfpineSession(tt.TtnnSession):
    is_calling = False

    def __init__(self, setup: Setup, scratch: Path) -> None:
        self._launches = (scratch / limits.LAUNCH_LOG).open("a+")
        self._last_call: dict[str, list[list[int]]] = {}
        self._this_call: list[list[int]] = []
        self._core_cycles, self._cases = 0, itertools.count(1)
        self._forecast = Forecast(0, {}, 0, 0, 1)
        super().__init__(setup, simulated=True)
        self.scratch, self.memory = scratch, tt.Memory(self.handle)
        chip = exchange.Chip(
            banks=[(bank.noc, bank.name) for bank in self.memory.banks],
            l1_base=self.memory.free("L1")[0].start,
        )
        (scratch / exchange.BANKS).write_text(json.dumps(chip))

    def foresee(self, trials: Sequence[Any], calls: int) -> None:
        works, cores = {trial.name: trial.variant.work for trial in trials}, self.handle.core_grid.num_cores
        self._forecast = Forecast(next(self._cases), works, calls, self.held_bytes(), cores)

    def run(self, name: str, call: Callable[[], Any]) -> Any:
        ttnn.synchronize_device(self.handle)
        self._launches.read()  # what set-up, reset or read-back launched is not the call's
        self._this_call, self._core_cycles = [], 0
        forecast, outlook = self._forecast, self.scratch / exchange.OUTLOOK
        forecast.begin_call(name)
        exchange.replace(outlook, json.dumps(forecast.outlook(name)))

        def foreseen(op: tt.Op) -> Any:
            if forecast.before_op(name, op):
                exchange.replace(outlook, json.dumps(forecast.outlook(name)))
            return op.run()

        self.is_calling = True
        try:
            with tt.around_ops(foreseen):
                result = super().run(name, call)
            self.elapsed()
        finally:
            self.is_calling = False
            outlook.unlink()
        forecast.end_call(name, self._core_cycles)
        self._last_call[name] = self._this_call
        return result

    def elapsed(self) -> int:
        ttnn.synchronize_device(self.handle)
        for line in self._launches.read().splitlines():
            *phases, core_cycles = map(int, line.split())
            self._this_call.append(phases)
            self._core_cycles += core_cycles
        return _cycles(self._this_call)

    def measure(self, trials: Sequence[Any], quick: bool) -> Mapping[str, dict[str, Any]]:
        # Cycles repeat, so the second call, which was checked too, is the measurement.
        return {
            trial.name: {
                "value": _cycles(launches),
                "unit": "cycles",
                "method": "simulated",
                "programs": len(launches),
                "kernel_cycles": sum(kernels for _, kernels, _ in launches),
            }
            for trial in trials
            if (launches := self._last_call[trial.name])
        }

    def close(self) -> None:
        """The server ends with the worker. A polite close would only wait four seconds for a thread."""


def _cycles(launches: list[list[int]]) -> int:
    """From the first kernel's start to the last one's end. For one program, a card's profiler counts that."""
    return sum(map(sum, launches)) - launches[0][0] - launches[-1][2] if launches else 0
