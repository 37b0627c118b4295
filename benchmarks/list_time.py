"""How long `probe list` takes: as installed, and with 1,000 more probes in 100 packages.

python benchmarks/list_time.py
"""

from __future__ import annotations

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.cli import Cli
from support.probes import source

REPEATS = 9


def holds(cli: Cli, label: str, limit: float) -> bool:
    seconds = []
    for _ in range(REPEATS):
        started = time.monotonic()
        outcome = cli("list")
        seconds.append(time.monotonic() - started)
        if outcome.code:
            sys.exit(outcome.stderr)
    print(f"{label}: median {statistics.median(seconds):.2f} s of {REPEATS} runs (limit {limit:g})")
    return statistics.median(seconds) < limit


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        cli = Cli(Path(folder))
        few = holds(cli, "as installed", 0.3)
        for package in (f"package{number}" for number in range(100)):
            names = [f"{package}.probe{number}" for number in range(10)]
            modules = {f"{package}.__init__": "", **dict.fromkeys(names, source())}
            cli.install(package, modules, probes={name: name for name in names})
        many = holds(cli, "with 1,000 more probes", 1.0)
    return 0 if few and many else 1


if __name__ == "__main__":
    sys.exit(main())
