"""The framework's own time and memory over a sweep of trivial cases, on the tests' `host` device.

The time is the whole command's, start and table included. Each case is called twice, checked and recorded.

    python benchmarks/overhead.py [--cases 10000]
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.cli import Cli
from support.probes import source

MOST_MS = 5.0
MOST_GROWTH_MIB = 2.0
METRICS = """
    if case.n % 100 == 0:
        import psutil
        worker = psutil.Process()
        return {"worker": worker.memory_info().rss, "supervisor": worker.parent().parent().memory_info().rss}
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, default=10_000, help="200 or more")
    count = max(parser.parse_args().cases, 200)
    with tempfile.TemporaryDirectory() as folder:
        cli = Cli(Path(folder))
        cli.write("trivial.py", source(metrics=METRICS))
        started = time.monotonic()
        outcome = cli.run("trivial.py", f"n=1..{count}", timeout=3600)
        each_ms = 1000 * (time.monotonic() - started) / count
        if outcome.statuses != ["pass"] * count:
            sys.exit(f"Not every case passed:\n{outcome.stdout}")
        sizes = [record["metrics"] for record in outcome.cases if record["metrics"]]
    print(f"{count:,} cases: {each_ms:.2f} ms each (limit {MOST_MS:g})")
    holds = each_ms <= MOST_MS
    for name in ("supervisor", "worker"):
        first, last = sizes[0][name] / 2**20, sizes[-1][name] / 2**20
        print(f"{name}: {first:.1f} MiB at case 100, {last:.1f} MiB at the end")
        holds &= last - first <= MOST_GROWTH_MIB
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
