"""ttnn opened on wolfpine, timed by the server's count of cycles. Only the worker imports this."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import ttnn

from ttprobe import Skip, tt
from ttprobe.plugin import Setup
from ttprobe_wolfpine import limits


class WolfpineSession(tt.TtnnSession):
    def __init__(self, setup: Setup, scratch: Path) -> None:
        self._launches = (scratch / limits.LAUNCH_LOG).open("a+")
        self._last_call: dict[str, list[list[int]]] = {}
        super().__init__(setup, simulated=True)

    def admit(self) -> None:
        held, limit = self.held_bytes(), limits.TENSOR_BYTES * limits.scale()
        if held > limit:
            raise Skip(limits.too_large(f"its tensors take {held / 2**20:.1f} MiB, over {limit / 2**20:g}"))

    def run(self, name: str, call: Callable[[], Any]) -> Any:
        ttnn.synchronize_device(self.handle)
        self._launches.read()  # what set-up, reset or read-back launched is not the call's
        result = super().run(name, call)
        self._last_call[name] = [[*map(int, line.split())] for line in self._launches.read().splitlines()]
        return result

    def measure(self, trials: Sequence[Any], quick: bool) -> Mapping[str, dict[str, Any]]:
        # Cycles repeat, so the second call, which was checked too, is the measurement. It runs from the start
        # of its first kernel to the end of its last, which for one program is what a card's profiler counts.
        return {
            trial.name: {
                "value": sum(map(sum, launches)) - launches[0][0] - launches[-1][2],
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
