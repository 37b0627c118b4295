"""Time or a measurement against one swept parameter, or by variant where nothing is swept."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ttprobe.records import (
    distinct,
    identity,
    interval,
    label,
    lacks_dispatch,
    natural,
    number,
    part,
    split_params,
    text,
)
from ttprobe.views import CaseRecord, Chart, Time
from ttprobe_report.charts import canvas
from ttprobe_report.charts.canvas import COLOURS, MARKERS
from ttprobe_report.findings import Series

_MOST_BARS = 48
_MOST_MEASUREMENT_CHARTS = 8
_LOG_FROM = 40  # The ratio of the longest time to the shortest.

Position = Callable[[CaseRecord], float]


@dataclass(frozen=True)
class _Quantity:
    """What the records' `time` stands for."""

    name: str
    axis: str
    best: str = "fastest"


def sweep_charts(records: list[CaseRecord]) -> Iterator[Chart]:
    if len(records := canvas.timed(records)) > 1:
        yield from _charts(records, _Quantity("Time", canvas.time_label(records)))


def measurement_charts(records: list[CaseRecord], measured: list[Series]) -> Iterator[Chart]:
    charts = (chart for series in measured for chart in _series_charts(records, series))
    return itertools.islice(charts, _MOST_MEASUREMENT_CHARTS)


def _series_charts(records: list[CaseRecord], series: Series) -> Iterator[Chart]:
    """If it varies, it takes the place of the time."""
    drawn: list[CaseRecord] = [
        {**record, "time": Time(value=each["value"], unit=series.unit, interval=each.get("interval", []))}
        for record, each in zip(records, series.each, strict=True)
        if each and each["value"] is not None
    ]
    if len(set(_times(drawn))) > 1:
        best = "highest" if series.better == "higher" else "lowest"
        yield from _charts(
            drawn, _Quantity(f"Measurement {series.name}", canvas.short(series.heading(), 40), best)
        )


def _charts(records: list[CaseRecord], quantity: _Quantity) -> Iterator[Chart]:
    _, swept = split_params(records)
    for name in swept:
        yield _chart(records, quantity, name, [other for other in swept if other != name])
    if not swept:
        by_variant: list[CaseRecord] = [
            {**r, "params": {"variant": r["variant"]}, "variant": None, "baseline": False} for r in records
        ]
        yield _chart(by_variant, quantity, "variant", [], sort=False)


def _chart(
    records: list[CaseRecord], quantity: _Quantity, name: str, others: list[str], *, sort: bool = True
) -> Chart:
    values = distinct(record["params"].get(name) for record in records)
    values = sorted(values, key=natural) if sort else values
    places = {identity(value): place for place, value in enumerate(values)}
    series = _grouped(records, others)
    pooled = len(series) > len(COLOURS) or len(series) * len(values) > 3 * len(records)
    if pooled:
        series = _grouped(records, [])
    numeric = len(values) > 2 and all(number(value) is not None for value in values)
    bars = not (numeric or pooled) and len(series) * len(values) <= _MOST_BARS
    step = (0.76 if bars else 0.4) / len(series)
    best = max if quantity.best == "highest" else min
    figure, axes = canvas.new_axes()
    legend: list[tuple[Artist, str]] = []
    for index, (title, members) in enumerate(series.items()):

        def position(record: CaseRecord, offset: float = (index - (len(series) - 1) / 2) * step) -> float:
            value: Any = record["params"].get(name)
            return float(value) if numeric else places[identity(value)] + offset

        colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
        if index == len(series) - 1 and members[0].get("baseline"):
            colour = canvas.BASELINE
        if bars:
            axes.bar([position(r) for r in members], _times(members), step * 0.9, color=colour)
            handle: Artist = Patch(color=colour)
        else:
            handle = _points(axes, members, position, colour, marker, best, joined=numeric, pooled=pooled)
        _annotate(axes, members, position, intervals=not pooled)
        if title.strip() not in ("", "op"):
            legend.append((handle, title))
    if any(map(canvas.is_wrong, records)):
        legend.append((Line2D([], [], color=canvas.RED, marker="x", mew=2, ls=""), "wrong output"))
    if legend:
        canvas.add_legend(figure, legend)
    _scale(axes, values, _times(records), numeric=numeric)
    axes.set(xlabel=canvas.short(text(name), 60), ylabel=quantity.axis)
    has_intervals = any(interval(part(record, "time")) for record in records)
    notes = {
        f"A solid point is the {quantity.best} case that is not wrong; faint ones are the others.": pooled,
        "Whiskers are 95% intervals.": has_intervals and not pooled,
        "Eager times include the host's dispatch.": any(
            part(r, "time").get("method") == "eager" for r in records
        ),
        "Untraced times leave out dispatch.": any(lacks_dispatch(part(r, "time")) for r in records),
    }
    return Chart(f"{quantity.name} against {text(name)}", canvas.caption(notes), canvas.svg_of(figure))


