"""Names what limits a call, from the chain of work that each launch's end had to wait for."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

from ttprobe_wolfpine.profile.totals import PROCESSORS, LineTotal, Totals

_KERNELS = {"reader": ("reader",), "compute": ("unpack", "math", "pack"), "writer": ("writer",)}
_TITLES = {"unpack": "the unpacker's", "math": "math's", "pack": "the packer's"}
_MOST_LINES = 60
"""Of each processor."""
_FEW_IN_FLIGHT = 4
_FULL_LINK, _FULL_DRAM = 0.75 * 64, 0.75 * 8 * 43.5
"""Bytes a cycle: three quarters of what one core's link carries, and of what eight banks give."""
_UNEVEN, _BUSIER = 1.25, 1.1
_WORDS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def conclude(totals: Totals) -> dict[str, Any]:
    """The record's `profile`."""
    critical = {name: sum(line.critical for line in totals.of(name)) for name in PROCESSORS}
    parts = {kernel: sum(critical[name] for name in names) for kernel, names in _KERNELS.items()}
    kernel = max(parts, key=parts.__getitem__)
    limiting = max(_KERNELS[kernel], key=critical.__getitem__)
    engines = {name: cycles / (totals.cycles or 1) for name, cycles in totals.engines.items()}
    core, slowest = max(totals.core_cycles.items(), key=lambda pair: pair[1], default=("", 0))
    mean = totals.fair_cycles[core]
    if totals.launching >= parts[kernel]:
        kernel, (summary, advice) = "launch", _launching(totals, parts)
    else:
        line = max(totals.of(limiting), key=lambda each: (bool(each.source), each.critical))
        summary = _evidence(totals, kernel, line, parts[kernel], engines)
        advice = _advice(totals, line) or _imbalance(totals, core)
    order = sorted(PROCESSORS, key=lambda name: (name != limiting, -critical[name]))
    return {
        "bound": kernel,
        "summary": summary,
        "advice": advice,
        "cycles": totals.cycles,
        "cores": len(totals.core_cycles),
        "programs": totals.programs,
        "critical_path": {**parts, "launch": totals.launching},
        "processors": [{"name": name, **_spent(totals.of(name))} for name in PROCESSORS if totals.of(name)],
        "lines": [record for name in order for record in _lines(totals.of(name))],
        "engines": engines,
        "noc_bytes": totals.bytes["noc"],
        "dram_bytes": totals.bytes["dram"],
        "slowest_core": {"core": [*map(int, re.findall(r"\d+", core))], "cycles": slowest, "mean": mean},
    }


def _spent(lines: list[LineTotal]) -> dict[str, Any]:
    cycles: dict[str | None, float] = defaultdict(float)
    for line in lines:
        for reason, count in line.cycles.items():
            cycles[reason] += count
    return {"busy": cycles.pop(None, 0), "waiting": dict(sorted(cycles.items(), key=lambda pair: -pair[1]))}


def _lines(lines: list[LineTotal]) -> list[dict[str, Any]]:
    whole = sum(line.total for line in lines)
    return [
        {
            "source": line.source,
            "processor": line.processor,
            "cycles": line.total,
            "share": line.total / whole,
            "critical": line.critical,
            "call": line.call,
            "waiting": _spent([line])["waiting"],
        }
        for line in sorted((line for line in lines if line.source), key=lambda line: -line.total)[
            :_MOST_LINES
        ]
    ]


def _launching(totals: Totals, parts: dict[str, int]) -> tuple[str, str | None]:
    programs = "its one program" if totals.programs == 1 else f"its {totals.programs:,} programs"
    kernel = max(parts, key=parts.__getitem__)
    longest = "the compute kernel" if kernel == "compute" else f"the {kernel}"
    summary = (
        f"Launching limits this: the firmware takes {totals.launching:,} cycles to start and end {programs}. "
        f"Within the kernels, the most are {longest}'s {parts[kernel]:,}."
    )
    return summary, "Do more in each program: fuse ops, or batch them." if totals.programs > 1 else None


def _evidence(totals: Totals, kernel: str, line: LineTotal, critical: int, engines: dict[str, float]) -> str:
    share = line.total / sum(each.total for each in totals.of(line.processor))
    what = f"{line.call or ''} at {line.source or 'its start'}".lstrip()
    said = f"{share:.0%} of {_TITLES.get(line.processor, 'its')} time is {what}"
    if transfers := _transfers(line):
        count = _WORDS[line.in_flight] if line.in_flight < len(_WORDS) else line.in_flight
        travelling = f"one {transfers[:-1]}" if line.in_flight == 1 else f"at most {count} {transfers}"
        said += f", with {travelling} in flight"
    elif reason := _reason(line):
        said += f", waiting for {reason}"
    said += f"; the matrix engine is {engines['matrix']:.0%} busy"
    if kernel == "compute" or engines["vector"] > engines["matrix"]:
        said += f" and the vector engine {engines['vector']:.0%}"
    title = "Compute" if kernel == "compute" else f"The {kernel}"
    return f"{title} limits this, with {critical / (totals.cycles or 1):.0%} of the critical path: {said}."


def _reason(line: LineTotal) -> str | None:
    return max(line.cycles, key=line.cycles.__getitem__)


def _transfers(line: LineTotal) -> str | None:
    return {"NoC reads": "reads", "NoC writes": "writes"}.get(_reason(line) or "") if line.in_flight else None


def _advice(totals: Totals, line: LineTotal) -> str | None:
    """Only where waits for an answer can be merged. A stock kernel is not the user's to change."""
    transfers, path = _transfers(line), totals.paths.get((line.source or "").rpartition(":")[0], "")
    if not transfers or line.in_flight > _FEW_IN_FLIGHT or "/ttnn/cpp/ttnn/" in path:
        return None
    # A flush waits for the bytes to leave, however they are grouped. A polling loop may wait for much else.
    is_barrier = "barrier" in (line.call or "")
    is_full = (
        totals.bytes["noc"] > _FULL_LINK * totals.core_cycles.total()
        or totals.bytes["dram"] > _FULL_DRAM * totals.in_kernels
    )
    if not is_barrier or is_full or totals.most_waits[line.processor, _reason(line)] < 2:
        return None
    return f"Give more {transfers} before each wait at {line.source}, so that they travel together."


def _imbalance(totals: Totals, core: str) -> str | None:
    """A core may also be slow since it is served last, or lies far from DRAM."""
    slowest, mean = totals.core_cycles[core], totals.fair_cycles[core]
    if slowest <= _UNEVEN * mean or totals.core_busy[core] <= _BUSIER * totals.fair_busy[core]:
        return None
    return f"See whether {core} has more of the work: it runs {slowest / mean:.1f} times as long as the mean."
