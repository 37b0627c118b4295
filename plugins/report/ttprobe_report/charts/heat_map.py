"""Time over two swept parameters."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from matplotlib import colormaps
from matplotlib.colors import Normalize

from ttprobe.records import distinct, figure_text, identity, natural, split_params, text
from ttprobe.views import CaseRecord, Chart
from ttprobe_report.charts import canvas

_MOST_MAPS = 4
_MOST_VALUES = 64


def heat_maps(records: list[CaseRecord]) -> Iterator[Chart]:
    """For each variant whose time varies, over the pairs of parameters with the most values."""
    if not (records := canvas.timed(records)):
        return
    _, swept = split_params(records)
    counts = {name: len(distinct(record["params"].get(name) for record in records)) for name in swept}
    names = sorted((name for name in swept if counts[name] <= _MOST_VALUES), key=lambda name: -counts[name])
    variants = distinct(record["variant"] for record in records)
    groups = [[record for record in records if record["variant"] == variant] for variant in variants]
    varying = [members for members in groups if not canvas.is_flat(members)] or groups[:1]
    wanted = itertools.product(itertools.combinations(names, 2), varying)
    for (across, down), members in itertools.islice(wanted, _MOST_MAPS):
        whose = f": {text(members[0]['variant'])}" if len(variants) > 1 else ""
        filled = distinct([record["params"].get(name) for name in (across, down)] for record in members)
        notes = {
            "Each cell is its fastest case.": len(filled) < len(members),
            "A cross marks a wrong output.": any(map(canvas.is_wrong, members)),
            "Grey cells have no time.": len(filled) < counts[across] * counts[down],
        }
        title = f"Time over {text(across)} and {text(down)}{whose}"
        yield Chart(title, canvas.caption(notes), _svg(members, records, across, down))


def _svg(members: list[CaseRecord], records: list[CaseRecord], across: str, down: str) -> str:
    xs, ys = (
        sorted(distinct(r["params"].get(name) for r in records), key=natural) for name in (across, down)
    )
    columns, rows = ({identity(value): place for place, value in enumerate(values)} for values in (xs, ys))
    cells: dict[tuple[int, int], CaseRecord] = {}
    for record in sorted(members, key=lambda record: (canvas.is_wrong(record), canvas.time_value(record))):
        params = record["params"]
        cells.setdefault((columns[identity(params.get(across))], rows[identity(params.get(down))]), record)
    grid = [
        [float(canvas.time_value(cells[x, y])) if (x, y) in cells else math.nan for x in range(len(xs))]
        for y in range(len(ys))
    ]
    # One scale for all variants, so that their maps can be read side by side.
    times = [canvas.time_value(record) for record in records]
    norm = Normalize(min(times), max(times))
    figure, axes = canvas.new_axes()
    colours = colormaps["YlGnBu"].with_extremes(bad="#e8ecf0")
    edges = [[place - 0.5 for place in range(len(values) + 1)] for values in (xs, ys)]
    mesh = axes.pcolormesh(*edges, grid, cmap=colours, norm=norm, edgecolor="white", lw=1)
    bar = figure.colorbar(mesh, label=canvas.time_label(records))
    canvas.plain_numbers(bar.ax.yaxis)
    bar.outline.set_visible(False)
    for (x, y), record in cells.items():
        time, wrong = canvas.time_value(record), canvas.is_wrong(record)
        words = [figure_text(time)] if len(xs) <= 8 and len(ys) <= 12 else []
        if wrong:
            words.append("\N{MULTIPLICATION SIGN}")
        if words:
            colour = "white" if norm(time) > 0.55 else canvas.RED if wrong else canvas.INK
            axes.text(x, y, " ".join(words), ha="center", va="center", color=colour, fontsize=8.5)
    for axis, name, values in (axes.xaxis, across, xs), (axes.yaxis, down, ys):
        canvas.name_ticks(axis, [text(value) for value in values])
        axis.set_label_text(canvas.short(text(name), 28))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return canvas.svg_of(figure)
