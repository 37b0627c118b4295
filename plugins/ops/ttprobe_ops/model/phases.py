"""Cuts a script's calls into set-up and passes of the model, by what the ops do with its weights."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

SET_UP = "set-up"
_WEIGHTED = re.compile(r"\.(linear|\w*matmul|conv(_transpose)?[123]d|embedding)$")
"""Their second tensor is a weight, unless an op of the model made it."""
_TAKES_WEIGHTS = re.compile(rf"{_WEIGHTED.pattern}|_norm$")
_COMPUTES = re.compile(rf"{_TAKES_WEIGHTS.pattern}|attention|softmax|cache")
_DECODES = re.compile(r"_decode$|update_cache")
_MOST_MARKERS = 50


@dataclass
class Called:
    """One call of an op."""

    row: dict[str, Any]
    layers: list[tuple[str, int]]
    inputs: list[Hashable]
    outputs: list[Hashable]
    """These name its tensors' memory."""
    follows_transfer: bool = False
    label: str | None = None
    """While a script is tuned, its key."""
    path: tuple[str, ...] = ()
    """Its `layers` within its pass. Where one caller calls a function several times, they are numbered."""

    @property
    def site(self) -> tuple[str, str]:
        return self.row["name"], self.row["source"]

    @property
    def weight(self) -> Hashable:
        name = self.row["name"]
        return (name, self.inputs[1]) if self.inputs[1:] and _WEIGHTED.search(name) else None


@dataclass
class Phase:
    name: str
    passes: list[list[Called]] = field(default_factory=list)
    """Each makes the same ops from the same lines."""


def phases_of(calls: Sequence[Called]) -> list[Phase]:
    for_weights = _done_to_weights(calls)
    rest = [call for call in calls if id(call) not in for_weights]
    set_up = [call for call in calls if id(call) in for_weights]
    before, passes, after = _passes(rest)
    if not any(_COMPUTES.search(call.row["name"]) for call in before):
        set_up, before = set_up + before, []
    phases = [Phase(SET_UP, [set_up]), Phase("before the loop", [before])]
    phases += [*_named(passes), Phase("after the loop", [after])]
    for own in (own for phase in phases for own in phase.passes):
        _number_layers(own)
    return [phase for phase in phases if any(phase.passes)]


def _number_layers(calls: Sequence[Called]) -> None:
    siblings: dict[Hashable, dict[int, int]] = defaultdict(dict)
    for call in calls:
        for depth, (name, own) in enumerate(call.layers):
            numbers = siblings[str(call.layers[:depth]), name]
            numbers.setdefault(own, len(numbers) + 1)
    for call in calls:
        among = [
            (name, own, siblings[str(call.layers[:depth]), name])
            for depth, (name, own) in enumerate(call.layers)
        ]
        call.path = tuple(
            f"{name} {numbers[own]}" if len(numbers) > 1 else name for name, own, numbers in among
        )


def _done_to_weights(calls: Sequence[Called]) -> set[int]:
    """The ids of calls that only lay out or scale what was uploaded, for later ops to take as weights."""
    computed: set[Hashable] = set()
    candidates: set[int] = set()
    for call in calls:
        if _COMPUTES.search(call.row["name"]) or computed.intersection(call.inputs):
            computed.update(call.outputs)
        else:
            candidates.add(id(call))
    as_weight: dict[Hashable, bool] = {}
    """Whether all that reads it from here on takes it so."""
    found: list[Called] = []
    for call in reversed(calls):
        is_found = id(call) in candidates and bool(call.outputs) and all(map(as_weight.get, call.outputs))
        found += [call] if is_found else []
        takes_weights = bool(_TAKES_WEIGHTS.search(call.row["name"]))
        for place, buffer in enumerate(call.inputs):
            as_weight[buffer] = as_weight.get(buffer, True) and (is_found or (takes_weights and place > 0))
    return {id(call) for call in _done_once(found)}


def _done_once(calls: list[Called]) -> list[Called]:
    """A script that prepares a weight anew for each use pays for it each time, and for all that follows."""
    counts: dict[Hashable, int] = defaultdict(int)
    for call in calls:
        counts[call.site, tuple(call.inputs)] += 1
    repeated: set[Hashable] = set()
    once = []
    for call in reversed(calls):
        if counts[call.site, tuple(call.inputs)] > 1 or repeated.intersection(call.inputs):
            repeated.update(call.outputs)
        else:
            once.append(call)
    return once


