"""The columns of a probe's table, as text that any format can lay out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ttprobe._contract.records import CaseRecord
from ttprobe._contract.statuses import WENT_WRONG
from ttprobe._results.fields import distinct, figure_text, interval, names_in, number, part, text, time_of

MOST_METRICS = 100
MARKS = {
    "noisy": "the samples scatter widely; measure again on a quiet host",
    "throttled": "the chip's clock was under its full rate while this was timed",
    "eager": "timed without a trace, so the host's dispatch is included",
    "budget": "sampling stopped at its time budget, before the interval was narrow enough",
}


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


def tone(verdict: str) -> str:
    """Whether a status, or a verdict of `probe compare`, is good, bad or neither."""
    if verdict in ("pass", "compiled", "same", "faster", "better"):
        return "good"
    if verdict in (*WENT_WRONG, "slower", "worse", "vanished"):
        return "bad"
    return "neutral"


def data_column(name: str, values: list[Any], *, key: bool = False) -> Column:
    numeric = all(value is None or number(value) is not None for value in values)
    return Column(text(name), [figure_text(value) for value in values], numeric=numeric, key=key)


def case_columns(records: list[CaseRecord], swept: list[str], metrics: list[str]) -> list[Column]:
    """Also those that have no data."""
    return [
        *identity_columns(records, swept),
        Column("status", [text(record["status"]) for record in records], verdict=True),
        *_accuracy_columns(records),
        *_time_columns(records),
        *_roofline_columns(records),
        *(data_column(name, [part(record, "metrics").get(name) for record in records]) for name in metrics),
    ]


def split_metrics(records: list[CaseRecord]) -> tuple[dict[str, Any], list[str]]:
    """The metrics that are the same wherever the hook ran, and the names of the others."""
    every = [metrics for record in records if (metrics := part(record, "metrics"))]
    names = names_in(every)[:MOST_METRICS]
    constant = {
        name: every[0][name]
        for name in names
        if every[0].get(name) is not None and len(distinct(metrics.get(name) for metrics in every)) == 1
    }
    # One variant's figure must not pass for that of all.
    if any(not part(record, "metrics") and record.get("outputs") for record in records):
        constant = {}
    return constant, [name for name in names if name not in constant]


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
    }
    return [mark for mark, holds in {**found, "budget": time.get("stopped") == "budget"}.items() if holds]


def baseline_ratios(records: list[CaseRecord]) -> list[float | None]:
    """Each time over that of its case's baseline, where both were taken the same way."""
    baselines = {record["case_id"]: record for record in records if record.get("baseline")}

    def ratio(record: CaseRecord) -> float | None:
        baseline = baselines.get(record["case_id"])
        if baseline is None:
            return None
        own, other = time_of(record), time_of(baseline)
        alike = part(record, "time").get("method") == part(baseline, "time").get("method")
        return own / other if own is not None and other and alike else None

    return [ratio(record) for record in records]


def pcc_text(value: float) -> str:
    # Rounding must not turn an imperfect correlation into a perfect one.
    return "1" if value >= 1 else f"{min(value, 0.999999):.6f}"


def time_text(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 10_000 else f"{value:,.2f}"


def _numbers(name: str, values: Iterable[Any], show: Callable[[float], str] = figure_text) -> Column:
    return Column(name, ["" if number(value) is None else show(value) for value in values], numeric=True)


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


def _accuracy_columns(records: list[CaseRecord]) -> Iterator[Column]:
    accuracies = [part(record, "accuracy") for record in records]
    yield _numbers("PCC", map(_pcc, accuracies), pcc_text)
    yield _numbers(
        "rel L2", (accuracy.get("rel_l2") for accuracy in accuracies), lambda x: f"{x:.1e}" if x else "0"
    )
    yield _numbers("max ULP", (accuracy.get("max_ulp") for accuracy in accuracies), _ulp_text)
    differing = _numbers("differing", (accuracy.get("differing") for accuracy in accuracies))
    differing.minor = True
    yield differing


def _pcc(accuracy: dict[str, Any]) -> Any:
    """An older file has 0.9999999999999999 for an output without any error."""
    return 1 if accuracy.get("max_abs") == 0 and accuracy.get("pcc") is not None else accuracy.get("pcc")


def _ulp_text(value: float) -> str:
    return f"{value:.1e}" if value >= 1e7 else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _time_columns(records: list[CaseRecord]) -> Iterator[Column]:
    times = [part(record, "time") for record in records]
    for unit in distinct(time.get("unit") for time in times if time):
        values = (time.get("value") if time.get("unit") == unit else None for time in times)
        yield _numbers("cycles" if unit == "cycles" else f"time {text(unit)}", values, time_text)
    spans = [interval(time) for time in times]
    yield Column("95% interval", ["..".join(map(time_text, span or ())) for span in spans], numeric=True)
    yield Column("timing", [" ".join(marks(record)) for record in records])
    baselines = distinct(record["variant"] for record in records if record.get("baseline"))
    if any(len(record["variants"]) > 1 for record in records):
        heading = f"vs {text(baselines[0]) if len(baselines) == 1 else 'baseline'}"
        yield _numbers(heading, baseline_ratios(records), "{:.3f}".format)
    yield _numbers("kernel us", (time.get("kernel_us") for time in times), time_text)


def _rate_text(value: float) -> str:
    return f"{value:,.1f}" if value >= 1 else f"{value:.2g}"


def _roofline_columns(records: list[CaseRecord]) -> Iterator[Column]:
    rooflines = [part(record, "roofline") for record in records]
    yield _numbers("TFLOP/s", (roofline.get("tflops") for roofline in rooflines), _rate_text)
    yield _numbers("GB/s", (roofline.get("gbps") for roofline in rooflines), _rate_text)
    shares = [(number(roofline.get("share")), roofline.get("bound")) for roofline in rooflines]
    cells = ["" if share is None else f"{share:.0%} {text(bound or '')}" for share, bound in shares]
    yield Column("roofline", [cell.strip() for cell in cells], numeric=True)
