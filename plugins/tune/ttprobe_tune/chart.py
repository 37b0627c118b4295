"""The error of a search's passing cases against their time."""

from __future__ import annotations

from typing import Any

from matplotlib.artist import Artist

from ttprobe.records import text
from ttprobe.views import CaseRecord, Chart
from ttprobe_tune.ranking import error_of, passing


def front_chart(
    canvas: Any,
    winner: CaseRecord,
    candidates: list[CaseRecord],
    front: list[CaseRecord],
    others: list[CaseRecord],
) -> Chart | None:
    def judged(records: list[CaseRecord]) -> list[CaseRecord]:
        return [record for record in canvas.timed(passing(records)) if error_of(record) is not None]

    cases, baselines = judged(candidates), judged(others)
    if not cases:
        return None
    figure, axes = canvas.new_axes()
    legend: list[tuple[Artist, str]] = []

    def draw(records: list[CaseRecord], name: str, **style: Any) -> None:
        errors = [error_of(record) or 0 for record in records]
        legend.append((axes.plot(list(map(canvas.time_value, records)), errors, **style)[0], name))

    draw(cases, "passing case", marker="o", ls="", ms=4, color=canvas.COLOURS[4], alpha=0.6)
    draw(judged(front), "front", marker="o", ms=5, color=canvas.COLOURS[0], drawstyle="steps-post")
    draw(judged([winner]), "winner", marker="*", ls="", ms=13, color=canvas.COLOURS[1])
    for index, record in enumerate(baselines):
        marker = canvas.MARKERS[1 + index % (len(canvas.MARKERS) - 1)]
        draw([record], text(record["variant"]), marker=marker, ls="", ms=6, color=canvas.MUTED)
    canvas.add_legend(figure, legend)

    times = [canvas.time_value(record) for record in cases + baselines]
    errors = [error_of(record) or 0 for record in cases + baselines]
    if max(times) > 10 * min(times):
        axes.set_xscale("log")
    if min(errors) > 0 and max(errors) > 10 * min(errors):
        axes.set_yscale("log")
    else:  # from zero, so that errors that hardly differ look so
        top = max(errors) or 1
        axes.set_ylim(-0.03 * top, 1.15 * top)
    canvas.plain_numbers(axes.xaxis)
    canvas.plain_numbers(axes.yaxis)
    axes.set_xlabel(canvas.time_label(cases))
    axes.set_ylabel("relative L2 error")
    axes.grid(True)
    caption = "Left is faster, and down is more accurate. The line joins the cases that none beats in both."
    return Chart("Error against time", caption, canvas.svg_of(figure))
