import csv
import io
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ttprobe import UsageError
from ttprobe_report import markdown
from views.samples import card_case, case, failure, hostile, pair, report, run, shard, unrun


def test_the_default_is_the_table_and_its_summary(probe, write):
    result = probe("report", write("a.jsonl", run(), case({"n": 1}), unrun({"n": 2}, "crash")))
    assert result.stdout.startswith("demo on sim")
    assert result.stdout.endswith("\n1 pass, 1 crash\n")
    assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("out", "start"),
    [("r.txt", "demo on"), ("new/r.MD", "**1 pass**"), ("r.csv", '"probe",'), ("r.xml", "<?xml")],
)
def test_the_ending_of_out_picks_the_format(probe, write, out, start):
    assert probe("report", write("a.jsonl", run(), case()), "--out", out).stdout == ""
    assert Path(out).read_text().startswith(start)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out", "a.jsonl", "--format", "csv"], "is a result file"),
        (["--out", "results.txt"], "is a result file"),
        (["--out", "r.pdf"], "names no format"),
        (["--out", "a.jsonl/r.csv"], "Cannot write"),
        (["--format", "markdwn"], "Did you mean 'markdown'"),
        (["nothing-*.jsonl"], "No file matches"),
        ([""], "name is empty"),
    ],
)
def test_refusals(probe, write, words, message):
    before = {name: Path(write(name, run(), case())).read_text() for name in ("a.jsonl", "results.txt")}
    with pytest.raises(UsageError, match=message):
        probe("report", "a.jsonl", *words)
    assert before == {name: Path(name).read_text() for name in before}


def test_a_format_that_raises_is_named(probe, write, monkeypatch):
    monkeypatch.setattr(markdown, "render_markdown", lambda results: 1 / 0)
    with pytest.raises(UsageError, match="'markdown' failed: ZeroDivisionError"):
        probe("report", write("a.jsonl", run(), case()), "--format", "markdown")


@pytest.mark.parametrize("words", [["parts"], ["parts/*.jsonl"], ["parts/3.jsonl", "parts/1.jsonl", "parts"]])
def test_shards_are_read_together_and_gaps_are_named(probe, write, words):
    for index, planned in (1, 1), (3, 2):
        records = case({"n": index}, run_id=f"s{index}"), report(f"s{index}", findings=[f"{index} is best."])
        write(f"parts/{index}.jsonl", shard(index, 4, planned={"demo": planned}), *records)
    result = probe("report", *words)
    assert result.stderr.splitlines() == [
        "Warning: Sweep abc lacks shards 2/4, 4/4.",
        "Warning: parts/3.jsonl: the run of demo is unfinished, with 1 of 2 cases. "
        "`probe run --resume` continues it.",
    ]
    assert "shard 3/4: it saw that shard's cases only, not the whole sweep.\n\n3 is best." in result.stdout
    assert result.stdout.endswith("2 pass\n")


def test_a_resumed_run_is_finished(probe, write):
    first = run(planned={"demo": 2}), case({"n": 1})
    second = run("r2", planned={"demo": 2}), case({"n": 2}, run_id="r2")
    assert probe("report", write("a.jsonl", *first, *second)).stderr == ""


def test_a_case_in_two_files_is_pointed_out(probe, write):
    result = probe("report", write("a.jsonl", run(), case()), write("b.jsonl", run(), case(cycles=1234)))
    assert "the later file wins: b.jsonl" in result.stderr
    assert "1,234" in result.stdout


def test_csv_has_figures_at_full_precision(probe, write):
    name = write("a.jsonl", run(), *pair({"shift": -1}, 10.123456, 20.246912, card_case))
    ours, _ = csv.DictReader(io.StringIO(probe("report", name, "--format", "csv").stdout))
    assert (ours["params.shift"], ours["time.value"], ours["ratio"]) == ("-1", "10.123456", "0.5")
    assert float(ours["time.low"]) < 10.123456 < float(ours["time.high"])


