"""Where a variant's time differs from its baseline's. It sets figures side by side, and guesses no cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ttprobe.records import interval, names_in, number, part, text, time_of, timed_alike, unit_text
from ttprobe.views import Block, CaseRecord, Column
from ttprobe.views.columns import is_simulated
from ttprobe_profile.blocks import (
    listed,
    percent,
    sentences,
    size,
    table,
    time_figure,
    unit_name,
    whole,
)
from ttprobe_profile.critical import CriticalPath
from ttprobe_profile.jobs import cores_text
from ttprobe_profile.lines import mostly, state_of
from ttprobe_profile.ops import calls, time_unit, total_time
from ttprobe_profile.records import BUSY, Line, Op, Processor, Profile, ops_of, profile_of

_MOST_STATES, _MOST_OPS, _MOST_NAMED = 8, 5, 3
_WORTH_NAMING = 0.1
"""Of the largest difference, or of the larger of two sizes."""
_SIDE_BY_SIDE = (
    "A processor's rows are simulated cycles of the mean core. Processors run side by side, so their "
    "differences do not add up."
)
_BY_JOB = (
    "Where cores do different jobs, a row is of the cores that it names, or else of the job with the most of "
    "the critical path."
)
_BOUNDS = {"compute": "compute", "launch": "the launch", "reader": "its reader", "writer": "its writer"}


@dataclass
class _Side:
    record: CaseRecord
    name: str
    ops: list[Op]
    profile: Profile | None
    path: CriticalPath

    @classmethod
    def of(cls, record: CaseRecord) -> _Side:
        return cls(
            record, text(record["variant"]), ops_of(record), profile_of(record), CriticalPath.of(record)
        )

    @property
    def working_ops(self) -> list[Op]:
        """Without those known to take no time, such as a view or an allocation."""
        return [op for op in self.ops if op.time != 0]

    @property
    def cores(self) -> float | None:
        return self.profile.cores if self.profile else None

    @property
    def programs(self) -> float | None:
        stored = number(part(self.record, "time").get("programs"))
        return self.profile.programs if stored is None and self.profile else stored


class _Row(NamedTuple):
    name: str
    own: float | None
    other: float | None
    show: Callable[[float | None], str] = whole

    @property
    def change(self) -> float:
        return (self.own or 0) - (self.other or 0)


def difference_blocks(record: CaseRecord, baseline: CaseRecord) -> Iterator[Block]:
    own, other = _Side.of(record), _Side.of(baseline)
    said, slower = _times(own, other)
    said += [
        f"The status of {side.name} is {text(side.record['status'])}."
        for side in (own, other)
        if side.record["status"] not in ("pass", "unchecked")
    ]
    if slower:
        faster = other if slower is own else own
        said += [tell(slower, faster) for tell in (_layout, _in_ops, _on_path, _in_processor)]
    yield from sentences(said, leading=True)
    states = _largest(_all_states(own, other), _MOST_STATES)
    zones = _largest(_by_name(own, other, "in zone", lambda profile: profile.zones), _MOST_STATES)
    api = _largest(_by_name(own, other, "in", lambda profile: profile.calls), _MOST_OPS)
    path = [row._replace(name=f"critical path {row.name}") for row in _path_parts(own, other)]
    rows = [*_totals(own, other), *_largest(_op_times(own, other), _MOST_OPS), *path, *zones, *api, *states]
    rows = [row for row in rows if row.own is not None and row.other is not None]
    yield from table(
        Column("figure", [row.name for row in rows], key=True),
        Column(own.name, [row.show(row.own) for row in rows], numeric=True),
        Column(other.name, [row.show(row.other) for row in rows], numeric=True),
        Column("difference", [_signed(row) for row in rows], numeric=True),
    )
    has_jobs = any(side.profile and side.profile.jobs for side in (own, other))
    yield from sentences([_SIDE_BY_SIDE, _BY_JOB if has_jobs else ""] if states else [])


def _signed(row: _Row) -> str:
    if row.show(row.own) == row.show(row.other):
        return ""
    return f"{'+' if row.change > 0 else '-'}{row.show(abs(row.change))}"


def _largest(rows: list[_Row], most: int) -> list[_Row]:
    """Those that differ most, in their own order."""
    ranked = sorted((row for row in rows if _signed(row)), key=lambda row: -abs(row.change))
    return sorted(ranked[:most], key=rows.index)


def _times(own: _Side, other: _Side) -> tuple[list[str], _Side | None]:
    """Also the slower side, if one is."""
    times = [part(side.record, "time") for side in (own, other)]
    mine, theirs = time_of(own.record), time_of(other.record)
    if mine is None or theirs is None:
        return ["They were not both timed, so neither is known to be faster."], None
    if not timed_alike(*times):
        return ["They were timed in different ways, so their times cannot be compared."], None
    unit = unit_text(times[0].get("unit"))
    said = (
        f"{own.name} takes {time_figure(mine, unit)} {unit_name(unit, is_simulated([own.record]))} and "
        f"{other.name} {time_figure(theirs, unit)}"
    )
    first, second = map(interval, times)
    if mine == theirs:
        return [f"{said}: the same."], None
    if first and second and first[0] <= second[1] and second[0] <= first[1]:
        return [f"{said}. Their intervals overlap, so neither is known to be faster."], None
    slower, faster = (own, other) if mine > theirs else (other, own)
    return [f"{said}: {faster.name} is faster by {time_figure(abs(mine - theirs), unit)}."], slower


def _counts(own: _Side, other: _Side) -> list[_Row]:
    return [
        _Row("ops", calls(own.working_ops) or None, calls(other.working_ops) or None),
        _Row("programs", own.programs, other.programs),
        _Row("cores", own.cores, other.cores),
    ]


def _bytes(own: Profile | None, other: Profile | None) -> list[_Row]:
    if not (own and other):
        return []
    return [
        _Row("NoC traffic", own.noc_bytes, other.noc_bytes, size),
        _Row("DRAM traffic", own.dram_bytes, other.dram_bytes, size),
    ]


def _totals(own: _Side, other: _Side) -> Iterator[_Row]:
    yield from _counts(own, other)
    yield from _bytes(own.profile, other.profile)
    if (mine := own.profile) and (theirs := other.profile):
        for name, share in list(mine.engines.items())[:_MOST_STATES]:
            yield _Row(f"{name} engine busy", share, theirs.engines.get(name), percent)
        yield _Row("slowest core, simulated cycles", mine.slowest_cycles, theirs.slowest_cycles)
        if not (mine.jobs or theirs.jobs):
            yield _Row("mean core, simulated cycles", mine.mean_cycles, theirs.mean_cycles)


def _layout(slower: _Side, faster: _Side) -> str:
    rows = _counts(slower, faster) + [
        row
        for row in _bytes(slower.profile, faster.profile)
        if abs(row.change) >= _WORTH_NAMING * max(row.own or 0, row.other or 0)
    ]
    differing = [
        f"{row.name} ({row.show(row.own)} against {row.show(row.other)})"
        for row in rows
        if row.own is not None and row.other is not None and _signed(row)
    ]
    return f"{slower.name} differs from {faster.name} in {listed(differing)}." if differing else ""


def _times_by_op(own: _Side, other: _Side) -> dict[str, tuple[float, float]]:
    """An op's name -> the time of its calls on each side. Empty unless every op has a time."""
    if max(len(own.working_ops), len(other.working_ops)) < 2:
        return {}  # it would only repeat the calls' times
    unit = time_unit(own.ops)
    if not (own.ops and other.ops) or any(op.time is None or op.unit != unit for op in own.ops + other.ops):
        return {}
    groups: dict[str, tuple[list[Op], list[Op]]] = {}
    for at, side in enumerate((own, other)):
        for op in side.ops:
            groups.setdefault(op.name, ([], []))[at].append(op)
    return {
        name: (total_time(mine, unit) or 0, total_time(theirs, unit) or 0)
        for name, (mine, theirs) in groups.items()
    }


