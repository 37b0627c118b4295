"""How near each result comes to the limits of compute and DRAM."""

from __future__ import annotations

from collections.abc import Iterator

from matplotlib.artist import Artist
from matplotlib.lines import Line2D

from ttprobe.records import distinct, label, number, part, text
from ttprobe.views import CaseRecord, Chart
from ttprobe.views.columns import is_simulated
from ttprobe_report.charts import canvas
from ttprobe_report.charts.canvas import COLOURS, MARKERS

_MOST_BARS = 16


def roofline_charts(records: list[CaseRecord], swept: list[str]) -> Iterator[Chart]:
    rated = [record for record in canvas.timed(records) if number(part(record, "roofline").get("share"))]
    if placed := [record for record in rated if min(_floors(record)) > 0]:
        yield _roofline(placed)
    if one_limit := [record for record in rated if min(_floors(record)) <= 0]:
        yield _shares(one_limit, swept)


def _floors(record: CaseRecord) -> tuple[float, float]:
    compute, dram = (
        number(part(record, "roofline").get(name)) or 0 for name in ("compute_floor", "dram_floor")
    )
    return compute, dram


def _point(record: CaseRecord) -> tuple[float, float]:
    compute, dram = _floors(record)
    return compute / dram, compute / canvas.time_value(record)


def _roofline(records: list[CaseRecord]) -> Chart:
    """The axes are relative to each result's own peak, so that all cores and fidelities share one roof."""
    figure, axes = canvas.new_axes()
    xs, ys = zip(*map(_point, records), strict=True)
    left, right = min(0.2, min(xs) / 2), max(5, max(xs) * 2)
    bottom = min(left, min(ys) / 2)
    axes.fill_between([left, 1, right], [left, 1, 1], bottom, color="#f3f6f9")
    axes.plot([left, 1, right], [left, 1, 1], color=canvas.INK, lw=1.3)
    axes.axvline(1, color="#b8c2cc", lw=0.8, ls=":")
    for words, align, offset in ("DRAM bound", "right", -6), ("compute bound", "left", 6):
        axes.annotate(words, (1, 1), (offset, 6), textcoords="offset points", ha=align, color=canvas.MUTED)
    legend: list[tuple[Artist, str]] = []
    for index, variant in enumerate(distinct(record["variant"] for record in records)):
        members = [record for record in records if record["variant"] == variant]
        points = zip(*map(_point, members), strict=True)
        colour = canvas.BASELINE if members[0].get("baseline") else COLOURS[index % len(COLOURS)]
        marker = MARKERS[index % len(MARKERS)]
        legend.append(
            (axes.plot(*points, marker, color=colour, ms=6, mec="white", mew=0.6)[0], text(variant))
        )
    if wrong := [_point(record) for record in records if canvas.is_wrong(record)]:
        axes.plot(*zip(*wrong, strict=True), "x", color=canvas.RED, ms=8, mew=2)
        legend.append((Line2D([], [], color=canvas.RED, marker="x", mew=2, ls=""), "wrong output"))
    if len(legend) > 1:
        canvas.add_legend(figure, legend)
    axes.set(xscale="log", yscale="log", xlim=(left, right), ylim=(bottom, 1.8 * max(1, *ys)))
    canvas.plain_numbers(axes.xaxis)
    canvas.plain_numbers(axes.yaxis)
    axes.set_xlabel("FLOPs per DRAM byte, relative to the ridge")
    axes.set_ylabel("share of peak compute" + (" (simulated)" if is_simulated(records) else ""))
    caption = "From the declared work. The peak is that of each result's own cores and fidelity."
    return Chart("Roofline", caption, canvas.svg_of(figure))


def _shares(records: list[CaseRecord], swept: list[str]) -> Chart:
    best = sorted(records, key=lambda record: -part(record, "roofline")["share"])[:_MOST_BARS]
    figure, axes = canvas.new_axes(max(1.8, 0.9 + 0.3 * len(best)))
    percents = [100 * part(record, "roofline")["share"] for record in best]
    colours = [canvas.RED if canvas.is_wrong(record) else COLOURS[0] for record in best]
    bars = axes.barh(range(len(best)), percents, 0.65, color=colours)
    axes.bar_label(
        bars,
        [
            f"{p:.0f}% of {text(part(r, 'roofline').get('bound'))}"
            for p, r in zip(percents, best, strict=True)
        ],
        padding=4,
    )
    axes.axvline(100, color=canvas.INK, lw=1.3)
    axes.set_yticks(range(len(best)), [canvas.short(label(record, swept), 32) for record in best])
    axes.invert_yaxis()
    axes.set_xlabel("percent of the roofline" + (" (simulated)" if is_simulated(records) else ""))
    notes = {
        "These declare FLOPs or DRAM bytes but not both, so they have one limit.": True,
        f"The best {len(best)} of {len(records):,}.": len(best) < len(records),
        "Red is a wrong output.": any(map(canvas.is_wrong, best)),
    }
    return Chart("Share of the roofline", canvas.caption(notes), canvas.svg_of(figure))
