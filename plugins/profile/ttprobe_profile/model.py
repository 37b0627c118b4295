"""A whole script: its phases, and its time by layer and by kind of op."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ttprobe.records import items, number, part, text, time_of
from ttprobe.views import Block, CaseRecord, Column
from ttprobe.views.columns import is_simulated
from ttprobe_profile.blocks import Room, percent, sentences, table, time_figure, unit_name, whole
from ttprobe_profile.ops import error_text, time_unit, total_time
from ttprobe_profile.records import Op

SET_UP = "set-up"
_LEAST_SHARE = 0.005


@dataclass(frozen=True)
class Layer:
    path: tuple[str, ...]
    calls: float | None
    time: float
    error: float | None


@dataclass(frozen=True)
class Phase:
    """Its times and counts are of all its passes."""

    name: str
    passes: float
    calls: float | None
    time: float
    layers: list[Layer]
    """Each is followed by those that it calls. What holds the whole phase is left out."""
    ops: list[Op]


def phases_of(record: CaseRecord, ops: list[Op]) -> list[Phase]:
    model = part(record, "model")
    layers = [each for each in items(model, "layers") if isinstance(each, dict)]
    return [
        Phase(
            name := text(phase.get("name")),
            max(number(phase.get("passes")) or 1, 1),
            number(phase.get("calls")),
            time_of(phase) or 0,
            _layers([each for each in layers if each.get("phase") == phase.get("name")], phase),
            [op for op in ops if op.phase == name],
        )
        for phase in items(model, "phases")
        if isinstance(phase, dict)
    ]


def _layers(stored: list[dict[str, Any]], phase: Mapping[str, Any]) -> list[Layer]:
    outer = sum(layer.get("calls") == phase.get("calls") for layer in stored)
    layers = [
        Layer(
            path,
            number(each.get("calls")),
            time_of(each) or 0,
            number(part(each, "accumulated").get("rel_l2")),
        )
        for each in stored
        if (path := tuple(map(text, items(each, "path")[outer:])))
    ]
    order = {layer.path: place for place, layer in enumerate(layers)}
    return sorted(
        layers, key=lambda layer: [order.get(layer.path[: end + 1], 0) for end in range(len(layer.path))]
    )


def time_by_name(phase: Phase) -> list[tuple[str, float]]:
    times: Counter[str] = Counter()
    for op in phase.ops:
        times[op.name.removeprefix("ttnn.")] += op.time or 0  # type: ignore[assignment]
    return list(times.most_common())


def model_blocks(record: CaseRecord, phases: list[Phase], room: Room) -> Iterator[Block]:
    unit = time_unit([op for phase in phases for op in phase.ops])
    total = sum(phase.time for phase in phases if phase.name != SET_UP)
    heading = unit_name(unit, is_simulated([record]))

    def figure(time: float) -> str:
        return time_figure(time, unit) if unit else ""

    yield from table(
        Column("phase", [phase.name for phase in phases], key=True),
        Column("passes", [whole(phase.passes) for phase in phases], numeric=True),
        Column(
            "ops a pass",
            [whole(phase.calls and phase.calls / phase.passes) for phase in phases],
            numeric=True,
        ),
        Column(f"{heading} a pass", [figure(phase.time / phase.passes) for phase in phases], numeric=True),
        Column(
            "share",
            [percent(p.time / total) if total and p.name != SET_UP else "" for p in phases],
            numeric=True,
        ),
    )
    has_set_up = any(phase.name == SET_UP for phase in phases)
    yield from sentences(["Set-up is done once, and is not in the total." if has_set_up else ""])
    for phase in costliest(phases, room):
        yield from _by_layer(phase, unit, room)
        yield from _by_name(phase, unit)


def costliest(phases: list[Phase], room: Room) -> list[Phase]:
    timed = [phase for phase in phases if phase.time and phase.name != SET_UP]
    chosen = sorted(timed, key=lambda phase: -phase.time)[: room.results]
    return [phase for phase in timed if any(phase is each for each in chosen)]


def _by_layer(phase: Phase, unit: str, room: Room) -> list[Block]:
    """As deep as there is room for. With room for one level only, the next is summed by name."""
    layers = phase.layers
    while len(layers) > room.ops and (deepest := max(len(layer.path) for layer in layers)) > 1:
        layers = [layer for layer in layers if len(layer.path) < deepest]
    inner: dict[str, list[Layer]] = {}
    depth = max((len(layer.path) for layer in layers), default=0)
    for layer in phase.layers if depth == 1 else ():
        if len(layer.path) == 2:
            inner.setdefault(layer.path[-1], []).append(layer)
    slowest = {id(layer) for layer in sorted(layers, key=lambda layer: -layer.time)[: room.ops]}
    rows = [
        (". " * (len(layer.path) - 1) + layer.path[-1], [layer]) for layer in layers if id(layer) in slowest
    ]
    rows += [(f"{name}, in all of them", own) for name, own in list(inner.items())[: room.ops]]
    times = [sum(layer.time for layer in own) for _, own in rows]
    return table(
        Column("layer", [name for name, _ in rows], key=True),
        Column(
            "ops",
            [whole(sum(layer.calls or 0 for layer in own) / phase.passes) for _, own in rows],
            numeric=True,
        ),
        Column(unit, [time_figure(time / phase.passes, unit) for time in times], numeric=True),
        Column("share", [percent(time / phase.time) for time in times], numeric=True),
        Column(
            "error at its end",
            [error_text(own[0].error if len(own) == 1 else None) for _, own in rows],
            numeric=True,
        ),
        title=f"A pass of {phase.name}, by layer",
    )


def _by_name(phase: Phase, unit: str) -> list[Block]:
    names = [name for name, time in time_by_name(phase) if time >= _LEAST_SHARE * phase.time]
    groups = [[op for op in phase.ops if op.name.removeprefix("ttnn.") == name] for name in names]
    if rest := [op for op in phase.ops if op.name.removeprefix("ttnn.") not in names]:
        names, groups = [*names, "the others"], [*groups, rest]
    times = [total_time(group, unit) or 0 for group in groups]
    return table(
        Column("op", names, key=True),
        Column(
            "calls", [whole(sum(op.count for op in group) / phase.passes) for group in groups], numeric=True
        ),
        Column(unit, [time_figure(time / phase.passes, unit) for time in times], numeric=True),
        Column("share", [percent(time / phase.time) for time in times], numeric=True),
        Column("roofline", list(map(_roofline, groups)), numeric=True),
        title=f"A pass of {phase.name}, by op",
    )


def _roofline(ops: list[Op]) -> str:
    """The share of their time that their work would take at best, and what bounds most of that time."""
    known = [(op, op.time) for op in ops if op.roofline is not None and op.time]
    if not known:
        return ""
    bound = max(known, key=lambda pair: sum(time for op, time in known if op.bound == pair[0].bound))[0].bound
    share = sum((op.roofline or 0) * time for op, time in known) / sum(time for _, time in known)
    return f"{percent(share)} {bound}"
