"""Reads a chip's true clock from the driver's files while it is timed."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Any

CLOCK_FILES = "_TTPROBE_CLOCK_FILES"
"""Tells the worker where its chips' clocks are read."""
_READ_EVERY_SECONDS = 0.01
_FULL_RATE = 0.99


class ClockWatch:
    """In the worker: the chips' clocks while one variant is sampled."""

    def __init__(self, rest_s: float) -> None:
        """Readings within `rest_s` of the first are left out, since an idle chip's clock is low."""
        self._files = [Path(line) for line in os.environ.get(CLOCK_FILES, "").splitlines()]
        self._rest_s = rest_s
        self._due: float | None = None
        self._seen: set[int] = set()

    def read(self) -> None:
        now = time.monotonic()
        if self._due is None:
            self._due = now + self._rest_s
        elif now >= self._due:
            self._due = now + _READ_EVERY_SECONDS
            self._seen.update(self._clocks())

    def fields(self, full_mhz: float | None) -> dict[str, Any]:
        """For the `time` record, as soon as sampling ends."""
        if not (seen := self._seen or set(self._clocks())):
            return {}
        slowed = {"throttled": min(seen) < _FULL_RATE * full_mhz} if full_mhz else {}
        return {"clock_mhz": [min(seen), max(seen)], **slowed}

    def _clocks(self) -> list[int]:
        return [megahertz for megahertz in map(read_number, self._files) if megahertz]


def read_number(path: Path) -> int | None:
    try:
        number = int(path.read_text())
    except (OSError, ValueError):
        return None
    return None if number == 0xFFFFFFFF else number  # what a chip that does not answer reads as
