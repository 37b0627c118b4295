"""Values too large to read, and disks too full to write."""

import csv
import io
import os
import resource
import stat
from pathlib import Path

import pytest

from ttprobe import UsageError
from views.samples import case, hazard, report, run

MANY = 100_000


def bulky():
    numbers, long = list(range(MANY)), "word " * MANY
    metrics = {
        "ints": numbers,
        "floats": [0.5] * MANY,
        "dict": dict.fromkeys(map(str, numbers), 1),
        "text": long,
    }
    tables = [{"title": long, "rows": [{"n": n} for n in numbers[:1000]]}, {"rows": [metrics["dict"]]}]
    return [
        run(note=long),
        case(
            {"n": 1},
            metrics={**metrics, "small": 0.125},
            status="fail",
            message=long,
            hazards=[hazard(message=long)],
        ),
        case({"n": 2}, metrics=metrics["dict"], probe="wide"),
        report(
            findings=[long, *map(str, numbers)],
            tables=tables,
            figures=[{"name": n} for n in numbers[:1000]],
            other=numbers,
        ),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["table", "markdown", "junit", "html"])
def test_what_people_read_is_cut_and_says_so(probe, write, name):
    output = probe("report", write("a.jsonl", *bulky()), "--format", name).stdout
    assert len(output) < 100_000
    said = ["characters in all", "99,900 more metrics", "99,801 more findings", "0.125"]
    said += ["100,000 entries in all", "the first 500 of 1,000 rows"] * (name != "junit")
    assert [text for text in said if text not in " ".join(output.split())] == []


@pytest.mark.slow
def test_csv_still_opens_in_a_spreadsheet_and_compare_is_cut(probe, write):
    first, wide = csv.DictReader(
        io.StringIO(probe("report", write("a.jsonl", *bulky()), "--format", "csv").stdout)
    )
    assert (first["metrics.small"], len(first) < 16_384, max(map(len, first.values())) < 32_767) == (
        "0.125",
        True,
        True,
    )
    assert "(cut: 500,000 characters in all)" in first["metrics.text"]
    assert "more metrics in the result file" in wide["cut"]
    figures = [{"name": n, "value": 1, "better": "lower"} for n in range(600)]
    old = write("old.jsonl", run(), case(), report(figures=figures))
    new = write("new.jsonl", run(), case(), report(figures=[*figures[:-1], figures[-1] | {"value": 2}]))
    output = " ".join(probe("compare", old, new).stdout.split())
    assert ("599 worse" in output, "Not shown: 100 more figures" in output) == (True, True)


@pytest.fixture
def report_to(probe, write):
    """`room` is the size past which a write fails, as on a full disk."""
    write("a.jsonl", run(), case())

    def report_to(out, room=None):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        probe("report", "a.jsonl", "--format", "csv")  # an import must not meet the limit
        resource.setrlimit(resource.RLIMIT_FSIZE, (room or before[0], before[1]))
        try:
            return probe("report", "a.jsonl", "--format", "csv", "--out", out, "--overwrite")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return report_to


@pytest.mark.parametrize("old", ["short", "long " * 1000], ids=["short", "long"])
@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_a_full_disk_leaves_the_old_report_and_a_new_one_keeps_links_and_mode(report_to, link, old):
    (target := Path("r.csv")).write_text(old)
    target.chmod(0o640)
    out = "link.csv" if link else "r.csv"
    if link:
        link(target, out)
    names = sorted(os.listdir())
    for name in out, "fresh.csv":
        with pytest.raises(UsageError, match="Cannot write"):
            report_to(name, room=100)
    assert (target.read_text(), sorted(os.listdir())) == (old, names)
    report_to(out)
    assert (target.read_text()[:8], target.read_text()[-5:]) == ('"probe",', '"r1"\n')
    assert (target.samefile(out), stat.S_IMODE(target.stat().st_mode)) == (True, 0o640)


def test_standard_output_is_written_and_not_replaced(report_to, capfd):
    os.write(1, b"before\n")
    report_to("/dev/stdout")
    assert capfd.readouterr().out.startswith('before\n"probe",')