def test_junit_sorts_statuses_into_outcomes(probe, write):
    statuses = ["pass", "unchecked", "compiled", "fail", "xpass", "error", "crash", "hang", "skip", "xfail"]
    name = write("a.jsonl", run(), *(case({"s": s}, status=s, failure=failure()) for s in statuses))
    root = ElementTree.fromstring(probe("report", name, "--format", "junit").stdout)
    assert root.attrib == {"name": "ttprobe", "tests": "10", "failures": "2", "errors": "3", "skipped": "3"}
    passed = [test.get("name") for test in root.iter("testcase") if len(test) == 1]
    assert passed == ["dispatch=worker s=compiled", "dispatch=worker s=pass"]
    assert "columns 32-63" in root.find(".//testcase[@name='dispatch=worker s=fail']/failure").text


def test_junit_shows_a_failed_report_and_an_unfinished_run_as_errors(probe, write):
    name = write("a.jsonl", run(planned={"demo": 2}), case(), report(error="KeyError"))
    root = ElementTree.fromstring(probe("report", name, "--format", "junit").stdout)
    failed, unfinished = (error.get("message") for error in root.iter("error"))
    assert (root.get("errors"), failed, "unfinished, with 1 of 2" in unfinished) == ("2", "KeyError", True)


@pytest.mark.parametrize("name", ["README.md", "ops.csv", "probe.py"])
def test_a_report_replaces_only_an_untouched_earlier_report(probe, write, name):
    words = "report", write("a.jsonl", run(), case()), "--format", "markdown", "--out", name
    for flags in (["--overwrite"], []):
        with Path(name).open("a") as file:
            file.write("mine\n")
        with pytest.raises(UsageError, match=r"already exists.*--overwrite"):
            probe(*words)
        assert Path(name).read_text().endswith("mine\n")
        if flags:
            probe(*words, *flags)
            write("a.jsonl", run(), case(status="fail"))
            probe(*words)
            assert Path(name).read_text().startswith("**1 fail**")
    with pytest.raises(UsageError, match="is a result file"):
        probe(*words[:-1], "a.jsonl", "--overwrite")


def test_user_text_stays_text_in_csv(probe, write):
    output = probe("report", write("a.jsonl", *hostile()), "--format", "csv").stdout
    cells = [cell for row in csv.reader(io.StringIO(output)) for cell in row]
    assert {"'=cmd()", "<script>alert(1)</script>"} <= set(cells)
    assert all(cell.isprintable() and not cell.startswith("=") for cell in cells)


def test_user_text_stays_text_in_junit(probe, write):
    root = ElementTree.fromstring(probe("report", write("a.jsonl", *hostile()), "--format", "junit").stdout)
    assert root.find(".//failure").get("message") == "<script>alert(1)</script>"
    assert any(r"name=bell\x07" in test.get("name") for test in root.iter("testcase"))


def test_user_text_stays_text_in_markdown(probe, write):
    output = probe("report", write("a.jsonl", *hostile()), "--format", "markdown").stdout
    before, _, after = output.split("````")
    prose = before + after
    assert "<" not in prose
    assert all(text in prose for text in ("&lt;script&gt;", r"a\|b", r"\$x^{\$", r"\_hidden", "| 1e3 "))
    assert output.replace("\n", "").isprintable()


@pytest.mark.parametrize("name", ["table", "markdown", "csv", "junit"])
def test_oddly_shaped_fields_are_passed_over(probe, write, name):
    odd = {"time": "fast", "accuracy": {"pcc": "high"}, "device": None, "metrics": [1], "failure": {"map": 3}}
    said = report(findings="one", tables=[[1, 2], {"rows": None}], figures=[3, {"interval": "wide"}])
    path = write("a.jsonl", run(shard=7, planned=[]), case(status="fail", **odd), said)
    assert "fail" in probe("report", path, "--format", name).stdout


@pytest.mark.slow
def test_listing_the_formats_loads_no_renderer():
    code = (
        "import sys, ttprobe_report.command, ttprobe_report.compare.command, ttprobe_report as f; f.formats()"
    )
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True)
    assert not {"matplotlib", "jinja2", "numpy", "torch", "ttnn"} & set(loaded.split())
