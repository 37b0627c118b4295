"""Prints the figures of docs/speed.md, from the simulator.

    scripts/python benchmarks/speed.py [--resume] [PART ...]

With --resume, finished parts are printed from their files, and the one that was cut off keeps its cases.
"""

import argparse
import contextlib
import io
import shutil
from pathlib import Path

import speed_harness
import speed_kernels

from ttprobe.plugin import cache_dir

PARTS = {
    "simulator": speed_kernels.simulator,
    "matmul": speed_kernels.matmul,
    "unpacked": speed_kernels.unpacked,
    "gelu": speed_kernels.gelu,
    "why": speed_kernels.why,
    "bevpool": speed_kernels.bevpool,
    "small": speed_kernels.small,
    "warm": lambda _: speed_harness.warm(),
    "checks": lambda _: speed_harness.checks(),
    "cold": lambda _: speed_harness.cold(),
}


def figures(part, folder):
    folder.mkdir(parents=True, exist_ok=True)
    if not (done := folder / "figures.txt").exists():
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            part(folder)
        done.with_suffix(".new").write_text(printed.getvalue())
        done.with_suffix(".new").replace(done)
    return done.read_text()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--folder", type=Path, default=cache_dir() / "speed", help="for each part's results")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"There is no part {unknown.pop()!r}. Choose from: {', '.join(PARTS)}.")
    names = arguments.parts or list(PARTS)
    for name in [] if arguments.resume else names:  # all at once, or a resumed run would mix old with new
        shutil.rmtree(arguments.folder / f"speed-{name}", ignore_errors=True)
    for name in names:
        print(figures(PARTS[name], arguments.folder / f"speed-{name}"), end="", flush=True)


if __name__ == "__main__":
    main()
