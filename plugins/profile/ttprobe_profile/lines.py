"""A call processor by processor, and line by line."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ttprobe.views import Block, Column, count_text
from ttprobe_profile.blocks import Room, listed, percent, sentences, size, table, whole
from ttprobe_profile.critical import CriticalPath
from ttprobe_profile.jobs import cores_text
from ttprobe_profile.records import ALL, Job, Line, Processor, Profile, kind_of_wait, processor_in

MOST_PROCESSORS = 16
_MOST_WAITS = 2


def line_blocks(profile: Profile, path: CriticalPath, room: Room) -> Iterator[Block]:
    yield from sentences([profile.summary, profile.advice and f"Advice: {profile.advice}"], leading=True)
    if profile.jobs:
        yield from _by_job(profile, room)
    else:
        yield from _by_processor(profile, profile.processors[:MOST_PROCESSORS])
    lines = _top_lines(profile.lines, room.lines)
    yield from _totals(
        "Lines, led by the critical path. A share is of the processor's cycles",
        lines,
        Column("line", [line.source for line in lines], key=True),
        Column("in", [line.call for line in lines]),
    )
    zones = profile.zones[: room.zones]
    yield from _totals(
        "Zones, each with those inside it" + _part(len(zones), len(profile.zones)),
        zones,
        Column("zone", [zone.name for zone in zones], key=True),
        Column("from", [zone.source for zone in zones]),
    )
    calls = _top_lines(profile.calls, room.lines)
    yield from _totals(
        "Calls of the kernel API", calls, Column("call", [call.name for call in calls], key=True)
    )
    yield from sentences([_critical(path), _engines(profile), _traffic(profile), _slowest(profile)])


def _by_job(profile: Profile, room: Room) -> Iterator[Block]:
    # Those with the most of the critical path come first, and all cores' last.
    jobs = [job for at, job in enumerate(profile.jobs) if at < room.jobs or job is profile.jobs[-1]]
    yield from table(
        Column("job", [job.name for job in jobs], key=True),
        Column("cores", [whole(len(job.cores)) for job in jobs], numeric=True),
        Column(
            "critical", [whole(sum(each.critical for each in job.processors)) for job in jobs], numeric=True
        ),
        Column("at", ["" if job.name == ALL else cores_text(job.cores) for job in jobs]),
        Column("runs", [_duties(job) for job in jobs]),
        title="The cores do different jobs" + _part(len(jobs), len(profile.jobs)),
    )
    rows = [(job, each) for job in jobs for each in job.processors[:MOST_PROCESSORS]]
    order = [each.name for each in profile.processors]
    rows.sort(key=lambda row: order.index(row[1].name) if row[1].name in order else len(order))
    yield from _by_processor(
        profile, [replace(each, name=processor_in(job.name, each.name)) for job, each in rows]
    )


def _duties(job: Job) -> str:
    """Such as "reader: send.cpp (reads, multicasts)". The three compute processors are one kernel."""
    duties: dict[str, str] = {}
    for each in job.processors[:MOST_PROCESSORS]:
        kernel = each.name if each.name in ("reader", "writer") else "compute"
        traffic = f" ({', '.join(each.traffic[:4])})" if each.traffic else ""
        duties.setdefault(kernel, f"{kernel}: {each.file or 'nothing'}{traffic}")
    return "; ".join(duties.values())


def _by_processor(profile: Profile, processors: list[Processor]) -> Iterator[Block]:
    yield from table(
        Column("processor", [each.name for each in processors], key=True),
        Column("busy", [whole(each.busy) for each in processors], numeric=True),
        Column("waiting", [whole(sum(each.waiting.values())) for each in processors], numeric=True),
        Column("waits for", [_waits(each.waiting, _cycles(each)) for each in processors]),
        title=_title(profile),
    )


def _totals(title: str, rows: list[Line], name: Column, *others: Column) -> list[Block]:
    return table(
        name,
        Column("processor", [row.who for row in rows], key=True),
        Column("cycles", [whole(row.cycles) for row in rows], numeric=True),
        Column("share", [percent(row.share) for row in rows], numeric=True),
        Column("critical", [whole(row.critical or None) for row in rows], numeric=True),
        *others,
        Column("waits for", [_awaited(row) for row in rows], minor=not others),
        title=title,
    )


def _part(shown: int, count: int) -> str:
    return f" ({shown:,} of {count:,})" if shown < count else ""


def _awaited(line: Line) -> str:
    return {"busy": "", "waiting": "several things"}.get(
        mostly(line), mostly(line).removeprefix("waiting for ")
    )


def mostly(line: Line) -> str:
    """What most of its cycles went to."""
    if line.cycles is None:
        return ""
    if sum(line.waiting.values()) <= line.cycles / 2:
        return "busy"
    main = [what for what, cycles in line.waiting.items() if cycles > line.cycles / 2]
    return f"waiting for {main[0]}" if main else "waiting"


def state_of(waiting: str) -> str:
    """Without a buffer's or semaphore's number or an address, which mean something else in each program."""
    return re.sub(
        r"^the word at .*",
        "a word in memory",
        re.sub(r"semaphore [0-9]+", "a semaphore", kind_of_wait(waiting)),
    )


def _critical(path: CriticalPath) -> str:
    if not path.kernels:
        return ""
    parts = listed([f"{name} {whole(cycles)}" for name, cycles in path.kernels.items()])
    launch = f" Dispatch takes {whole(path.launch)} more." if path.launch else ""
    return f"Critical path, the simulated cycles that the kernels' end waited for: {parts}.{launch}"


def _title(profile: Profile) -> str:
    title = "Simulated cycles of one core"
    if profile.jobs:
        title += ", the mean of those with its job"
    elif profile.cores is not None and profile.cores > 1:
        title += f", the mean of {whole(profile.cores)}"
    if profile.programs is not None and profile.programs > 1:
        title += f", summed over {count_text(int(profile.programs), 'program')}"
    return title


def _cycles(processor: Processor) -> float:
    return (processor.busy or 0) + sum(processor.waiting.values())


def _waits(waiting: dict[str, float], total: float) -> str:
    ranked = sorted((pair for pair in waiting.items() if pair[1] > 0), key=lambda pair: -pair[1])
    if len(ranked) > _MOST_WAITS + 1:
        ranked[_MOST_WAITS:] = [("others", sum(cycles for _, cycles in ranked[_MOST_WAITS:]))]
    return ", ".join(f"{what} ({percent(cycles / total)})" for what, cycles in ranked) if total > 0 else ""


def _top_lines(lines: list[Line], most: int) -> list[Line]:
    """Those that lead, and then the costliest of each processor."""
    leading = [line for line in lines if line.critical] or [
        line for line in lines if line.who == lines[0].who
    ]
    chosen = leading[:most]
    seen = Counter[str]()
    for line in sorted(lines, key=lambda line: -(line.share or 0)):
        seen[line.who] += 1
        if seen[line.who] <= most // 5 and line not in chosen:
            chosen.append(line)
    return chosen[: 3 * most]


def _engines(profile: Profile) -> str:
    shares = [f"{name} {percent(share)}" for name, share in profile.engines.items()][:MOST_PROCESSORS]
    return f"Engines busy: {', '.join(shares)}." if shares else ""


def _traffic(profile: Profile) -> str:
    ways = (profile.noc_bytes, "over the NoC"), (profile.dram_bytes, "to or from DRAM")
    moved = [f"{size(count)} {way}" for count, way in ways if count is not None]
    return f"Moved: {listed(moved)}." if moved else ""


def _slowest(profile: Profile) -> str:
    if profile.slowest_cycles is None or profile.cores == 1:
        return ""
    said = (
        f"Slowest core: {profile.slowest_core or 'one'} with {whole(profile.slowest_cycles)} simulated cycles"
    )
    mean = profile.mean_cycles
    if not mean or (profile.jobs and mean == profile.slowest_cycles):
        return f"{said}."
    among = " among those with its jobs" if profile.jobs else ""
    return f"{said}, {profile.slowest_cycles / mean:.2f} times the mean of {whole(mean)}{among}."
