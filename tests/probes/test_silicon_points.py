"""The published points of benchmarks/silicon, and how its script scores result files against them."""

import csv
import hashlib
import importlib.util
import json
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "benchmarks/silicon"
spec = importlib.util.spec_from_file_location("silicon_accuracy", FOLDER / "accuracy.py")
accuracy = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(accuracy)
POINTS = {chip: accuracy.read_points(chip) for chip in ("blackhole", "wormhole")}


@pytest.mark.parametrize("chip", POINTS)
def test_each_point_has_a_probe_a_source_and_a_case_of_its_own(chip):
    with (FOLDER / f"{chip}.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len({(row["probe"], frozenset(row["case"].split())) for row in rows}) == len(rows) >= 100
    for row in rows:
        assert (FOLDER / row["probe"]).is_file() and float(row["figure"]) > 0
        assert row["repository"] and row["commit"] and row["file"]
    for name, sweep in accuracy.grouped(POINTS[chip], lambda point: point.sweep).items():
        assert not name or (len(sweep) > 1 and len({point.probe for point in sweep}) == 1)


@pytest.mark.parametrize(
    ("chip", "counts", "digest"),
    [("blackhole", (30, 38), "869d0530d2e0"), ("wormhole", (37, 24), "dea63f982d3a")],
)
def test_a_third_is_set_aside_by_the_rule_and_stays_so(chip, counts, digest):
    aside = {point for point in POINTS[chip] if point.set_aside}
    assert aside == accuracy.to_set_aside(POINTS[chip])
    whole = {point for point in aside if point.source in accuracy.MODEL_KERNELS}
    assert (len(whole), len(aside - whole)) == counts
    names = "\n".join(sorted(point.name for point in aside - whole))
    assert hashlib.sha256(names.encode()).hexdigest()[:12] == digest


def write_results(path, outcomes):
    records = [{"type": "run", "format": 1, "run_id": "r"}]
    for index, (params, outcome) in enumerate(outcomes):
        basics = {"type": "case", "run_id": "r", "case_id": str(index), "probe": path.stem, "status": "pass"}
        records.append({**basics, "params": params, "variant": "op", "variants": ["op"], **outcome})
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def timed(cycles):
    return {"time": {"value": cycles + 1000, "kernel_cycles": cycles, "unit": "cycles"}}


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    def point(case, cycles, sweep="", *, zone=False, aside=False):
        return accuracy.Point(
            "s", "p.py", f"{case} grid=8x1 math=no", cycles, "cycles" if zone else "ns", sweep, aside
        )

    points = [
        point("n=1", 1000, "first"),
        point("n=2", 1200, "first"),
        point("n=3", 500, "second", zone=True),
        point("n=4", 400, "second", zone=True),
        point("n=5", 800, "first", aside=True),
        point("n=6", 100, aside=True),
    ]
    outcomes = [
        timed(1100),
        timed(900),
        {**timed(2000), "metrics": {"zone_cycles": 500}},
        {**timed(2000), "metrics": {"zone_cycles": 400}, "status": "fail", "message": "wrong"},
        timed(1000),
    ]
    cases = [{"math": False, "grid": [8, 1], "n": n, "dispatch": "worker"} for n in range(1, 6)]
    write_results(tmp_path / "p.jsonl", zip(cases, outcomes, strict=True))
    monkeypatch.setattr(accuracy, "read_points", lambda chip: points)

    def run(*arguments):
        accuracy.main([str(tmp_path), "--read", *arguments])
        return " ".join(capsys.readouterr().out.replace(" grid=8x1 math=no", "").split())

    return run


def test_errors_winners_and_misses(report):
    text = report()
    assert "n=1 1,000 1,100 +10.0% p.py n=2 1,200 900 -25.0%" in text
    assert "n=3 500 500 +0.0% p.py n=4 400 - a miss fail: wrong" in text
    assert "Not set aside: median error 17.5%, 2 of 4 (50%) within 15%, 1 without an estimate" in text
    assert "first (2 of 3 cases): n=2 wins, 20.0% over" in text and "second (2 of 2 cases): a miss" in text
    assert "In 0 of 2 sweeps" in text
    assert "n=5" not in text and "n=6" not in text


def test_all_adds_the_points_set_aside_and_scores_them_apart(report):
    text = report("--all")
    assert "Not set aside: median error 17.5%" in text and "Set aside: median error a miss, 0 of 2" in text
    assert "n=6 100 - a miss set aside; not run" in text
    assert "first (3 of 3 cases): n=2 wins, 50.0% over" in text


@pytest.mark.parametrize(("pattern", "message"), [("n=5", "--all adds"), ("(", "not a regular expression")])
def test_a_pattern_that_picks_nothing_is_refused(report, capsys, pattern, message):
    with pytest.raises(SystemExit):
        report("--only", pattern)
    assert message in capsys.readouterr().err


def test_a_tie_goes_against_the_simulator():
    fast, slow = (accuracy.Point("s", "p.py", "", cycles, "ns", "", False) for cycles in (100, 150))
    assert accuracy.winner([accuracy.Estimate(fast, 90), accuracy.Estimate(slow, 90)]) == (slow, 0.5)


@pytest.mark.slow
def test_the_plot_is_a_png(report, tmp_path):
    report("--all", "--plot", str(tmp_path / "plot.png"))
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