def _passes(calls: list[Called]) -> tuple[list[Called], list[list[Called]], list[Called]]:
    """A pass starts where the model comes back to its first weight. Also what precedes and follows them."""
    uses: dict[Hashable, list[int]] = defaultdict(list)
    for place, call in enumerate(calls):
        if call.weight:
            uses[call.weight].append(place)
    for places in [each for each in uses.values() if each[1:]][:_MOST_MARKERS]:
        starts = _starts(calls, places)
        passes = [calls[start:end] for start, end in pairwise([*starts, len(calls)])]
        after: list[Called] = []
        if _sites(passes[-1][: len(passes[-2])]) == _sites(passes[-2]):
            passes[-1], after = passes[-1][: len(passes[-2])], passes[-1][len(passes[-2]) :]
        if all(_share_weights(one, other) for one, other in pairwise(passes)):
            return calls[: starts[0]], passes, after
    return [], [calls], []


def _starts(calls: list[Called], places: list[int]) -> list[int]:
    """Ops before that weight's belong to its pass: back to a transfer, or as far as all passes agree."""
    leads = [list(_lead(calls, place)) for place in places]
    alike = min(map(len, leads))
    for back in range(alike):
        if len({lead[back].site for lead in leads}) > 1:
            alike = back
            break
    return [
        place - (len(lead) if calls[place - len(lead)].follows_transfer and (number or not alike) else alike)
        for number, (place, lead) in enumerate(zip(places, leads, strict=True))
    ]


def _lead(calls: list[Called], place: int) -> Iterator[Called]:
    """Backwards, those since the last transfer or weight."""
    while place and not calls[place].follows_transfer and not calls[place - 1].weight:
        place -= 1
        yield calls[place]


def _share_weights(one: list[Called], other: list[Called]) -> bool:
    """Most of those that are the model's own, and not made in the pass as attention's keys are."""

    def weights(calls: list[Called]) -> set[Hashable]:
        made = {buffer for call in calls for buffer in call.outputs if buffer not in call.inputs}
        return {call.weight for call in calls if call.weight and call.inputs[1] not in made}

    first, second = weights(one), weights(other)
    return 2 * len(first & second) > len(first | second)


def _sites(calls: list[Called]) -> tuple[tuple[str, str], ...]:
    return tuple(call.site for call in calls)


def _named(passes: list[list[Called]]) -> list[Phase]:
    steps = [_decodes(each, passes[0]) for each in passes]
    groups: dict[tuple[bool, Hashable], list[list[Called]]] = defaultdict(list)
    for calls, is_step in zip(passes, steps, strict=True):
        groups[is_step, (_sites(calls), None if is_step else _first_shape(calls))].append(calls)
    if any(steps):
        names = ["decode" if is_step else "prefill" for is_step, _ in groups]
    elif len(groups) == 1:
        names = ["steady state" if passes[1:] else "model"]
    else:
        is_warmed = len(groups) == 2 and len(next(iter(groups.values()))) == 1 < len(passes) - 1
        names = ["first pass", "steady state"] if is_warmed else ["pass"] * len(groups)
    return [
        Phase(f"{name} {names[:at].count(name) + 1}" if names.count(name) > 1 else name, own)
        for at, (name, own) in enumerate(zip(names, groups.values(), strict=True))
    ]


def _first_shape(calls: list[Called]) -> tuple[int, ...]:
    outputs = next((call.row.get("outputs") for call in calls if call.weight), None)
    return tuple(outputs[0]["shape"]) if outputs else ()


def _decodes(calls: list[Called], first: list[Called]) -> bool:
    """By its ops, or since it attends with one token where the first pass had more."""
    names = [call.row["name"] for call in calls]
    if any(map(_DECODES.search, names)) and not any("fill_cache" in name for name in names):
        return any(call.weight for call in calls)
    attends = any("softmax" in name or "attention" in name for name in names)
    return attends and _first_shape(calls)[-2:-1] == (1,) != _first_shape(first)[-2:-1]
