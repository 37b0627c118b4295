"""How close are the simulator's cycles to times that others measured on cards?

    python benchmarks/silicon/accuracy.py results/silicon --jobs 2 [--chip wormhole]

README.md describes the points. Those set aside are for scoring the costs, never for correcting them.
"""

from __future__ import annotations

import argparse
import csv
import hashlib
import math
import os
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ttprobe
from ttprobe.plugin import CHIPS

HERE = Path(__file__).parent
CLOSE = 0.15
NEAR_BEST = 0.03
MODEL_KERNELS = ("Llama's and Gemma's matmuls", "Llama's other ops", "CLIP's ops", "large matmuls", "convs")
"""These sources are set aside whole."""
FITTED = ("DRAM streams", "decode matmuls", "large element-wise ops", "dispatch")
"""Of these, none is."""


@dataclass(frozen=True)
class Point:
    source: str
    probe: str
    case: str
    cycles: float
    unit: str
    """As the chip's file has it, which tells what was timed."""
    sweep: str
    set_aside: bool
    device: str = "sim"
    """ttnn's own ops spread over the grid that they find, so those are given one."""

    @property
    def name(self) -> str:
        return f"{self.probe} {self.case}"


@dataclass(frozen=True)
class Estimate:
    point: Point
    cycles: float | None = None
    remark: str = ""

    def error(self) -> float:
        """Relative to silicon. A point without an estimate is infinitely wrong."""
        return math.inf if self.cycles is None else self.cycles / self.point.cycles - 1


def read_points(chip: str) -> list[Point]:
    with (HERE / f"{chip}.csv").open(newline="", encoding="utf-8-sig") as file:
        return [
            Point(
                row["source"],
                row["probe"],
                row["case"],
                float(row["figure"]) * (1 if row["unit"] == "cycles" else CHIPS[chip].megahertz / 1000),
                row["unit"],
                row["sweep"],
                {"yes": True, "no": False}[row["set_aside"]],
                row["device"],
            )
            for row in csv.DictReader(file)
        ]


