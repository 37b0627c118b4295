"""A file that a release wrote opens whole in every later one. These are real runs: never rewrite them."""

from pathlib import Path

import pytest

from ttprobe import Results

FORMAT_1 = Path(__file__).with_name("released") / "format-1.jsonl"


def test_format_1_opens_whole():
    results = Results.read(FORMAT_1)
    assert (len(results.runs), len(results.cases), len(results.reports), results.ok) == (2, 10, 1, True)
    wrong = next(record for record in results.cases if record["status"] == "xfail")
    assert wrong["params"]["bias"] == "interleaved"
    assert wrong["time"]["unit"] == "cycles"
    assert wrong["failure"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["table", "markdown", "csv", "junit", "html"])
def test_every_view_draws_format_1(probe, name):
    outcome = probe("report", str(FORMAT_1), "--format", name)
    assert outcome.exit_code == 0
    assert "matmul.dram_sharded" in outcome.stdout
    assert "matmul.cmm_sweep" in outcome.stdout
