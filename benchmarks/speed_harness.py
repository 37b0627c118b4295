"""The parts of speed.py that set `probe run` against a bare script, and its checks against none."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ttprobe import Results
from ttprobe._system.progress import StderrProgress
from ttprobe.plugin import Setup
from ttprobe_sim.device import Sim
from ttprobe_ttsim.device import Ttsim

HERE = Path(__file__).parent
TIMEOUT = 1800
ROUNDS = 7
SMALL_RINGS = ["2x4", "4x2", "4x4", "8x3"]
LONG_SWEEP = [f"{kb}x{slots}" for kb in (2, 4, 8, 16) for slots in (2, 3, 4)]
UNCHECKED = ["--without", "guards,sanitizer"]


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
    named = ":".join(filter(None, [device.name, device.argument]))
    words = ["matmul.cmm_sweep", "size=small", f"cfgs={','.join(rings)}", "--device", named, *flags]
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
    device = Sim("2x2")
    probed(device, LONG_SWEEP)
    bare(device, LONG_SWEEP[:1])
    ways = [(bare,), (probed, *UNCHECKED), (probed,)]
    rounds = [[run(device, LONG_SWEEP, *flags)[0] for run, *flags in ways] for _ in range(ROUNDS)]
    script, unchecked, checked = map(statistics.median, zip(*rounds, strict=True))
    for name, ours in (("off", unchecked), ("on", checked)):
        print(f"warm sweep / bare script, checks {name}: {ours / script:.3f}; {ours:.1f} s / {script:.1f} s")


def readme_sweep(command, *flags):
    """The seconds that it took, and each variant's cycles."""
    with tempfile.TemporaryDirectory() as folder:
        words = [command, "matmul.cmm_sweep", "--device", "sim", "--out", f"{folder}/out.jsonl", *flags]
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "ttprobe", *words], capture_output=True, check=True, timeout=TIMEOUT
        )
        seconds = time.perf_counter() - started
        return seconds, tuple(record["time"]["value"] for record in Results.read(f"{folder}/out.jsonl").cases)


def checks():
    ways = {"without the checks": ["run", *UNCHECKED], "probe run": ["run"], "probe profile": ["profile"]}
    readme_sweep("run")  # it compiles
    rounds = [[readme_sweep(*words) for words in ways.values()] for _ in range(ROUNDS)]
    for name, runs in zip(ways, zip(*rounds, strict=True), strict=True):
        seconds = [each for each, _ in runs]
        spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
        print(f"the README's sweep, {name}: {statistics.median(seconds):.1f} s ({spread})")
    counts = {cycles for runs in rounds for _, cycles in runs}
    assert len(counts) == 1, f"The cycles are not the same in all: {counts}"


def cold():
    for device in [Sim("2x2"), Ttsim()] if "TTPROBE_TTSIM" in os.environ else [Sim("2x2")]:
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            script_wall, script = bare(device, SMALL_RINGS, TT_METAL_CACHE=first)
            wall, ours = probed(device, SMALL_RINGS, "--compile-ahead", "1", TT_METAL_CACHE=second)
            warm_hold = probed(device, SMALL_RINGS, TT_METAL_CACHE=second)[1]
        print(
            f"cold hold on {device.name} / bare script's: {ours / script:.3f}",
            f"{ours:.1f} s / {script:.1f} s",
            f"warm hold {warm_hold:.1f} s",
            f"wall time {wall:.1f} s / {script_wall:.1f} s",
            sep="; ",
        )