def grouped(items: Iterable[Any], key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def to_set_aside(points: Sequence[Point]) -> set[Point]:
    """Of the other sources, every third point from the second on, in the order of the cases' SHA-256."""
    divided = [point for point in points if point.source not in (*MODEL_KERNELS, *FITTED)]
    return {point for point in points if point.source in MODEL_KERNELS} | {
        point
        for group in grouped(divided, lambda point: (point.source, point.probe)).values()
        for point in sorted(group, key=lambda point: hashlib.sha256(point.case.encode()).digest())[1::3]
    }


def result_file(folder: Path, point: Point) -> Path:
    return folder / f"{Path(point.probe).stem}{point.device.removeprefix('sim').replace(':', '-')}.jsonl"


def case_words(params: dict[str, Any]) -> frozenset[str]:
    """A record's parameters, as the files of points write them."""

    def text(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

    return frozenset(f"{name}={text(value)}" for name, value in params.items()) - {
        "dispatch=worker",
        "side=32",
    }


def estimate(point: Point, record: dict[str, Any] | None) -> Estimate:
    if record is None:
        return Estimate(point, remark="not run")
    if record["status"] not in ("pass", "unchecked"):
        message = " ".join((record["message"] or "").split())
        return Estimate(point, remark=f"{record['status']}: {message}".removesuffix(": "))
    time = record["time"] or {}
    if time.get("unit") != "cycles":
        return Estimate(point, remark="its record holds no simulated cycles")
    cycles = {
        "ns": time.get("kernel_cycles"),
        "traced ns": time["value"] if time.get("traced") else None,
        "last ns": next((each["value"] for each in record.get("measurements", ())), None),
        "cycles": record.get("metrics", {}).get("zone_cycles"),
    }[point.unit]
    return Estimate(point, cycles) if cycles else Estimate(point, remark="its record lacks that time")


def read_estimates(points: Sequence[Point], folder: Path) -> list[Estimate]:
    files = {point: result_file(folder, point) for point in points}
    records = {
        (file, case_words(record["params"])): record
        for file in set(files.values())
        if file.exists()
        for record in ttprobe.Results.read(file).cases
    }
    return [estimate(point, records.get((files[point], frozenset(point.case.split())))) for point in points]


def percent(share: float, sign: str = "") -> str:
    return "a miss" if math.isinf(share) else f"{share:{sign}.1%}"


def point_lines(estimates: Sequence[Estimate]) -> Iterable[str]:
    width = max(len(each.point.name) for each in estimates)
    yield f"{'cycles':{width}}  measured estimated    error"
    for each in estimates:
        cycles = "-" if each.cycles is None else f"{each.cycles:,.0f}"
        figures = f"{each.point.cycles:9,.0f} {cycles:>9} {percent(each.error(), '+'):>8}"
        remarks = "; ".join(filter(None, ["set aside" if each.point.set_aside else "", each.remark]))
        yield f"{each.point.name:{width}} {figures}  {remarks}".rstrip()


def summary(title: str, estimates: Sequence[Estimate]) -> str:
    errors = {each.point.name: abs(each.error()) for each in estimates}
    close = sum(error <= CLOSE for error in errors.values())
    found = {name: error for name, error in errors.items() if math.isfinite(error)}
    parts = [
        f"median error {percent(statistics.median(errors.values()))}",
        f"{close} of {len(errors)} ({close / len(errors):.0%}) within {CLOSE:.0%}",
    ]
    if missing := len(errors) - len(found):
        parts.append(f"{missing} without an estimate")
    if found:
        worst = max(found, key=found.__getitem__)
        parts.append(f"worst {'of the rest ' if missing else ''}{percent(found[worst])} ({worst})")
    return f"{title}: {', '.join(parts)}"


def summary_lines(estimates: Sequence[Estimate]) -> Iterable[str]:
    def title(each: Estimate) -> str:
        if each.point.source in MODEL_KERNELS:
            return "Real models' kernels, set aside"
        return "Set aside" if each.point.set_aside else "Not set aside"

    for name, group in sorted(grouped(estimates, title).items()):
        yield summary(name, group)
        for source, part in grouped(group, lambda each: each.point.source).items():
            yield summary(f"  {source}", part)


def winner(sweep: Sequence[Estimate]) -> tuple[Point | None, float]:
    """The simulator's fastest case, and its loss to the best on silicon. A tie goes against it."""
    if any(each.cycles is None for each in sweep):
        return None, math.inf
    point = min(sweep, key=lambda each: (each.cycles, -each.point.cycles)).point
    return point, point.cycles / min(each.point.cycles for each in sweep) - 1


def sweep_lines(estimates: Sequence[Estimate], published: Sequence[Point]) -> Iterable[str]:
    losses = []
    for name, sweep in grouped(estimates, lambda each: each.point.sweep).items():
        if name and len(sweep) > 1:
            point, loss = winner(sweep)
            losses.append(loss)
            size = sum(other.sweep == name for other in published)
            verdict = f"{point.case} wins, {loss:.1%} over silicon's best" if point else "a miss: no winner"
            yield f"{name} ({len(sweep)} of {size} cases): {verdict}"
    if losses:
        near = sum(loss <= NEAR_BEST for loss in losses)
        yield f"In {near} of {len(losses)} sweeps the winner is within {NEAR_BEST:.0%} of silicon's best."


def plot(estimates: Sequence[Estimate], path: Path) -> None:
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 6.4), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", aspect="equal")
    found = [each for each in estimates if each.cycles]
    cycles = [each.point.cycles for each in estimates] + [each.cycles for each in found if each.cycles]
    ends = min(cycles) / 1.5, max(cycles) * 1.5
    band = ([end * (1 + side * CLOSE) for end in ends] for side in (-1, 1))
    axes.fill_between(ends, *band, color="0.9", label=f"within {CLOSE:.0%}")
    axes.plot(ends, ends, color="0.6", linewidth=0.8)
    for index, (source, group) in enumerate(grouped(found, lambda each: each.point.source).items()):
        colour = colormaps["tab20"](2 * index % 20 + index // 10)
        axes.scatter([], [], s=24, color=colour, label=source)
        axes.scatter(
            [each.point.cycles for each in group],
            [each.cycles for each in group],
            s=24,
            edgecolors=colour,
            facecolors=["none" if each.point.set_aside else colour for each in group],
            zorder=3,
        )
    if any(each.point.set_aside for each in found):
        axes.scatter([], [], s=24, edgecolors="black", facecolors="none", label="hollow: set aside")
    missing = len(estimates) - len(found)
    axes.set(
        xlim=ends,
        ylim=ends,
        xlabel="measured by others on a card (cycles)",
        ylabel="estimated by the simulator (cycles)",
        title=f"{len(found)} points" + (f", and {missing} without an estimate" if missing else ""),
    )
    axes.legend(loc="upper left", fontsize="small")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds a result file for each probe and grid")
    parser.add_argument("--chip", choices=CHIPS, default="blackhole")
    parser.add_argument("--all", action="store_true", help="add the points that are set aside")
    parser.add_argument("--only", default="", metavar="REGEX", help="points whose 'PROBE CASE' holds a match")
    parser.add_argument("--jobs", type=int, default=1, help="simulators to run side by side")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="draw estimated against measured")
    files = parser.add_mutually_exclusive_group()
    files.add_argument("--resume", action="store_true", help="run only what the files lack")
    files.add_argument("--overwrite", action="store_true", help="replace the files of the probes that run")
    files.add_argument("--read", action="store_true", help="run nothing, and read the files")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = make_parser()
    options = parser.parse_args(arguments)
    published = read_points(options.chip)
    try:
        wanted = re.compile(options.only)
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    points = [
        point for point in published if wanted.search(point.name) and (options.all or not point.set_aside)
    ]
    if not points:
        parser.error(
            f"no point matches {options.only!r}" + ("" if options.all else ". --all adds those set aside")
        )
    if options.read and not options.folder.is_dir():
        parser.error(f"there is no folder {options.folder} to read")
    if not options.read:
        os.environ["TTPROBE_PLUGINS"] = str(HERE / "last_program.py")
        for file, group in grouped(points, lambda point: result_file(options.folder, point)).items():
            ttprobe.run(
                HERE / group[0].probe,
                cases=[point.case for point in group],
                device=group[0].device,
                out=file,
                resume=options.resume,
                overwrite=options.overwrite,
                jobs=options.jobs,
                instruments=["last-program"] if group[0].unit == "last ns" else [],
            )
    estimates = read_estimates(points, options.folder)
    print(
        *point_lines(estimates),
        "",
        *summary_lines(estimates),
        "",
        *sweep_lines(estimates, published),
        sep="\n",
    )
    if options.plot:
        plot(estimates, options.plot)


if __name__ == "__main__":
    try:
        main()
    except (ttprobe.UsageError, ttprobe.NotReady) as error:
        sys.exit(str(error))
