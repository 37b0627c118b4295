"""Tables as text that any format can lay out, and what the sections of several plugins say alike."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ttprobe._contract.records import CaseRecord
from ttprobe._contract.statuses import WENT_WRONG
from ttprobe.records import distinct, lacks_dispatch, number, part, text

_LABELS_SHOWN = 4


@dataclass
class Column:
    name: str
    cells: list[str]
    numeric: bool = False
    key: bool = False
    """Says which row this is, so it is repeated when a table is split."""
    verdict: bool = False
    """Holds statuses, which a format may colour."""
    minor: bool = False
    """Not worth a further table of its own."""


@dataclass
class Table:
    title: str
    columns: list[Column]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


@dataclass
class Message:
    """One message, for all the rows that have it."""

    status: str
    text: str
    labels: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    @property
    def heading(self) -> str:
        labels = [name for name in self.labels if name]
        rest = [f"and {len(labels) - _LABELS_SHOWN:,} more"] if len(labels) > _LABELS_SHOWN else []
        return f"{self.status} ({'; '.join(labels[:_LABELS_SHOWN] + rest)})" if labels else self.status

    @property
    def sentence(self) -> str:
        return f"{self.heading}: {self.text}" if self.text else self.heading


def tone(verdict: str) -> str:
    """Whether a status, or the verdict of a comparison, is good, bad or neither."""
    if verdict in ("pass", "compiled", "same", "faster", "better"):
        return "good"
    if verdict in (*WENT_WRONG, "slower", "worse", "vanished"):
        return "bad"
    return "neutral"


def is_simulated(records: list[CaseRecord]) -> bool:
    return any(
        part(record, "device").get("simulated") or part(record, "time").get("method") == "simulated"
        for record in records
    )


def marks(record: CaseRecord) -> list[str]:
    time = part(record, "time")
    found = {
        "noisy": time.get("noisy"),
        "throttled": time.get("throttled"),
        "eager": time.get("method") == "eager",
        "untraced": lacks_dispatch(time),
    }
    return [mark for mark, holds in {**found, "budget": time.get("stopped") == "budget"}.items() if holds]


def time_text(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 10_000 else f"{value:,.2f}"


def identity_columns(records: list[CaseRecord], swept: list[str]) -> Iterator[Column]:
    for name in swept:
        values = [record["params"].get(name) for record in records]
        cells = [text(record["params"][name]) if name in record["params"] else "" for record in records]
        yield Column(text(name), cells, numeric=all(number(value) is not None for value in values), key=True)
    cases = {record["case_id"]: record["params"] for record in records}
    if len(distinct(cases.values())) < len(cases):
        # Equal parameters, but the files that they name have changed.
        yield Column("case", [text(record["case_id"][:8]) for record in records], key=True)
    variants = [record["variant"] for record in records]
    if any(variant not in (None, "op") for variant in variants):
        yield Column("variant", ["" if variant is None else text(variant) for variant in variants], key=True)
    for name, heading in (("id", "device"), ("arch", "arch"), ("grid", "device grid")):
        values = [part(record, "device").get(name) for record in records]
        if len(distinct(value for value in values if value is not None)) > 1:
            yield Column(heading, ["" if value is None else text(value) for value in values])