def _op_times(own: _Side, other: _Side) -> list[_Row]:
    unit = time_unit(own.ops)
    show, called = partial(time_figure, unit=unit), unit_name(unit, is_simulated([own.record]))
    return [_Row(f"{name}, {called}", *times, show) for name, times in _times_by_op(own, other).items()]


def _in_ops(slower: _Side, faster: _Side) -> str:
    unit = time_unit(slower.ops)
    show = partial(time_figure, unit=unit)
    rows = [_Row(f"in {name}", *times, show) for name, times in _times_by_op(slower, faster).items()]
    changes, called = _changes(rows), unit_name(unit, is_simulated([slower.record]))
    return changes and f"By op, in {called}, {slower.name} spends {changes}."


def _path_parts(own: _Side, other: _Side) -> list[_Row]:
    """They add up to each call's time. Either of the reader and the writer may move any data."""

    def parts(side: _Side) -> dict[str, float]:
        kernels = side.path.kernels
        if not (kernels and side.profile and side.profile.cycles):
            return {}
        several = (side.programs or 1) > 1
        return {
            "in data movement": kernels.get("reader", 0) + kernels.get("writer", 0),
            "in compute": kernels.get("compute", 0),
            "between programs": max(side.profile.cycles - sum(kernels.values()), 0) if several else 0,
        }

    mine, theirs = parts(own), parts(other)
    return [_Row(name, mine[name], theirs[name]) for name in mine if theirs and (mine[name] or theirs[name])]


