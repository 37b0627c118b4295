"""The outside package in examples/."""

import json
import re

import pytest

from authors.pages import ROOT
from ttprobe import Results


def test_it_imports_only_public_names():
    source = "".join(path.read_text() for path in (ROOT / "examples").rglob("*.py"))
    assert set(re.findall(r"(?:from|import) (ttprobe\b\S*)", source)) == {"ttprobe", "ttprobe.plugin"}


@pytest.mark.slow
def test_it_is_listed_and_its_format_keeps_text_as_text(probe, example, adder):
    listed = {row["id"]: row for row in json.loads(probe("list", "--json").stdout)}
    assert listed["fidelity.matmul"]["package"] == "ttprobe-fidelity"

    run = probe.run(probe.write('a"\\\x1b.py', adder), "rows=32", 'act=skip,x"} 1\ny')
    assert probe("report", run.path, "--out", "out.prom").code == 0
    samples = [line for line in (probe.folder / "out.prom").read_text().splitlines() if line[0] != "#"]
    grammar = r'(\w+)\{(?:\w+="(?:[^"\\\x00-\x1f]|\\["\\])*",?)+\} (\S+)'
    assert [re.fullmatch(grammar, line).groups() for line in samples] == [
        ("ttprobe_status", "1"),
        ("ttprobe_status", "1"),
        ("ttprobe_relative_l2_error", "0.0"),
        ("ttprobe_simulated_cycles", "100"),
    ]


@pytest.mark.device
def test_its_own_test_passes_and_low_fidelity_costs_accuracy(probe, example, python):
    run = python("-m", "pytest", example, "-p", "no:cacheprovider", "--probe-device", "sim:2x2")
    assert run.code == 0, run.stdout
    results = Results.read(*probe.state.glob("runs/*/results.jsonl"))
    errors = {record["variant"]: record["accuracy"]["rel_l2"] for record in results.cases}
    assert [record["status"] for record in results.cases] == ["pass"] * 4
    assert errors["LoFi"] > errors["HiFi2"] > errors["HiFi4"]
    assert all(record["time"]["value"] > 0 for record in results.cases)
    assert "HiFi2 is the lowest within 1%" in results.reports[0]["findings"][0]
