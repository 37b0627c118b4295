"""The matmuls of a Tracy `ops_perf_results` file, the costliest first."""

from __future__ import annotations

import csv
import io
import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from ttprobe import UsageError
from ttprobe_matmul.space import model_call
from ttprobe_matmul.space.model_call import ModelCall, Unusable

_OP, _TIME = "OP CODE", "DEVICE KERNEL DURATION [NS]"
_GROUPED = re.compile(r"\d{1,3}([,. '\xa0\u202f]\d{3})+")


@dataclass
class Entry:
    """The rows that are one call, or that cannot be used for one reason."""

    call: ModelCall | Unusable
    rows: list[int] = field(default_factory=list)
    """As a spreadsheet numbers them."""
    _calls: Counter[str] = field(default_factory=Counter)
    _nanoseconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, row: int, device: str, nanoseconds: float) -> None:
        self.rows.append(row)
        self._calls[device] += 1
        self._nanoseconds[device] += nanoseconds

    @property
    def calls(self) -> int:
        return max(self._calls.values())

    @property
    def nanoseconds(self) -> float:
        """Of all its calls. A mesh's chips work side by side, so the slowest one counts."""
        return max(self._nanoseconds.values())

    @property
    def where(self) -> str:
        return f"row {self.rows[0]}" + f" and {len(self.rows) - 1} more" * (len(self.rows) > 1)


def read(path: Path) -> list[Entry]:
    """Those that cannot be used come last."""
    entries: dict[ModelCall | str, Entry] = {}
    for number, row in _rows(path):
        if "matmul" not in row.get(_OP, "").casefold():
            continue
        call: ModelCall | Unusable
        try:
            call, nanoseconds = model_call.parse(row), _nanoseconds(row.get(_TIME, ""))
        except Unusable as reason:
            call, nanoseconds = reason, 0
        entry = entries.setdefault(str(call) if isinstance(call, Unusable) else call, Entry(call))
        entry.add(number, row.get("DEVICE ID", ""), nanoseconds)
    if not entries:
        raise UsageError(f"{path} has no matmul in its column {_OP}.")
    return sorted(entries.values(), key=lambda entry: (isinstance(entry.call, Unusable), -entry.nanoseconds))


def _rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    try:
        # All that is read here is ASCII, so other bytes may be in any encoding.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"Cannot read the profile {path}: {error.strerror}.") from None
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text. Save it as CSV UTF-8, not as UTF-16 or a workbook.")
    for delimiter in ",;\t|":
        try:
            records = enumerate(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1)
            for _, cells in records:  # a title may stand above the header
                names = [" ".join(cell.upper().split()) for cell in cells]
                if _OP in names:
                    _check_header(path, names)
                    return [(number, _row(names, cells)) for number, cells in records]
        except csv.Error as error:
            raise UsageError(f"{path} is not valid CSV: {error}.") from None
    raise UsageError(f"{path} has no column {_OP}. Give the ops_perf_results CSV that Tracy writes.")


def _row(names: list[str], cells: list[str]) -> dict[str, str]:
    """Newer versions of ttnn call the column INPUT_0_X `INPUT_0_X_PAD[LOGICAL]`."""
    return {
        name.removesuffix("_PAD[LOGICAL]"): cell.strip() for name, cell in zip(names, cells, strict=False)
    }


def _check_header(path: Path, names: list[str]) -> None:
    for column in ("ATTRIBUTES", "INPUT_0_X", "INPUT_1_X", _TIME):
        if column not in _row(names, names):
            raise UsageError(
                f"{path} has no column {column}. Give the ops_perf_results CSV with all its columns."
            )


def _nanoseconds(text: str) -> float:
    """Tracy writes whole numbers, so a mark before three digits groups them. A row may have no time."""
    if text in ("", "-"):
        return 0
    whole = re.sub(r"[.,]0{1,2}$", "", text).replace("\ufffd", " ")
    try:
        value = float(re.sub(r"\D", "", whole) if _GROUPED.fullmatch(whole) else text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise Unusable(f"its duration {text!r} is no number of nanoseconds")
    return value