def _on_path(slower: _Side, faster: _Side) -> str:
    if not (slower.profile and (changes := _changes(_path_parts(slower, faster)))):
        return ""
    lines = [
        f"{line.source} ({', '.join(filter(None, [whole(line.critical), line.call, mostly(line)]))})"
        for line in slower.path.longest(slower.profile.lines, _MOST_NAMED)
    ]
    longest = f" Its path is longest at {listed(lines)}." if lines else ""
    return f"On the critical path, in simulated cycles, {slower.name} spends {changes}.{longest}"


def _by_state(processor: Processor) -> dict[str, float]:
    found: dict[str, float] = defaultdict(float)
    for what, cycles in processor.states.items():
        found[state_of(what)] += cycles
    return dict(found)


def _states(own: _Side, other: _Side) -> dict[str, list[_Row]]:
    """A processor that both have -> a row for each way of spending its cycles."""
    if not (own.profile and other.profile):
        return {}
    return _compared(own.profile.processors, other.profile.processors, "")


def _all_states(own: _Side, other: _Side) -> list[_Row]:
    """Job by job, for a processor whose cores both sides split in the same way."""
    found = _states(own, other)
    if own.profile and other.profile:
        for name in found:
            mine, theirs = (_jobs_of(name, profile) for profile in (own.profile, other.profile))
            if len(mine) > 1 and mine.keys() == theirs.keys():
                found[name] = [
                    row
                    for cores, processor in mine.items()
                    for row in _compared([processor], [theirs[cores]], f" on {cores_text(cores)}")[name]
                ]
    return [row for rows in found.values() for row in rows]


def _jobs_of(name: str, profile: Profile) -> dict[frozenset[tuple[int, int]], Processor]:
    return {job.cores: each for job in profile.jobs for each in job.processors if each.name == name}


def _by_name(own: _Side, other: _Side, kind: str, totals: Callable[[Profile], list[Line]]) -> list[_Row]:
    """The critical path's cycles in each zone or call that both sides have."""
    if not (own.profile and other.profile):
        return []
    mine, theirs = defaultdict[str, float](float), defaultdict[str, float](float)
    for found, profile in ((mine, own.profile), (theirs, other.profile)):
        for total in totals(profile):
            found[total.name] += total.critical
    rows = [_Row(f"critical path {kind} {name}", mine[name], theirs[name]) for name in mine if name in theirs]
    least = _WORTH_NAMING * abs((own.profile.cycles or 0) - (other.profile.cycles or 0))
    return [row for row in rows if abs(row.change) >= least]


def _compared(own: list[Processor], other: list[Processor], where: str) -> dict[str, list[_Row]]:
    theirs = {processor.name: _by_state(processor) for processor in other}
    mine = {each.name: _by_state(each) for each in own if each.name in theirs}
    return {
        name: [
            _Row(
                f"{name}{where} {state if state == BUSY else f'waiting for {state}'}",
                states.get(state, 0),
                theirs[name].get(state, 0),
            )
            for state in names_in([states, theirs[name]])
        ]
        for name, states in mine.items()
    }


def _in_processor(slower: _Side, faster: _Side) -> str:
    """Every processor's cycles span the call. The others wait on the limiting one, so that one is named."""
    if not (slower.profile and faster.profile):
        return ""
    bounds = [_BOUNDS.get(profile.bound, profile.bound) for profile in (slower.profile, faster.profile)]
    said = ""
    if all(bounds):
        second = f"so is {faster.name}" if bounds[0] == bounds[1] else f"{faster.name} by {bounds[1]}"
        said = f"{slower.name} is limited by {bounds[0]}, and {second}."
    states = _states(slower, faster)
    candidates = [slower.profile.bound, *(line.processor for line in slower.profile.lines[:1]), *states]
    if (name := next((name for name in candidates if name in states), None)) is None:
        return said
    changes = _changes([row._replace(name=row.name.removeprefix(f"{name} ")) for row in states[name]])
    processor = name if name in ("reader", "writer") else f"{name} processor"
    if len(_jobs_of(name, slower.profile)) > 1:
        processor = f"most critical {processor}"
    spent = changes and f"In simulated cycles, the {processor} of {slower.name} spends {changes}."
    return f"{said} {spent}".strip()


def _changes(rows: list[_Row]) -> str:
    """Such as "500 more busy and 80 less waiting for NoC reads"."""
    ranked = sorted(_largest(rows, _MOST_NAMED), key=lambda row: -row.change)
    floor = _WORTH_NAMING * max((abs(row.change) for row in ranked), default=0)
    return listed(
        [
            f"{row.show(abs(row.change))} {'more' if row.change > 0 else 'less'} {row.name}"
            for row in ranked
            if abs(row.change) >= floor
        ]
    )
