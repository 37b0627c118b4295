"""Time against one swept parameter, or by variant where nothing is swept."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ttprobe._results.fields import distinct, identity, interval, label, natural, number, split_params, text
from ttprobe._results.reading import Record
from ttprobe._views.charts import canvas
from ttprobe._views.charts.canvas import COLOURS, MARKERS, Chart

_MOST_BARS = 48
_LOG_FROM = 40  # The ratio of the longest time to the shortest.

Position = Callable[[Record], float]


def sweep_charts(records: list[Record]) -> Iterator[Chart]:
    if len(records := canvas.timed(records)) < 2:
        return
    _, swept = split_params(records)
    for name in swept:
        yield _chart(records, name, [other for other in swept if other != name])
    if not swept:
        by_variant = [
            {**r, "params": {"variant": r["variant"]}, "variant": None, "baseline": False} for r in records
        ]
        yield _chart(by_variant, "variant", [], sort=False)


def _chart(records: list[Record], name: str, others: list[str], *, sort: bool = True) -> Chart:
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
    figure, axes = canvas.new_axes()
    legend: list[tuple[Artist, str]] = []
    for index, (title, members) in enumerate(series.items()):

        def position(record: Record, offset: float = (index - (len(series) - 1) / 2) * step) -> float:
            value = record["params"].get(name)
            return float(value) if numeric else places[identity(value)] + offset

        colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
        if index == len(series) - 1 and members[0].get("baseline"):
            colour = canvas.BASELINE
        if bars:
            axes.bar([position(r) for r in members], _times(members), step * 0.9, color=colour)
            handle: Artist = Patch(color=colour)
        else:
            handle = _points(axes, members, position, colour, marker, joined=numeric, pooled=pooled)
        _annotate(axes, members, position, intervals=not pooled)
        if title.strip() not in ("", "op"):
            legend.append((handle, title))
    if any(map(canvas.is_wrong, records)):
        legend.append((Line2D([], [], color=canvas.RED, marker="x", mew=2, ls=""), "wrong output"))
    if legend:
        canvas.add_legend(figure, legend)
    _scale(axes, values, _times(records), numeric=numeric)
    axes.set(xlabel=canvas.short(text(name), 60), ylabel=canvas.time_label(records))
    has_intervals = any(interval(record["time"]) for record in records)
    notes = {
        "A solid point is the fastest case that is not wrong; faint ones are the others.": pooled,
        "Whiskers are 95% intervals.": has_intervals and not pooled,
        "Eager times include the host's dispatch.": any(r["time"].get("method") == "eager" for r in records),
    }
    return Chart(f"Time against {text(name)}", canvas.caption(notes), canvas.svg_of(figure))


def _times(records: list[Record]) -> list[float]:
    return [record["time"]["value"] for record in records]


def _grouped(records: list[Record], names: list[str]) -> dict[str, list[Record]]:
    """A series for each variant and value of `names`, but only one for a baseline that ignores them."""
    baselines = [record for record in records if record.get("baseline")]
    shared = bool(baselines) and canvas.is_flat(baselines)
    groups: dict[str, list[Record]] = {}
    for record in sorted(records, key=lambda record: bool(record.get("baseline"))):
        title = text(record["variant"]) if shared and record.get("baseline") else label(record, names)
        groups.setdefault(title, []).append(record)
    return groups


def _points(
    axes: Axes,
    records: list[Record],
    position: Position,
    colour: str,
    marker: str,
    *,
    joined: bool,
    pooled: bool,
) -> Artist:
    if pooled:
        axes.plot(
            [position(r) for r in records], _times(records), marker, color=colour, ms=3.5, alpha=0.25, mew=0
        )
    fastest: dict[float, float] = {}
    for record in records:
        if not (pooled and canvas.is_wrong(record)):
            x, time = position(record), record["time"]["value"]
            fastest[x] = min(time, fastest.get(x, time))
    xs = sorted(fastest)
    line = ("--" if records[0].get("baseline") else "-") if joined else ""
    return axes.plot(xs, [fastest[x] for x in xs], color=colour, marker=marker, ms=5, ls=line)[0]


def _annotate(axes: Axes, records: list[Record], position: Position, *, intervals: bool) -> None:
    if intervals and (spans := [(position(r), *span) for r in records if (span := interval(r["time"]))]):
        xs, lows, highs = zip(*spans, strict=True)
        axes.vlines(xs, lows, highs, color=canvas.INK, lw=1, zorder=3)
    if wrong := [record for record in records if canvas.is_wrong(record)]:
        axes.plot([position(r) for r in wrong], _times(wrong), "x", color=canvas.RED, ms=8, mew=2, zorder=4)


def _scale(axes: Axes, values: list[Any], times: list[float], *, numeric: bool) -> None:
    axes.grid(axis="y")
    if max(times) > _LOG_FROM * min(times):
        axes.set_yscale("log")
    else:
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
