"""A capture, as its journal tells it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ttprobe_ops.scripts.journal import Order, Story


@dataclass(frozen=True)
class Request(Order):
    values: bool
    grid: list[int] | None
    dispatch: str | None = None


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
    grid: list[int] | None = None
    """Of the script's device."""
    same_grid: bool = False
    """The op reads its shards by the width of that grid."""
    guessed: bool = False
    """Some input's values are not the script's."""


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
    wrong: str | None = None
    """Why its worst call was out of tolerance in the script."""
    varies: bool = False
    """Its calls differed in a number, such as a position."""


@dataclass
class Capture(Story):
    ops: dict[int, CapturedOp] = field(default_factory=dict)
    left_out: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """(op, source, reason) -> calls."""

    @classmethod
    def read(cls, folder: Path) -> Capture:
        capture = cls()
        capture.follow(folder)
        for number, op in list(capture.ops.items()):
            if op.left_out:
                capture.left_out[op.description.op, op.sources[0], op.left_out] += op.calls
                del capture.ops[number]
        return capture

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

    def _on_merged(self, number: int, into: int) -> None:
        del self.ops[number]
        self.ops[into].varies = True

    def _on_wrong(self, number: int, why: str) -> None:
        self.ops[number].wrong = why

    def _on_raised(self, number: int, error: str) -> None:
        if self.ops[number].failed:
            self.ops[number].failed = f"it raised {error}"

    def _on_replayed(self, calls: list[list[int]]) -> None:
        for number, count in calls:
            self.ops[number].calls += count

    def _on_left_out(self, op: str, source: str, reason: str) -> None:
        self.left_out[op, source, reason] += 1
