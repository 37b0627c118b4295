"""Names what limits a call, from the chain of work that each launch's end had to wait for."""

from __future__ import annotations

from typing import Any

from ttprobe import Target
from ttprobe_sim.profile.tables import Row, Tables, coordinates
from ttprobe_sim.profile.totals import KERNELS, PROCESSORS, Totals

_BOUNDS = ("reader", "compute", "writer")
_TITLES = {"unpack": "the unpacker's", "math": "math's", "pack": "the packer's"}
_FEW_IN_FLIGHT = 4
_RATES = {"blackhole": (64, 47.15), "wormhole": (32, 22.25)}
"""The bytes a cycle that one core's link carries, and that one DRAM bank gives."""
_FULL = 0.75
_UNEVEN, _BUSIER = 1.25, 1.1
_WORDS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def conclude(totals: Totals, target: Target, time: dict[str, Any] | None = None) -> dict[str, Any]:
    """The record's `profile`. Its kernels were seen one program at a time, so the gaps are the `time`'s."""
    totals.launching = time["value"] - time["kernel_cycles"] if time else 0
    tables = Tables(totals)
    critical = {
        name: sum(row.critical for row in tables.processors if row.processor == name) for name in PROCESSORS
    }
    parts = {kernel: sum(critical[name] for name in KERNELS[kernel]) for kernel in _BOUNDS}
    kernel = max(parts, key=parts.__getitem__)
    limiting = max(KERNELS[kernel], key=critical.__getitem__)
    own = (line for line in tables.lines if line.processor == limiting)
    line = max(own, key=lambda each: (bool(each.name), each.rank), default=None)
    engines = {name: busy / (totals.cycles or 1) for name, busy in totals.engines.items()}
    core, slowest = max(totals.core_cycles.items(), key=lambda pair: pair[1], default=("", 0))
    mean = totals.fair_cycles[core]
    if line is None or totals.launching >= parts[kernel]:
        kernel, (summary, advice) = "launch", _launching(totals, parts)
    else:
        summary = _evidence(tables, kernel, line, parts[kernel] / (totals.cycles or 1), engines)
        advice = _advice(totals, target, line) or _imbalance(totals, core)
    return {
        "bound": kernel,
        "summary": summary,
        "advice": advice,
        "cycles": time["value"] if time else totals.cycles,
        "cores": len(totals.core_cycles),
        "programs": totals.programs,
        "critical_path": {**parts, "launch": totals.launching},
        **tables.fields(first=line),
        "engines": engines,
        "noc_bytes": totals.bytes["noc"],
        "dram_bytes": totals.bytes["dram"],
        "slowest_core": {"core": coordinates(core), "cycles": slowest, "mean": mean},
    }


def _launching(totals: Totals, parts: dict[str, int]) -> tuple[str, str | None]:
    programs = "its one program" if totals.programs == 1 else f"its {totals.programs:,} programs"
    kernel = max(parts, key=parts.__getitem__)
    longest = "the compute kernel" if kernel == "compute" else f"the {kernel}"
    summary = (
        f"Launching limits this: the dispatcher and the firmware add {totals.launching:,} cycles to "
        f"{programs}. Within the kernels, the most are {longest}'s {parts[kernel]:,}."
    )
    return summary, "Do more in each program: fuse ops, or batch them." if totals.programs > 1 else None


def _evidence(tables: Tables, kernel: str, line: Row, critical: float, engines: dict[str, float]) -> str:
    what = f"{line.call or ''} at {line.name or 'its start'}".lstrip()
    said = f"{tables.share(line):.0%} of {_TITLES.get(line.processor, 'its')} time is {what}"
    if line.job:
        cores = min(line.job) if len(line.job) == 1 else f"{len(line.job)} cores"
        said = f"in job {tables.job_names[line.job]}, on {cores}, {said}"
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
    return f"{title} limits this, with {critical:.0%} of the critical path: {said}."


def _reason(line: Row) -> str | None:
    return max(line.cycles, key=line.cycles.__getitem__)


def _transfers(line: Row) -> str | None:
    return {"NoC reads": "reads", "NoC writes": "writes"}.get(_reason(line) or "") if line.in_flight else None


def _advice(totals: Totals, target: Target, line: Row) -> str | None:
    """Only where waits for an answer can be merged. A stock kernel is not the user's to change."""
    transfers, path = _transfers(line), totals.paths.get((line.name or "").rpartition(":")[0], "")
    if not transfers or line.in_flight > _FEW_IN_FLIGHT or "/ttnn/cpp/ttnn/" in path:
        return None
    # A flush waits for the bytes to leave, however they are grouped. A polling loop may wait for much else.
    is_barrier = "barrier" in (line.call or "")
    link, bank = _RATES[target.arch]
    is_full = (
        totals.bytes["noc"] > _FULL * link * totals.core_cycles.total()
        or totals.bytes["dram"] > _FULL * bank * target.dram_banks * totals.in_kernels
    )
    if not is_barrier or is_full or totals.most_waits[line.processor, _reason(line)] < 2:
        return None
    return f"Give more {transfers} before each wait at {line.name}, so that they travel together."


def _imbalance(totals: Totals, core: str) -> str | None:
    """A core may also be slow since it is served last, or lies far from DRAM."""
    slowest, mean = totals.core_cycles[core], totals.fair_cycles[core]
    if slowest <= _UNEVEN * mean or totals.core_busy[core] <= _BUSIER * totals.fair_busy[core]:
        return None
    return f"See whether {core} has more of the work: it runs {slowest / mean:.1f} times as long as the mean."
