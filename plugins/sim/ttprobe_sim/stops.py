"""Says why the simulator stopped, and whose fault that is; and how far a long launch has come."""

from __future__ import annotations

import contextlib
import json
import os
import re
from pathlib import Path

from ttprobe.plugin import Hazard
from ttprobe_sim import causes, faults
from ttprobe_sim.findings import Fault, Progress, Stopped
from ttprobe_sim.source_lines import SourceLines

_LAST_WORDS = re.compile(r"^\[ttprobe sim\] (\{.*\})$", re.MULTILINE)
_QUIET_CYCLES = 100_000
_ENDLESS_CYCLES = 200_000_000
"""Ten times the longest published kernel. A launch beyond it no longer counts as one that moves."""
_NOT_THE_PROGRAMS = {
    "limit": "sim does not model {what}{where}. That is the simulator's limit. A card runs it, and --device "
    "ttsim may",
    "undefined": "sim does not model {what}{where}, since the ISA documentation leaves its result open. "
    "A card shows what the chip does with it",
    "simulator": "sim had a fault of its own{where}: {what}. That says nothing about the op",
}


def verdict(log: str, lines: SourceLines) -> tuple[str, str] | None:
    """The status and the message of a case whose worker the simulator ended."""
    if not (said := _LAST_WORDS.findall(log)):
        return None
    stopped: Stopped = json.loads(said[-1])
    if stopped["blame"] == "deadlock":
        return "hang", "the simulator found a deadlock"
    culprit = stopped.get("culprit")
    where = f" ({_place(culprit, lines)})" if culprit else ""
    if stopped["blame"] == "undefined" and stopped.get("has_faults"):
        return "fail", f"sim stopped the program{where} at {stopped['text']}, whose result is undefined"
    if wording := _NOT_THE_PROGRAMS.get(stopped["blame"]):
        return "crash", wording.format(what=stopped["text"], where=where)
    return "fail" if culprit else "crash", f"sim stopped the program{where}: {stopped['text']}"


def hazards(scratch: Path, lines: SourceLines) -> list[Hazard]:
    """Of a stop or a deadlock. What was found earlier in that launch may be its cause."""
    try:
        stopped: Stopped = json.loads(os.fsdecode((scratch / "stopped.json").read_bytes()))
    except FileNotFoundError:
        return []
    earlier = _earlier(stopped, lines)
    if stopped["blame"] == "deadlock":
        # In one of ttnn's own ops, what was found earlier is often harmless.
        found = [*earlier, *stopped["waits"]] if stopped.get("floor") else [*stopped["waits"], *earlier]
        return faults.hazards(found, lines)
    if stopped["blame"] in _NOT_THE_PROGRAMS or not (culprit := stopped.get("culprit")):
        return (
            faults.hazards(earlier, lines) if stopped["blame"] == "undefined" and stopped.get("floor") else []
        )
    culprit["kind"] = "misaligned" if stopped["blame"] == "misaligned" else "stopped"
    culprit["text"] = f"was stopped at {{0}}: {stopped['text']}"
    return faults.hazards([*earlier, culprit], lines)


def _earlier(stopped: Stopped, lines: SourceLines) -> list[Fault]:
    if not (checked := stopped.get("checked")):
        return []
    floor = stopped["floor"]

    def is_in_no_tensor(fault: Fault) -> bool:
        return "unless_tensor" not in fault or fault["unless_tensor"][0] < floor

    sure = list(filter(is_in_no_tensor, checked["faults"]))
    return causes.of_a_failure(checked, sure, is_in_no_tensor, lines) if floor else sure


def progress(scratch: Path, lines: SourceLines) -> str | None:
    """The supervisor takes a text that changes for a case that moves."""
    with contextlib.suppress(FileNotFoundError):
        now: Progress = json.loads(os.fsdecode((scratch / "progress.json").read_bytes()))
        if now["last_work"] > _ENDLESS_CYCLES:
            return f"launch {now['launch']} has run for over {_ENDLESS_CYCLES:,} simulated cycles"
        if now["cycle"] - now["last_work"] < _QUIET_CYCLES:
            return f"launch {now['launch']} is at simulated cycle {now['last_work']:,}"
        said = f"no data has moved since simulated cycle {now['last_work']:,} of launch {now['launch']}"
        running = now.get("running")
        return f"{said}, and a kernel keeps running ({_place(running, lines)})" if running else said
    return None


def _place(fault: Fault, lines: SourceLines) -> str:
    line = lines.line(fault["sites"][0])
    who = f"{fault['processor']} on {fault['cores'][0]}"
    return f"{who}, at {line.source}" if line else who
