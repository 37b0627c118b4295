"""The matmuls of a Tracy `ops_perf_results` file, the costliest first."""

from __future__ import annotations

import functools
import math
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ttprobe import UsageError
from ttprobe_matmul.space import model_call, tracy
from ttprobe_matmul.space.model_call import ModelCall, Unusable

MOST_MATMULS = 10_000
_GROUPED = re.compile(r"\d{1,3}([,. ']\d{3})+")
_CALL_COLUMNS = (tracy.OP, "ATTRIBUTES", "INPUT_", "OUTPUT_")
_ENDS = re.compile(r"(?<![a-z])(stop|end|done)(?![a-z])")

_Cells = tuple[tuple[str, str], ...]


@dataclass
class Entry:
    """The rows that are one call."""

    call: ModelCall | Unusable
    signpost: str | None = None
    """The one that they follow, if they are in a measured part that the file marks."""
    is_measured: bool = True
    """False for a call that is only made outside that part."""
    rows: list[int] = field(default_factory=list)
    """As a spreadsheet numbers them."""
    _calls: Counter[str] = field(default_factory=Counter)
    _nanoseconds: dict[str, float] = field(default_factory=dict)

    def add(self, row: int, device: str, nanoseconds: float) -> None:
        self.rows.append(row)
        self._calls[device] += 1
        self._nanoseconds[device] = self._nanoseconds.get(device, 0) + nanoseconds

    @property
    def calls(self) -> int:
        return max(self._calls.values())

    @property
    def nanoseconds(self) -> float:
        """Of all its calls. A mesh's chips work side by side, so the slowest one counts."""
        return max(self._nanoseconds.values())

    @property
    def where(self) -> str:
        others = len(self.rows) - 1
        return f"row {self.rows[0]} and {others} more" if others else f"row {self.rows[0]}"


@dataclass
class _Part:
    """The matmuls of a stretch of the file."""

    signpost: str | None = None
    entries: dict[object, Entry] = field(default_factory=dict)

    def add(self, number: int, row: dict[str, str], nanoseconds: float) -> None:
        key, call = _parsed(tuple(cell for cell in row.items() if cell[0].startswith(_CALL_COLUMNS)))
        if key not in self.entries:
            self.entries[key] = Entry(call, self.signpost)
        self.entries[key].add(number, row.get("DEVICE ID", ""), nanoseconds)


def read(path: Path) -> list[Entry]:
    """Those of the measured part, and after them those that are only made outside it."""
    whole, measured = _parts(path)
    if not whole.entries:
        raise UsageError(f"{path} has no matmul in its column {tracy.OP}.")
    others = [entry for key, entry in whole.entries.items() if key not in measured.entries]
    for entry in others:
        entry.is_measured = False
    return sorted([*measured.entries.values(), *others], key=lambda e: (not e.is_measured, -e.nanoseconds))


def _parts(path: Path) -> tuple[_Part, _Part]:
    """The whole file, and its measured part: from the last `start` to `stop`, else from the last signpost.

    A signpost that names an end, or that no matmul follows, begins no part.
    """
    whole = measured = _Part()
    present: _Part | None = None
    for number, row in tracy.rows(path):
        name = row[tracy.OP].casefold()
        if row.get("OP TYPE", "").casefold() == "signpost":
            if name in ("start", "stop", "end") or not _is_start(present):
                present = None if _ENDS.search(name) else _Part(row[tracy.OP])
        elif "matmul" in name:
            nanoseconds = _nanoseconds(path, number, row)
            whole.add(number, row, nanoseconds)
            if len(whole.entries) > MOST_MATMULS:
                raise UsageError(f"{path} has over {MOST_MATMULS:,} distinct matmuls. Profile a shorter run.")
            if present and (_is_start(present) or not _is_start(measured)):
                measured = present
                measured.add(number, row, nanoseconds)
    return whole, measured


def _is_start(part: _Part | None) -> bool:
    return bool(part and part.signpost and part.signpost.casefold() == "start")


@functools.lru_cache(maxsize=1024)
def _parsed(cells: _Cells) -> tuple[object, ModelCall | Unusable]:
    """The call, after what tells it from others."""
    try:
        call = model_call.parse(dict(cells))
    except Unusable as reason:
        shapes = [text for name, text in cells if re.fullmatch(r"INPUT_[01]_[WZYX]", name)]
        return (str(reason), *shapes), Unusable(str(reason))  # without the traceback, which holds the row
    return call, call


def _nanoseconds(path: Path, number: int, row: dict[str, str]) -> float:
    """Tracy writes whole numbers, so a mark before three digits groups them. A row may have no time."""
    if (text := row.get(tracy.TIME)) is None:
        raise UsageError(f"Row {number} of {path} ends before its duration. The file may be cut short.")
    if text in ("", "-"):
        return 0
    whole = re.sub(r"[.,]0{1,2}$", "", text)
    try:
        value = float(re.sub(r"\D", "", whole) if _GROUPED.fullmatch(whole) else text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise UsageError(
            f"Row {number} of {path} cannot be ranked: its duration {text!r:.40} is no number of "
            "nanoseconds. Mend it, or remove the row."
        )
    return value
