"""A device under fast dispatch, timed by trace replay."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ttprobe._contract.device import Setup
from ttprobe._contract.errors import NotReady
from ttprobe._contract.nouns import Skip
from ttprobe._measure import sampling
from ttprobe._ttnn.in_worker.session import TtnnSession
from ttprobe._ttnn.in_worker.traces import TraceTimer
from ttprobe._worker.trial import Trial

_REHEARSAL = sampling.Policy(precision=1.0, budget_s=0.0, min_samples=2, warmup_s=0.0)
_REHEARSAL_LONGEST = 3
_NEEDS_TRACY = (
    "The device profiler needs a Tracy-enabled build of tt-metal, and this ttnn is not one (the PyPI wheel "
    "never is). Pass --python with such a build, or leave out TT_METAL_DEVICE_PROFILER and what sets it."
)


class TracedSession(TtnnSession):
    def __init__(self, setup: Setup, *, simulated: bool) -> None:
        try:
            super().__init__(setup, simulated=simulated)
        except RuntimeError as error:
            if "Tracy-enabled build" in str(error):
                raise NotReady(_NEEDS_TRACY) from None
            if setup.dispatch == "eth" and "No core coordinate found" in str(error):
                raise Skip(
                    "this ttnn cannot dispatch from the Ethernet cores of this card. Use dispatch=worker, "
                    "or a tt-metal build with the Blackhole ETH dispatch patch (tenstorrent/tt-metal#57142)"
                ) from None
            raise

    def measure(self, trials: Sequence[Trial], quick: bool) -> Mapping[str, dict[str, Any]]:
        if self._simulated:
            # Every step is taken, to show that the op traces; a simulator's wall time is then thrown away.
            TraceTimer(self, _REHEARSAL, _REHEARSAL_LONGEST).measure(trials)
            return {}
        return TraceTimer(self, sampling.QUICK if quick else sampling.PRECISE).measure(trials)

    def replay(self, trial: Trial, length: int, execute: Callable[[Any], None], *, alone: bool) -> str | None:
        """For a device with its own clock: `execute` replays a trace of that many calls, which is checked.

        Returns why not, if the call cannot be traced. `alone` says that no other variant shares its tensors.
        """
        return TraceTimer(self, _REHEARSAL).replay(trial, length, execute, alone=alone)
