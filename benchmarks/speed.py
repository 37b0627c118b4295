"""Prints each ratio of docs/speed.md, measured side by side on wolfpine. It takes about 20 minutes.

scripts/python benchmarks/speed.py [matmul] [scaling] [bevpool] [warm] [cold] [tune]
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tune_quality

import ttprobe
from ttprobe._system.progress import StderrProgress
from ttprobe.plugin import Setup
from ttprobe_bevpool.calibration import load_calibration
from ttprobe_bevpool.geometry import ranks_from
from ttprobe_bevpool.tables import build_tables
from ttprobe_ttsim.device import Ttsim
from ttprobe_wolfpine.device import Wolfpine

HERE = Path(__file__).parent
TIMEOUT = 1800
BEST_RINGS = {"fc2": "4x4", "proj": "2x4", "qkv": "1x4", "fc1": "1x4"}
README_RINGS = ["2x4", "4x2", "4x4", "8x3"]
LONG_SWEEP = [f"{kb}x{slots}" for kb in (2, 4, 8, 16) for slots in (2, 3, 4)]


def run(probe, *words, **options):
    results = ttprobe.run(probe, *words, device="wolfpine", quiet=True, **options)
    assert {record["status"] for record in results.cases} == {"pass"}, results
    return results


def matmul():
    for option in ("packed=no", "packed", "gelu"):
        records = run(
            "matmul.cmm_sweep", option, cases=[f"{shape} cfgs={ring}" for shape, ring in BEST_RINGS.items()]
        ).cases
        pairs = {
            cmm["params"]["shape"]: (cmm["time"]["value"], lib["time"]["value"])
            for cmm, lib in zip(records[::2], records[1::2], strict=True)
        }
        ratio = statistics.geometric_mean(cmm / lib for cmm, lib in pairs.values())
        print(
            f"cmm / lib, {option}: {ratio:.3f}",
            *(f"{shape} {cmm:,} / {lib:,}" for shape, (cmm, lib) in pairs.items()),
            sep="; ",
        )


def scaling():
    os.environ["TTPROBE_WOLFPINE_LIMIT"] = "2"
    for row in run(HERE / "cmm_scaling.py").reports[0]["tables"][0]["rows"]:
        print(
            "K block / floor, nt={nt} packed={packed}: {ratio:.3f}; {cycles a block:.0f} / {floor}".format(
                **row
            )
        )


def bevpool():
    kernel, lib = (record["time"]["value"] for record in run("bevpool.kernel").cases)
    print(f"bevpool kernel / lib: {kernel / lib:.3f}; {kernel:,} / {lib:,}")
    ranks = ranks_from(load_calibration(None))
    for cores in (64, 110, 120, 130):
        started = time.perf_counter()
        balance = build_tables(ranks, cores).statistics["busiest/mean"]
        print(f"bevpool busiest / mean, {cores} cores: {balance:.3f}; {time.perf_counter() - started:.2f} s")


def bare(device, rings, **environment):
    """The script's wall time, and for how long it held the device."""
    device.prepare(sys.executable, StderrProgress(quiet=True))
    with tempfile.TemporaryDirectory() as scratch:
        changes = device.environment(device.settle(Setup()), Path(scratch))
        merged = {name: value for name, value in {**os.environ, **changes, **environment}.items() if value}
        command = [sys.executable, HERE / "bare_sweep.py", *rings]
        with (Path(scratch) / "log").open("w+") as log:
            started = time.perf_counter()
            subprocess.run(command, env=merged, stdout=log, stderr=log, check=True, timeout=TIMEOUT)
            wall = time.perf_counter() - started
            log.seek(0)
            return wall, float(re.search(r"^held (\S+)", log.read(), re.MULTILINE)[1])


def probed(device, rings, *flags, **environment):
    """The same two figures for `probe run`, from when its progress lines appear."""
    command = ["timeout", "--foreground", str(TIMEOUT), sys.executable, "-m", "ttprobe", "run"]
    words = ["matmul.cmm_sweep", f"cfgs={','.join(rings)}", "--device", device.name, *flags]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    started, opened, held = time.perf_counter(), None, 0
    with subprocess.Popen([*command, *words], env={**os.environ, **environment}, **streams) as process:
        for line in process.stderr:
            if line.startswith("  opening"):
                opened = opened or time.perf_counter()
            elif opened and line.startswith(("Compiling", "Results:")):  # each follows a closing
                opened, held = None, held + time.perf_counter() - opened
    assert process.returncode == 0
    return time.perf_counter() - started, held


def warm():
    device = Wolfpine()
    probed(device, LONG_SWEEP)
    walls = [(bare(device, LONG_SWEEP)[0], probed(device, LONG_SWEEP)[0]) for _ in range(3)]
    script, ours = map(statistics.median, zip(*walls, strict=True))
    print(f"warm sweep / bare script: {ours / script:.3f}; {ours:.1f} s / {script:.1f} s")
    readme = statistics.median(probed(device, README_RINGS)[0] for _ in range(3))
    print(f"the README's sweep, warm: {readme:.1f} s")


def cold():
    for device in [Wolfpine(), *[Ttsim()] * ("TTPROBE_TTSIM" in os.environ)]:
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            script_wall, script = bare(device, README_RINGS, TT_METAL_CACHE=first)
            wall, ours = probed(device, README_RINGS, "--compile-ahead", "1", TT_METAL_CACHE=second)
            warm_hold = probed(device, README_RINGS, TT_METAL_CACHE=second)[1]
        print(
            f"cold hold on {device.name} / bare script's: {ours / script:.3f}",
            f"{ours:.1f} s / {script:.1f} s",
            f"warm hold {warm_hold:.1f} s",
            f"wall time {wall:.1f} s / {script_wall:.1f} s",
            sep="; ",
        )


PARTS = {
    "matmul": matmul,
    "scaling": scaling,
    "bevpool": bevpool,
    "warm": warm,
    "cold": cold,
    "tune": tune_quality.main,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"There is no part {unknown.pop()!r}. Choose from: {', '.join(PARTS)}.")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
        sys.stdout.flush()
