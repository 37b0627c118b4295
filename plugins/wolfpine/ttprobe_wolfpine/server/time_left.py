"""Sets the core cycles that a case has taken against those that its worker foresees."""

from __future__ import annotations

import json
import time
from pathlib import Path

from ttprobe_wolfpine import exchange, limits
from ttprobe_wolfpine.exchange import Outlook

_SECONDS_FOR_A_RATE = 3


class TimeLeft:
    def __init__(self, scratch: Path) -> None:
        self._path = scratch / exchange.OUTLOOK
        self._outlook: Outlook | None = None
        self._case = -1
        self._call: str | None = None
        """None between calls, where a probe's set-up may launch too."""
        self._began = 0.0
        self._of_case = self._of_call = 0

    def begin_launch(self) -> None:
        self._outlook = outlook = json.loads(self._path.read_text()) if self._path.exists() else None
        if outlook and outlook["case"] != self._case:
            self._case, self._call, self._of_case, self._began = outlook["case"], "", 0, time.monotonic()
        if (call := outlook and outlook["call"]) != self._call:
            self._call, self._of_call = call, 0

    def end_launch(self, core_cycles: int) -> None:
        self._of_case += core_cycles
        self._of_call += core_cycles

    def has_overrun(self, core_cycles: int) -> bool:
        """Whether the launches of one call, or those between two, have together taken too long."""
        return not limits.fits(limits.CASE_SECONDS, self._of_call + core_cycles)

    def budget(self, cores: int) -> float:
        return limits.launch_budget(cores, self._outlook["a_call"] if self._outlook else 0)

    def text(self, core_cycles: int) -> str:
        """With so many of the present launch done."""
        seconds, done = time.monotonic() - self._began, self._of_call + core_cycles
        if not self._outlook or seconds < _SECONDS_FOR_A_RATE:
            return ""
        a_call = self._outlook["a_call"]
        left = max(a_call, done) * self._outlook["calls"] - done + self._outlook["others"]
        span = limits.duration(left * seconds / (self._of_case + core_cycles))
        return f", with {'about' if done <= a_call else 'at least'} {span} of the case left"
