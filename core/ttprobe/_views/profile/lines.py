"""A call processor by processor, and line by line."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ttprobe._contract.text import count_text
from ttprobe._results.profiles import Line, Processor, Profile, kind_of_wait
from ttprobe._views.columns import Column
from ttprobe._views.profile.blocks import Block, Room, listed, percent, sentences, size, table, whole
from ttprobe._views.profile.critical import CriticalPath

MOST_PROCESSORS = 16
_MOST_WAITS = 2


def line_blocks(profile: Profile, path: CriticalPath, room: Room) -> Iterator[Block]:
    yield from sentences([profile.summary, profile.advice and f"Advice: {profile.advice}"], leading=True)
    processors = profile.processors[:MOST_PROCESSORS]
    yield from table(
        Column("processor", [each.name for each in processors], key=True),
        Column("busy", [whole(each.busy) for each in processors], numeric=True),
        Column("waiting", [whole(sum(each.waiting.values())) for each in processors], numeric=True),
        Column("waits for", [_waits(each.waiting, _cycles(each)) for each in processors]),
        title=_title(profile),
    )
    lines = _top_lines(profile.lines, room.lines, path.longest(profile.lines, room.lines))
    yield from table(
        Column("line", [line.source for line in lines], key=True),
        Column("processor", [line.processor for line in lines], key=True),
        Column("cycles", [whole(line.cycles) for line in lines], numeric=True),
        Column("share", [percent(line.share) for line in lines], numeric=True),
        Column("critical", [whole(path.at(line) or None) for line in lines], numeric=True),
        Column("in", [line.call for line in lines]),
        Column("waits for", [_awaited(line) for line in lines]),
        title="The costliest lines, with their share of their processor's cycles",
    )
    yield from sentences([_critical(path), _engines(profile), _traffic(profile), _slowest(profile)])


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
    launch = f" Starting and ending programs takes {whole(path.launch)} more." if path.launch else ""
    return f"Critical path, the simulated cycles that the kernels' end waited for: {parts}.{launch}"


def _title(profile: Profile) -> str:
    title = "Simulated cycles of one core"
    if profile.cores is not None and profile.cores > 1:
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


def _top_lines(lines: list[Line], most: int, critical: list[Line]) -> list[Line]:
    """The first is the limiting processor's. A `critical` line may be short in the mean of many cores."""
    order = {name: at for at, name in enumerate(dict.fromkeys(line.processor for line in lines))}
    seen, chosen = Counter[str](), []
    for line in sorted(lines, key=lambda line: (order[line.processor], -(line.cycles or 0))):
        seen[line.processor] += 1
        if line in critical or seen[line.processor] <= (most // 5 if order[line.processor] else most):
            chosen.append(line)
    return [line for at, line in enumerate(chosen) if at < 2 * most or line in critical][: 3 * most]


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
    if not (mean := profile.mean_cycles):
        return f"{said}."
    return f"{said}, {profile.slowest_cycles / mean:.2f} times the mean of {whole(mean)}."