def _times(records: list[CaseRecord]) -> list[float]:
    return [canvas.time_value(record) for record in records]


def _grouped(records: list[CaseRecord], names: list[str]) -> dict[str, list[CaseRecord]]:
    """A series for each variant and value of `names`, but only one for a baseline that ignores them."""
    baselines = [record for record in records if record.get("baseline")]
    shared = bool(baselines) and canvas.is_flat(baselines)
    groups: dict[str, list[CaseRecord]] = {}
    for record in sorted(records, key=lambda record: bool(record.get("baseline"))):
        title = text(record["variant"]) if shared and record.get("baseline") else label(record, names)
        groups.setdefault(title, []).append(record)
    return groups


def _points(
    axes: Axes,
    records: list[CaseRecord],
    position: Position,
    colour: str,
    marker: str,
    best: Callable[[float, float], float],
    *,
    joined: bool,
    pooled: bool,
) -> Artist:
    if pooled:
        axes.plot(
            [position(r) for r in records], _times(records), marker, color=colour, ms=3.5, alpha=0.25, mew=0
        )
    solid: dict[float, float] = {}
    for record in records:
        if not (pooled and canvas.is_wrong(record)):
            x, time = position(record), canvas.time_value(record)
            solid[x] = best(time, solid.get(x, time))
    xs = sorted(solid)
    line = ("--" if records[0].get("baseline") else "-") if joined else ""
    return axes.plot(xs, [solid[x] for x in xs], color=colour, marker=marker, ms=5, ls=line)[0]


def _annotate(axes: Axes, records: list[CaseRecord], position: Position, *, intervals: bool) -> None:
    if intervals and (
        spans := [(position(r), *span) for r in records if (span := interval(part(r, "time")))]
    ):
        xs, lows, highs = zip(*spans, strict=True)
        axes.vlines(xs, lows, highs, color=canvas.INK, lw=1, zorder=3)
    if wrong := [record for record in records if canvas.is_wrong(record)]:
        axes.plot([position(r) for r in wrong], _times(wrong), "x", color=canvas.RED, ms=8, mew=2, zorder=4)


def _scale(axes: Axes, values: list[Any], times: list[float], *, numeric: bool) -> None:
    axes.grid(axis="y")
    if max(times) > _LOG_FROM * min(times) > 0:
        axes.set_yscale("log")
    elif min(times) >= 0:
        axes.set_ylim(0, max(axes.get_ylim()[1], 1.08 * max(times)))
    canvas.plain_numbers(axes.yaxis)
    if not numeric:
        canvas.name_ticks(axes.xaxis, [text(value) for value in values])
        return
    if values[0] > 0 and values[-1] - values[-2] >= 4 * (values[1] - values[0]):
        axes.set_xscale("log")
    canvas.plain_numbers(axes.xaxis)
    if len(values) <= 10:
        axes.set_xticks([float(value) for value in values], [f"{value:.7g}" for value in values])
        axes.set_xticks([], minor=True)
    elif axes.get_xscale() == "linear":
        axes.locator_params("x", integer=all(isinstance(value, int) for value in values))
