"""The columns of a probe's table, as text that any format can lay out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ttprobe.plugin import CHIPS
from ttprobe.records import (
    distinct,
    figure_text,
    interval,
    names_in,
    number,
    part,
    text,
    time_of,
    timed_alike,
)
from ttprobe.views import CaseRecord
from ttprobe.views.columns import Column, identity_columns, marks, time_text

MOST_METRICS = 100
MARKS = {
    "noisy": "the samples scatter widely; measure again on a quiet host",
    "throttled": "the chip's clock was under its full rate while this was timed",
    "eager": "timed without a trace, so the host's dispatch is included",
    "untraced": "only its kernels are counted, so it cannot be held against a traced call",
    "budget": "sampling stopped at its time budget, before the interval was narrow enough",
}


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


def baseline_ratios(records: list[CaseRecord]) -> list[float | None]:
    """Each time over that of its case's baseline, where both were taken the same way."""
    baselines = {record["case_id"]: record for record in records if record.get("baseline")}

    def ratio(record: CaseRecord) -> float | None:
        baseline = baselines.get(record["case_id"])
        if baseline is None:
            return None
        own, other = time_of(record), time_of(baseline)
        alike = timed_alike(part(record, "time"), part(baseline, "time"))
        return own / other if own is not None and other and alike else None

    return [ratio(record) for record in records]


def pcc_text(value: float) -> str:
    # Rounding must not turn an imperfect correlation into a perfect one.
    return "1" if value >= 1 else f"{min(value, 0.999999):.6f}"


def _numbers(name: str, values: Iterable[Any], show: Callable[[float], str] = figure_text) -> Column:
    return Column(name, ["" if number(value) is None else show(value) for value in values], numeric=True)


def _accuracy_columns(records: list[CaseRecord]) -> Iterator[Column]:
    accuracies = [part(record, "accuracy") for record in records]
    yield _numbers("PCC", (accuracy.get("pcc") for accuracy in accuracies), pcc_text)
    yield _numbers(
        "rel L2", (accuracy.get("rel_l2") for accuracy in accuracies), lambda x: f"{x:.1e}" if x else "0"
    )
    yield _numbers("max ULP", (accuracy.get("max_ulp") for accuracy in accuracies), _ulp_text)
    differing = _numbers("differing", (accuracy.get("differing") for accuracy in accuracies))
    differing.minor = True
    yield differing


def _ulp_text(value: float) -> str:
    return f"{value:.1e}" if value >= 1e7 else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _time_columns(records: list[CaseRecord]) -> Iterator[Column]:
    times = [part(record, "time") for record in records]
    for unit in distinct(time.get("unit") for time in times if time):
        values = (time.get("value") if time.get("unit") == unit else None for time in times)
        yield _numbers("cycles" if unit == "cycles" else f"time {text(unit)}", values, time_text)
    yield _numbers("est. us", map(_estimated_us, records), time_text)
    spans = [interval(time) for time in times]
    yield Column("95% interval", ["..".join(map(time_text, span or ())) for span in spans], numeric=True)
    yield Column("timing", [" ".join(marks(record)) for record in records])
    baselines = distinct(record["variant"] for record in records if record.get("baseline"))
    if any(len(record["variants"]) > 1 for record in records):
        heading = f"vs {text(baselines[0]) if len(baselines) == 1 else 'baseline'}"
        yield _numbers(heading, baseline_ratios(records), "{:.3f}".format)
    yield _numbers("kernel us", (time.get("kernel_us") for time in times), time_text)
    traced = (time if time.get("traced") else {} for time in times)
    yield _numbers("in kernels", (time.get("kernel_cycles") for time in traced), time_text)


def _estimated_us(record: CaseRecord) -> float | None:
    """Only a traced call's cycles stand for what a card's timer gives."""
    time, chip = part(record, "time"), CHIPS.get(text(part(record, "device").get("arch")))
    cycles = number(time.get("value")) if time.get("traced") and time.get("unit") == "cycles" else None
    return cycles / chip.megahertz if cycles and chip else None


def _rate_text(value: float) -> str:
    return f"{value:,.1f}" if value >= 1 else f"{value:.2g}"


def _roofline_columns(records: list[CaseRecord]) -> Iterator[Column]:
    rooflines = [part(record, "roofline") for record in records]
    yield _numbers("TFLOP/s", (roofline.get("tflops") for roofline in rooflines), _rate_text)
    yield _numbers("GB/s", (roofline.get("gbps") for roofline in rooflines), _rate_text)
    shares = [(number(roofline.get("share")), roofline.get("bound")) for roofline in rooflines]
    cells = ["" if share is None else f"{share:.0%} {text(bound or '')}" for share, bound in shares]
    yield Column("roofline", [cell.strip() for cell in cells], numeric=True)
