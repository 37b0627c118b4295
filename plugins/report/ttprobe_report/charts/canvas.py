"""The look that all charts share, and their way from a figure to SVG."""

from __future__ import annotations

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from ttprobe.records import figure_text, part, text, time_of
from ttprobe.views import CaseRecord
from ttprobe.views.columns import is_simulated

INK, MUTED, RED, BASELINE = "#1f2933", "#66737f", "#c62828", "#97a3af"
COLOURS = ("#2563c9", "#e08a1e", "#1a9b77", "#8e5cc7", "#3aaed8", "#c95f9c", "#8a6d3b", "#5f6b76")
MARKERS = "osD^vP<>"

_MOST_TICKS = 24
_STYLE: dict[str, Any] = {
    # A parameter such as $x$ is text, not mathematics.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "ttprobe",
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#b8c2cc",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "grid.color": "#e8ecf0",
    "legend.frameon": False,
}


@contextmanager
def page_style() -> Iterator[None]:
    """Draw the same whatever the user's matplotlibrc says."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_axes(height: float = 3.5) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.8, height), layout="constrained")
    return figure, figure.add_subplot()


def svg_of(figure: Figure) -> str:
    stream = io.StringIO()
    figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return stream.getvalue()


def caption(sentences: dict[str, bool]) -> str:
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def short(label: str, width: int = 22) -> str:
    """For an axis or a legend; the table has the whole text."""
    return "\n".join(textwrap.wrap(label, width, max_lines=2, placeholder="...", break_on_hyphens=False))


def add_legend(figure: Figure, entries: list[tuple[Artist, str]]) -> None:
    # matplotlib hides a label that starts with an underscore.
    labels = [f" {short(label, 34)}" for _, label in entries]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = max(1, min(len(entries), 84 // (longest + 8)))
    figure.legend([handle for handle, _ in entries], labels, loc="outside upper center", ncols=columns)


def name_ticks(axis: Axis, labels: list[str]) -> None:
    positions = range(0, len(labels), -(-len(labels) // _MOST_TICKS))
    shown = [short(labels[position]) for position in positions]
    if axis.axis_name == "x" and len(shown) * (max(map(len, shown)) + 2) > 76:  # type: ignore[attr-defined]
        axis.set_ticks(list(positions), shown, rotation=40, ha="right", rotation_mode="anchor")
    else:
        axis.set_ticks(list(positions), shown)


def plain_numbers(axis: Axis, form: str = "") -> None:
    """Tick labels without the mathematics that matplotlib writes for a logarithmic axis."""
    if axis.get_scale() == "log":
        low, high = sorted(axis.get_view_interval())
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 500 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda x, _: form.format(x) if form else figure_text(float(x))))
    axis.set_minor_formatter(NullFormatter())


def timed(records: list[CaseRecord]) -> list[CaseRecord]:
    """The records that can share a time axis."""
    found = [record for record in records if time_value(record) > 0]
    return [
        record for record in found if part(record, "time").get("unit") == part(found[0], "time").get("unit")
    ]


def time_value(record: CaseRecord) -> float:
    """Of a record that `timed` chose."""
    return time_of(record) or 0


def time_label(records: list[CaseRecord]) -> str:
    unit = text(part(records[0], "time").get("unit"))
    return f"estimated {unit} (simulated)" if is_simulated(records) else f"time ({unit.replace('us', 'µs')})"


def is_flat(records: list[CaseRecord]) -> bool:
    """Whether the times are too close to tell apart, as those of a baseline that ignores the sweep."""
    times = [time_value(record) for record in records]
    return max(times) <= 1.02 * min(times)


def is_wrong(record: CaseRecord) -> bool:
    return record["status"] in ("fail", "xfail")
