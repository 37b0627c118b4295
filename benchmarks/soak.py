"""Kills runs at random moments and resumes them, then checks that every case is recorded exactly once.

Each round is one sweep on the tests' `host` device, with a crash and an error among its cases. It gets one to
three signals (mostly SIGKILL), and is then resumed to its end.

    python benchmarks/soak.py [--runs 100] [--seed 0]
"""

from __future__ import annotations

import argparse
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.cli import Cli
from support.probes import source, survivors

CASES = 60
BUILD_OP = """
    def second():
        if case.n == 20:
            os._exit(1)
        return 2 * tensors if case.n != 40 else 1 / 0
    return {"first": lambda: 2 * tensors, "second": second}
"""
EXPECTED = Counter(
    (n, variant, {20: "crash", 40: "error"}.get(n, "pass") if variant == "second" else "pass")
    for n in range(1, CASES + 1)
    for variant in ("first", "second")
)
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)


def command(out: Path, jobs: int) -> list[str]:
    return ["run", "soak.py", f"n=1..{CASES}", "--device=host", f"--out={out}", "--resume", f"--jobs={jobs}"]


def finished_cases(path: Path) -> Counter[int]:
    """How many complete attempts at each case the file holds, counted without ttprobe's reader."""
    attempts: Counter[tuple[str, int]] = Counter()
    for line in path.read_text().splitlines() if path.exists() else ():
        try:
            record = json.loads(line)
        except ValueError:
            continue
        if record["type"] == "case":
            attempts[record["run_id"], record["params"]["n"]] += 1
    return Counter(n for (_, n), lines in attempts.items() if lines == 2)


def was_killed(cli: Cli, words: list[str], after: float, number: int) -> bool:
    process = cli.start(*words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        process.wait(after)
    except subprocess.TimeoutExpired:
        process.send_signal(number)
        process.wait(60)
        return True
    return False


def soak(cli: Cli, runs: int, rng: random.Random) -> tuple[Counter[str], list[str]]:
    """When the kills fell, and what went wrong."""
    started = time.monotonic()
    cli(*command(cli.folder / "whole.jsonl", 1))
    whole_run = time.monotonic() - started
    moments: Counter[str] = Counter()
    problems = []
    for index in range(runs):
        out = cli.folder / f"{index}.jsonl"
        words = command(out, rng.choice((1, 1, 2)))
        while not was_killed(cli, words, rng.uniform(0, whole_run), rng.choice(SIGNALS)):
            out.unlink()  # it ended first, which proves nothing
        done = len(finished_cases(out))
        moments[
            "before the first case" if done == 0 else "after the last" if done == CASES else "between"
        ] += 1
        for _ in range(rng.randint(0, 2)):
            was_killed(cli, words, rng.uniform(0, whole_run), rng.choice(SIGNALS))
        if left := survivors(cli):
            problems.append(f"run {index} left the processes {left}")
        outcome = cli(*words)
        found = Counter(
            (record["params"]["n"], record["variant"], record["status"]) for record in outcome.cases
        )
        if found != EXPECTED:
            problems.append(f"run {index} lacks {list(EXPECTED - found)} and has {list(found - EXPECTED)}")
        if twice := [n for n, attempts in finished_cases(out).items() if attempts > 1]:
            problems.append(f"run {index} repeated the finished cases {twice}")
    return moments, problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cli = Cli(Path(folder))
        cli.write("soak.py", source(build_op=BUILD_OP, report="return f'{len(results)} records'"))
        try:
            moments, problems = soak(cli, arguments.runs, random.Random(arguments.seed))
        finally:
            cli.close()
    print("First kills:", ", ".join(f"{count} {moment}" for moment, count in moments.most_common()))
    print("\n".join(problems) or f"{arguments.runs} runs: each case recorded exactly once, no process left")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
