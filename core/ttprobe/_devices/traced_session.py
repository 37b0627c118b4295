"""A device under fast dispatch, timed by trace replay. Only the worker imports this."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ttprobe._device import Setup
from ttprobe._devices.ttnn_session import TtnnSession
from ttprobe._errors import NotReady
from ttprobe._model import Skip
from ttprobe._timing import profiler, sampling
from ttprobe._timing.traces import TraceTimer
from ttprobe._worker.trial import Trial

_REHEARSAL = sampling.Policy(precision=1.0, budget_s=0.0, min_samples=2, warmup_s=0.0)
_REHEARSAL_LONGEST = 3


class TracedSession(TtnnSession):
    def __init__(self, setup: Setup, *, simulated: bool, kernel_time: bool = False) -> None:
        try:
            super().__init__(setup, simulated=simulated)
        except RuntimeError as error:
            if "Tracy-enabled build" in str(error):
                raise NotReady(profiler.NEEDS_TRACY) from None
            if setup.dispatch == "eth" and "No core coordinate found" in str(error):
                raise Skip(
                    "this ttnn cannot dispatch from the Ethernet cores of this card. Use dispatch=worker, "
                    "or a tt-metal build with the Blackhole ETH dispatch patch (tenstorrent/tt-metal#57142)"
                ) from None
            raise
        self._kernel_time = kernel_time

    def measure(self, trials: Sequence[Trial], quick: bool) -> Mapping[str, dict[str, Any]]:
        if self._simulated:
            # Every step is taken, to show that the op traces; a simulator's wall time is then thrown away.
            TraceTimer(self, _REHEARSAL, _REHEARSAL_LONGEST).measure(trials)
            return {}
        kernel_us = profiler.kernel_times(self.handle, trials) if self._kernel_time else {}
        times = TraceTimer(self, sampling.QUICK if quick else sampling.PRECISE).measure(trials)
        for name in times.keys() & kernel_us.keys():
            times[name]["kernel_us"] = kernel_us[name]
        return times
