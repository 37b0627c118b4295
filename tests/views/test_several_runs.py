"""Files that hold several runs of a probe: repeats of the same cases, and the shards of a sweep."""

import os

import pytest

from ttprobe import Results
from views.samples import case, report, run, shard, unrun

COMMAND = ["probe", "run", "demo"]


def whole(name, started, cycles, **fields):
    sources = {"type": "sources", "run_id": name, "probe": "demo", "files": {"k.cpp": name}}
    said = report(
        name, findings=[f"{name} says so."], figures=[{"name": "f", "value": cycles, "better": "lower"}]
    )
    return [
        run(name, started=started, command=COMMAND, **fields),
        sources,
        case(cycles=cycles, run_id=name),
        said,
    ]


@pytest.mark.parametrize(
    "times",
    [
        ("2026-01-01T10:00:00+00:00", "2026-01-02T09:00:00Z"),
        ("2026-01-01T10:00:00.100000+00:00", "2026-01-01T10:00:00.200000+00:00"),
        ("2026-01-01T11:00:00+02:00", "2026-01-01T10:00:00+00:00"),
    ],
)
@pytest.mark.parametrize("side", ["runs", "runs/*.jsonl", "joined.jsonl", "reversed.jsonl"])
def test_the_later_run_wins_with_its_report_and_sources(probe, write, times, side):
    early, late = whole("early", times[0], 3000), whole("late", times[1], 6000)
    for name, records in [
        ("runs/a", late),
        ("runs/z", early),
        ("joined", early + late),
        ("reversed", late + early),
    ]:
        write(f"{name}.jsonl", *records)
    shown = probe("report", side)
    assert "the later run wins: late in" in shown.stderr
    assert ("6,000" in shown.stdout, "late says" in shown.stdout, "early" in shown.stdout) == (
        True,
        True,
        False,
    )
    output = " ".join(probe("compare", write("old.jsonl", *early), side).stdout.split())
    assert "NEW: More than one run holds 1 case; the later run wins" in output
    assert "k.cpp early late" in output
    assert output.endswith("Regression. Results: 1 slower. Figures: 1 worse.")


def test_equal_start_times_go_by_the_files_and_it_says_so(probe, write):
    os.utime(write("runs/a.jsonl", *whole("late", "2026-01-01T10:00:00+00:00", 6000)), (2, 2))
    os.utime(write("runs/z.jsonl", *whole("early", "2026-01-01T10:00:00+00:00", 3000)), (1, 1))
    assert "late in runs/a.jsonl. Their start times are equal" in probe("report", "runs").stderr


def test_a_resumed_run_is_the_later_whatever_its_clock_said(probe, write):
    records = whole("first", "2026-01-02T00:00:00Z", 3000) + whole(
        "next", "2026-01-01T00:00:00Z", 6000, resumes=["first"]
    )
    shown = probe("report", write("a.jsonl", *records))
    assert (shown.stderr, "next says" in shown.stdout, "first" in shown.stdout) == ("", True, False)


def test_only_a_later_run_withdraws_a_failure_to_load(write):
    def broken(started):
        failed = unrun(status="error", run_id="bad") | {"params": {}, "case_id": "none"}
        return write("bad.jsonl", run("bad", started=started, command=COMMAND), failed)

    good = write("good.jsonl", *whole("good", "2026-01-02T00:00:00Z", 3000))
    assert Results.read(good, broken("2026-01-01T00:00:00Z")).ok
    assert not Results.read(broken("2026-01-03T00:00:00Z"), good).ok


def test_a_report_that_missed_later_cases_says_so(probe, write):
    records = run(), case({"n": 1}), report(findings=["1 is best."]), run("r2"), case({"n": 2}, run_id="r2")
    assert (
        "it saw only some of these results.\n\n1 is best."
        in probe("report", write("a.jsonl", *records)).stdout
    )


@pytest.mark.parametrize("name", ["table", "markdown", "junit", pytest.param("html", marks=pytest.mark.slow)])
def test_all_shards_together_show_no_shards_winner(probe, write, name):
    parts = []
    for n in 1, 2:
        said = {
            "findings": ["winner"],
            "tables": [[{"winner": n}]],
            "figures": [{"name": "winner", "value": n}],
        }
        records = shard(n, 2), case({"n": n}, run_id=f"s{n}"), report(f"s{n}", winner=n, **said)
        write(f"parts/{n}.jsonl", *records)
        parts += records
    for files in "parts", write("joined.jsonl", *parts):
        output = probe("report", files, "--format", name).stdout
        assert ("winner" in output, "so none is shown" in output) == (False, True)
    write(
        "joined.jsonl",
        *parts,
        run("all", resumes=["s1", "s2"], planned={"demo": 2}),
        report("all", findings=["winner"]),
    )
    shown = probe("report", "joined.jsonl", "--format", name)
    assert ("winner" in shown.stdout, "none is shown" in shown.stdout, shown.stderr) == (True, False, "")
