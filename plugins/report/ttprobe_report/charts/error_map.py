"""A failed output's error, tile by tile."""

from __future__ import annotations

from bisect import bisect_right
from typing import Any

from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ttprobe.records import number, part
from ttprobe.views import Chart
from ttprobe_report.charts import canvas

_LIMITS = (0.01, 0.1, 0.5)
_SHADES = {
    "right": "#e3ebf1",
    "under 1%": "#fde0a8",
    "under 10%": "#f9a35a",
    "under 50%": "#e0532f",
    "50% or more": "#97151b",
    "NaN or inf": "#4a2a85",
}


def error_map(failure: dict[str, Any]) -> Chart | None:
    tile_map = part(failure, "map")
    try:
        down, across = map(int, tile_map["tiles_per_cell"])
        shades = [[_shade(error) for error in row] for row in tile_map["error"]]
        (width,) = {len(row) for row in shades}
    except (KeyError, TypeError, ValueError):
        return None
    figure, axes = canvas.new_axes(min(3.8, max(1.7, 1.1 + 5 * len(shades) / max(width, 8))))
    axes.pcolormesh(
        [column * across - 0.5 for column in range(width + 1)],
        [row * down - 0.5 for row in range(len(shades) + 1)],
        shades,
        cmap=ListedColormap(list(_SHADES.values())),
        vmin=-0.5,
        vmax=len(_SHADES) - 0.5,
        edgecolor="white",
        lw=0.6,
    )
    axes.invert_yaxis()
    axes.set(xlabel="tile column", ylabel="tile row")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    used = {shade for row in shades for shade in row}
    legend = [(Patch(color=colour), name) for at, (name, colour) in enumerate(_SHADES.items()) if at in used]
    canvas.add_legend(figure, list(legend))
    cell = "32x32 tile" if down == across == 1 else f"{down}x{across} tiles of 32x32"
    measure = "RMS" if tile_map.get("measure") == "rms" else "Largest"
    return Chart(
        "Error by tile", f"{measure} relative error, one cell for each {cell}.", canvas.svg_of(figure)
    )


def _shade(error: Any) -> int:
    if number(error) is None:
        return len(_SHADES) - 1
    return 1 + bisect_right(_LIMITS, error) if error else 0
