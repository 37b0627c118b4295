"""A file that a release wrote opens whole in every later one. These are real runs: never rewrite them.

Only the host's name and its paths were replaced, and the attachments that hold ttnn's sources are left out.
"""

from pathlib import Path

import pytest

from ttprobe import Results
from views.samples import run

FORMAT_1 = Path(__file__).with_name("released") / "format-1.jsonl"
SECOND = FORMAT_1.with_name("format-1-343b1de.jsonl")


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


def test_the_first_releases_search_is_shown_with_its_cases(probe):
    assert "The fastest of 4 cases, out of 6: cmm at 2,202 cycles" in probe("report", str(FORMAT_1)).stdout


def test_the_second_release_opens_whole():
    results = Results.read(SECOND)
    assert (len(results.runs), len(results.cases), len(results.reports), results.ok) == (2, 6, 2, True)
    assert ([record["type"] for record in results.extras], results.warnings) == (["tune"], [])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["table", "markdown", "csv", "junit", "html"])
def test_every_view_draws_the_second_release(probe, name):
    shown = probe("report", str(SECOND), "--format", name).stdout
    sections = ["config at 1,427 cycles", "config takes 1,439 simulated cycles", "Critical path"]
    expected = {"csv": ["1427"], "junit": ['tests="6"'], "html": [*sections, "Timeline, in simulated cycles"]}
    assert [text for text in expected.get(name, sections) if text not in shown] == []


def test_the_flag_that_became_an_instrument_is_read_as_one(read):
    (found,) = read(run(instruments=["--kernel-time", "TT_METAL_WATCHER"])).runs
    assert (found["with"], found["instruments"]) == (
        ["kernel-time"],
        ["--with kernel-time", "TT_METAL_WATCHER"],
    )
