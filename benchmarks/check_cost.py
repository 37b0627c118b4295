"""What the checks and the profile add to the wall time of the README's sweep, with warm kernels.

scripts/python benchmarks/check_cost.py [ROUNDS]
"""

import statistics
import subprocess
import sys
import tempfile
import time

from ttprobe import Results

COMMANDS = {
    "without the checks": ["run", "--without", "guards,sanitizer"],
    "probe run": ["run"],
    "probe profile": ["profile"],
}


def measure(command, *flags):
    """The seconds that it took, and each variant's cycles."""
    with tempfile.TemporaryDirectory() as folder:
        words = [command, "matmul.cmm_sweep", "--device", "wolfpine", "--out", f"{folder}/out.jsonl", *flags]
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "ttprobe", *words], capture_output=True, check=True, timeout=900
        )
        seconds = time.perf_counter() - started
        return seconds, tuple(record["time"]["value"] for record in Results.read(f"{folder}/out.jsonl").cases)


if __name__ == "__main__":
    measure("run")  # it compiles
    rounds = [[measure(*words) for words in COMMANDS.values()] for _ in range(int((sys.argv[1:] or [3])[0]))]
    for name, runs in zip(COMMANDS, zip(*rounds, strict=True), strict=True):
        seconds = [each for each, _ in runs]
        print(f"{name}: {statistics.median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f})")
    counts = {cycles for runs in rounds for _, cycles in runs}
    print("The cycles are", "the same in all." if len(counts) == 1 else f"NOT the same: {counts}")
    sys.exit(len(counts) != 1)
