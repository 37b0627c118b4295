"""`probe doctor --card`: a first run on a card, and one file about it for a bug report."""

from __future__ import annotations

import json
import platform
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ttprobe import Results, UsageError
from ttprobe.commands import Run
from ttprobe.plugin import Device
from ttprobe.records import part
from ttprobe.views import printable
from ttprobe_setup import templates
from ttprobe_setup.anonymous import anonymous

_WAIT_SECONDS = 30.0
_LOG_BYTES = 200_000
_PLAUSIBLE_SHARE = (0.1, 1.05)
_CHECKS = {"op": "ttnn.add", "kernel": "a custom reader, compute and writer kernel"}


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool | None
    """None for what this device cannot show."""
    text: str


@dataclass
class Checkup:
    findings: list[Finding]
    results: Results
    log: str = ""


def run_checkup(device: str, python: str) -> Checkup:
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        files = templates.checkup_files(Path(folder))
        for path, text in files.items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
        run = Run(
            {
                "probe": str(next(iter(files))),
                "words": ["dispatch=worker"],
                "device": device,
                "python": python,
                "wait": _WAIT_SECONDS,
                "compile_ahead": 0,
            }
        )
        run.sweep_silently(lambda: _check_device(run))
        if run.path.exists():
            results = Results.read(run.path)
    findings = list(judge(run.device.label, results.cases, getattr(run.device, "traces", False)))
    return Checkup(
        [*findings, *(Finding("stopped", False, why) for why in run.stopped)], results, run.log(_LOG_BYTES)
    )


def _check_device(run: Run) -> None:
    if len(run.devices) > 1:
        raise UsageError("--card checks one card at a time. Name one, as in --device card:1.")
    if not run.device.computes:
        raise UsageError(f"{run.device.label} computes nothing. Name a card, or ttsim-trace to rehearse.")


def judge(label: str, cases: list[Any], traces: bool) -> Iterator[Finding]:
    if not cases:
        return
    device = next((case["device"] for case in cases if "arch" in case["device"]), None)
    if device is None:
        yield Finding("open", False, _what_went_wrong(cases[0]))
        return
    known = ["{} with {}x{} cores".format(device["arch"], *device["grid"])]
    known += [f"{name} {device[name]}" for name in ("board", "firmware", "driver") if name in device]
    name = f"{label} (simulated)" if device["simulated"] else label
    yield Finding("open", True, f"{name}: {', '.join(known)}")
    by_check = {case["params"].get("check"): case for case in cases}
    for name, what in _CHECKS.items():
        if case := by_check.get(name):
            passed = case["status"] == "pass"
            yield Finding(name, passed, f"{what} is right" if passed else _what_went_wrong(case))
    yield _trace([case for case in cases if case["status"] == "pass"], traces)
    if matmul := by_check.get("matmul"):
        yield _time(matmul)


def _what_went_wrong(case: Any) -> str:
    return printable(f"{case['status']}: {case['message'] or 'it gave no reason'}")


def _trace(passed: list[Any], traces: bool) -> Finding:
    if not traces or not passed:
        return Finding(
            "trace", None, "not shown: " + ("no call passed" if traces else "this device has none")
        )
    for case in passed:
        if "cannot be traced" in (case["message"] or ""):
            return Finding("trace", False, printable(f"the {case['params']['check']} {case['message']}"))
    names = ", ".join(case["params"]["check"] for case in passed)
    return Finding("trace", True, f"captured, replayed and right on replay: {names}")


def _time(case: Any) -> Finding:
    time, roofline = part(case, "time"), part(case, "roofline")
    if case["status"] != "pass":
        return Finding("time", False, f"the matmul: {_what_went_wrong(case)}")
    if case["device"]["simulated"] or time.get("unit") != "us" or not roofline:
        return Finding(
            "time", None, "not shown: the matmul is right, but this device gives no time on silicon"
        )
    floor, share = max(roofline["compute_floor"], roofline["dram_floor"]), roofline["share"]
    text = (
        f"a matmul takes {time['value']:.1f} us, and its floor is {floor:.1f} us: {share:.0%} of the roofline"
    )
    if clock := time.get("clock_mhz"):
        text += f", at {' to '.join(map(str, dict.fromkeys(clock)))} MHz"
    doubts = {
        "That is faster than the chip can be, so the time or the roofline is wrong": share
        > _PLAUSIBLE_SHARE[1],
        "That is far slower than expected": share < _PLAUSIBLE_SHARE[0],
        "The clock was under its full rate": time.get("throttled"),
        "The samples scatter widely": time.get("noisy"),
    }
    found = [doubt for doubt, holds in doubts.items() if holds]
    return Finding("time", not found, ". ".join([text, *found]))


def report_text(machine: list[Finding], checkup: Checkup, kinds: Iterable[type[Device]]) -> str:
    report = {
        "checks": [asdict(finding) for finding in checkup.findings],
        "machine": [asdict(finding) for finding in machine],
        "system": platform.platform(),
        **{name: value for kind in kinds for name, value in kind.diagnostics().items()},
        "runs": [
            {name: value for name, value in run.items() if name != "host"} for run in checkup.results.runs
        ],
        "cases": checkup.results.cases,
        "log": checkup.log.splitlines(),
    }
    return json.dumps(anonymous(report), indent=1) + "\n"
