"""A whole script in pictures."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ttprobe.views import CaseRecord, Chart
from ttprobe_profile.model import Phase, time_by_name
from ttprobe_profile.ops import op_text

_MOST_BARS = 14
_MOST_DEPTH = 5
_CHARACTERS_ACROSS = 105


def model_charts(canvas: Any, record: CaseRecord, phase: Phase) -> Iterator[Chart]:
    label = (
        f"{canvas.time_label([{**record, 'time': next(op.timing for op in phase.ops if op.time)}])} a pass"
    )
    if phase.layers:
        yield _layers(canvas, phase, label)
    yield _ops(canvas, phase, label)
    if len(errors := _errors(phase)) > 1:
        yield _accuracy(canvas, phase, errors)


def _layers(canvas: Any, phase: Phase, label: str) -> Chart:
    """An icicle: each function lies under its caller."""
    layers = [layer for layer in phase.layers if len(layer.path) <= _MOST_DEPTH]
    depth = max((len(layer.path) for layer in layers), default=1)
    figure, axes = canvas.new_axes(0.8 + 0.4 * depth)
    free: dict[tuple[str, ...], float] = {}
    colours: dict[str, str] = {}
    for layer in layers:
        width, name = layer.time / phase.passes, layer.path[-1]
        free[layer.path] = start = free.get(layer.path[:-1], 0)
        free[layer.path[:-1]] = start + width
        kind = name.rstrip("0123456789 ")
        colour = colours.setdefault(kind, canvas.COLOURS[len(colours) % len(canvas.COLOURS)])
        axes.barh(len(layer.path), width, 0.94, start, color=colour, edgecolor="white", linewidth=0.5)
        room = _CHARACTERS_ACROSS * layer.time / phase.time
        if fitting := [each for each in (name, name.removeprefix(kind).strip()) if 0 < len(each) <= room]:
            axes.text(
                start + width / 2,
                len(layer.path),
                fitting[0],
                ha="center",
                va="center",
                color="white",
                size=7,
            )
    canvas.add_legend(
        figure, [(axes.barh(1, 0, color=colour), kind) for kind, colour in list(colours.items())[:8]]
    )
    axes.set(xlim=(0, phase.time / phase.passes), ylim=(depth + 0.5, 0.5), yticks=[], xlabel=label)
    axes.spines["left"].set_visible(False)
    axes.locator_params("x", nbins=5)
    canvas.plain_numbers(axes.xaxis)
    caption = (
        "Each function lies under its caller, and is as wide as its ops take. A gap is the caller's own ops."
    )
    return Chart(f"Time by layer: {phase.name}", caption, canvas.svg_of(figure))


def _ops(canvas: Any, phase: Phase, label: str) -> Chart:
    shown = [(name, time) for name, time in time_by_name(phase)[:_MOST_BARS] if time]
    floors = [
        sum((op.roofline or 0) * (op.time or 0) for op in phase.ops if op.name.removeprefix("ttnn.") == name)
        for name, _ in shown
    ]
    figure, axes = canvas.new_axes(1.1 + 0.24 * len(shown))
    places = range(len(shown))
    taken = axes.barh(places, [time / phase.passes for _, time in shown], color=canvas.COLOURS[0])
    least = axes.barh(places, [floor / phase.passes for floor in floors], 0.4, color=canvas.COLOURS[1])
    canvas.add_legend(figure, [(taken, "time"), (least, "roofline")])
    axes.set_yticks(places, [name.rpartition(".")[2][-32:] for name, _ in shown])
    axes.invert_yaxis()
    axes.set_xlabel(label)
    axes.locator_params("x", nbins=5)
    canvas.plain_numbers(axes.xaxis)
    caption = (
        "The roofline is the least that the op's arithmetic or its traffic could take on the whole chip."
    )
    return Chart(f"Time by op: {phase.name}", caption, canvas.svg_of(figure))


def _errors(phase: Phase) -> list[tuple[int, float, float, str]]:
    return [
        (op.place, op.error, op.accumulated, op_text(op))
        for op in phase.ops
        if op.error is not None
        and op.accumulated is not None
        and max(op.error, op.accumulated) < float("inf")
    ]


def _accuracy(canvas: Any, phase: Phase, errors: list[tuple[int, float, float, str]]) -> Chart:
    places, own, accumulated, _ = zip(*errors, strict=True)
    wrong = {op.place for op in phase.ops if op.is_wrong}
    figure, axes = canvas.new_axes(2.6)
    bars = axes.bar(places, own, color=[canvas.RED if at in wrong else canvas.COLOURS[0] for at in places])
    line = axes.plot(places, accumulated, color=canvas.COLOURS[1], marker=".")[0]
    canvas.add_legend(figure, [(bars, "the op's own"), (line, "accumulated")])
    axes.set(xlabel="row of the table of ops", ylabel="relative L2 error")
    axes.xaxis.get_major_locator().set_params(integer=True)
    canvas.plain_numbers(axes.yaxis, "{:.1%}")
    worst = max(errors, key=lambda each: each[1])
    caption = (
        f"Each row shows its worst call. The largest error of an op's own is in row {worst[0]}, {worst[3]}."
    )
    return Chart(f"Accuracy: {phase.name}", caption, canvas.svg_of(figure))
