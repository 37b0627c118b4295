"""`--sanitize`: runs under ttnn's watcher, and puts what it finds into words. See docs/checks.md."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ttprobe import UsageError, hookimpl
from ttprobe.plugin import Call, Device, Hazard, Instrument, Remark, TtnnDevice
from ttprobe_checks.watcher_log import WatcherLog
from ttprobe_checks.watcher_stops import stops
from ttprobe_checks.watcher_waits import waits

_LOGS = "TT_METAL_LOGS_PATH"
_INTERVAL = "250ms"
# ttsim advances only when it is read, and under the watcher ttnn sleeps 5 ms between its own reads.
_TTSIM_INTERVAL = "1ms"
_HIDE_FINDINGS = (
    "TT_METAL_WATCHER_SKIP_LOGGING",
    "TT_METAL_WATCHER_TEST_MODE",
    *(f"{prefix}_LOGGER_{name}" for prefix in ("TT", "TT_METAL") for name in ("LEVEL", "TYPES", "FILE")),
)
_AWAITED_CALLS = 2


@hookimpl
def instruments() -> list[type[Instrument]]:
    return [Watcher]


class Watcher(Instrument):
    name = "watcher"
    run_flag = "sanitize"
    run_flag_help = "Run under ttnn's watcher, and take no time."
    required = True
    allows_timing = False
    allows_compiling_ahead = False  # the watcher aborts on the mock, whose mailboxes are empty
    hang_advice = "To see what each core waits for, add --sanitize"

    def __init__(self) -> None:
        self._interval = _INTERVAL
        self._finds_deadlocks = False
        self._calls = Counter[str]()
        self._overflows: set[str] = set()

    def prepare(self, device: Device) -> None:
        if not isinstance(device, TtnnDevice) or device.name == "mock":
            raise UsageError(
                f"--sanitize watches kernels as ttnn runs them, and {device.name} runs none. "
                "Use --device ttsim or a card."
            )
        if _LOGS in os.environ:
            raise UsageError(f"--sanitize needs a log for each worker, and {_LOGS} names one. Unset it.")
        self._finds_deadlocks = device.name == "sim"
        self._interval = _TTSIM_INTERVAL if device.simulated and not self._finds_deadlocks else _INTERVAL

    def environment(self, scratch: Path) -> dict[str, str | None]:
        return {
            **dict.fromkeys(_HIDE_FINDINGS),
            "TT_METAL_WATCHER": self._interval,
            "TT_METAL_WATCHER_APPEND": "1",  # so that the log can be emptied while it is open
            "TT_METAL_WATCHER_ENABLE_NOC_SANITIZE_LINKED_TRANSACTION": "1",
        }

    def poll(self, scratch: Path) -> None:
        WatcherLog(scratch).trim()

    def explain_crash(self, scratch: Path, log: str) -> list[Hazard]:
        return stops(log)

    def explain_hang(self, scratch: Path, log: str) -> list[Hazard]:
        if self._finds_deadlocks:  # it ends the case before the watcher has seen the cores stand still
            return stops(log)
        return stops(log) or waits(WatcherLog(scratch).latest_dumps())

    def around_case(self, device: Any) -> contextlib.AbstractContextManager[Any]:
        self._calls.clear()
        return contextlib.nullcontext()

    def watch(self, device: Any, call: Call) -> Iterator[Hazard | Remark]:
        """Some faults let the call end. The watcher must see them before another variant runs."""
        call()
        self._calls[call.name] += 1
        if self._calls[call.name] > _AWAITED_CALLS:  # or a long --repeat would crawl
            return
        if (dump := WatcherLog(Path(os.environ[_LOGS])).next_dump()) is None:
            raise RuntimeError("ttnn's watcher writes no log, so this call was not watched")
        # A core keeps its deepest stack for as long as the device is open.
        overflows = {f"{kernel} used all of its stack, on {place}" for kernel, place in dump.full_stacks()}
        for overflow in sorted(overflows - self._overflows):
            yield Hazard("stack_overflow", overflow)
        if self._overflows and self._calls[call.name] == 1:
            yield Remark("an earlier stack overflow can hide one here, so run this variant alone")
        self._overflows |= overflows
