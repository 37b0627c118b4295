"""What the script's process tells the command: a line for each event, so that a crash loses nothing."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

_FILE = "journal.jsonl"


@dataclass(frozen=True)
class Request:
    """What the command asks of the script's process."""

    folder: str
    """For the journal, and the values that are kept."""
    target: str
    is_test: bool
    arguments: list[str]
    values: bool
    grid: list[int] | None


@dataclass
class Local:
    """A variable of a case's function."""

    name: str
    code: str
    comment: str = ""
    file: str | None = None
    """In the journal's folder, the values for which `{values}` stands in the code."""


@dataclass
class Description:
    """A distinct op, as Python code on single lines."""

    op: str
    locals: list[Local]
    call: str
    requires: dict[str, str]
    summary: str
    """Its inputs' shapes."""
    dispatch: str = "worker"
    checked: bool = True
    comment: str = ""
    tune: str | None = None
    """The words of `probe tune matmul.configs`."""


@dataclass
class CapturedOp:
    description: Description
    sources: list[str] = field(default_factory=list)
    calls: int = 0
    in_place: bool = False
    gives_nothing: bool = False
    failed: str | None = None
    """Why no call of it returned."""
    left_out: str | None = None
    """Why it cannot be a case."""


@dataclass
class Capture:
    ops: dict[int, CapturedOp] = field(default_factory=dict)
    left_out: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """(op, source, reason) -> calls."""
    notes: list[str] = field(default_factory=list)
    started: bool = False
    ended: bool = False
    fault: str | None = None
    fault_is_expected: bool = False
    """An assertion on the mock's outputs failed."""

    @classmethod
    def read(cls, folder: Path) -> Capture:
        capture = cls()
        if (folder / _FILE).exists():
            # What follows the last newline was cut short.
            for line in (folder / _FILE).read_text(encoding="utf-8").split("\n")[:-1]:
                event, fields = json.loads(line)
                getattr(capture, f"_on_{event}")(**fields)
        for number, op in list(capture.ops.items()):
            if op.left_out:
                capture.left_out[op.description.op, op.sources[0], op.left_out] += op.calls
                del capture.ops[number]
        return capture

    def _on_start(self) -> None:
        self.started = True

    def _on_op(self, number: int, source: str, description: dict[str, Any]) -> None:
        described = Description(
            **{**description, "locals": [Local(**each) for each in description["locals"]]}
        )
        unfinished = CapturedOp(described, [source], failed="the script ended in this op")
        self.ops.setdefault(number, unfinished).description = described

    def _on_returned(
        self, number: int, source: str, calls: int, in_place: bool, gives_nothing: bool, left_out: str | None
    ) -> None:
        op = self.ops[number]
        op.failed, op.in_place, op.left_out = None, op.in_place or in_place, op.left_out or left_out
        op.calls, op.gives_nothing = op.calls + calls, gives_nothing
        if source not in op.sources:
            op.sources.append(source)

    def _on_raised(self, number: int, error: str) -> None:
        if self.ops[number].failed:
            self.ops[number].failed = f"it raised {error}"

    def _on_replayed(self, calls: list[list[int]]) -> None:
        for number, count in calls:
            self.ops[number].calls += count

    def _on_left_out(self, op: str, source: str, reason: str) -> None:
        self.left_out[op, source, reason] += 1

    def _on_note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _on_end(self, fault: str | None, expected: bool) -> None:
        self.ended, self.fault, self.fault_is_expected = True, fault, expected


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = (folder / _FILE).open("ab", buffering=0)

    def tell(self, event: str, **fields: Any) -> None:
        """`event` and `fields` are those of one of `Capture`'s `_on_` methods."""
        self._file.write(json.dumps([event, fields], default=asdict).encode() + b"\n")
