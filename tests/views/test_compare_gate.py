"""What must not slip through `probe compare`, and its comment for a pull request."""

import pytest

from views.samples import ACCURACY, case, hostile, report, run, shard, unrun

GAIN = {"name": "gain", "value": 0.7, "better": "lower"}


@pytest.fixture
def gate(probe, write):
    def gate(old, new, *words):
        result = probe("compare", write("old.jsonl", *old), write("new.jsonl", *new), *words)
        return result.exit_code, result.stdout if words else " ".join(result.stdout.split())

    return gate


@pytest.mark.parametrize(
    ("reports", "row"),
    [
        *(
            ([report(figures=[GAIN | {"value": value}])], "no longer a finite number")
            for value in (None, float("nan"), float("inf"), "n/a")
        ),
        ([report(figures=[GAIN | {"value": None, "unit": "x", "better": None}])], "gain worse 0.7"),
        ([report(error="ZeroDivisionError")], "gain vanished 0.7 NEW's report failed"),
        ([report(findings=["nothing"])], "gain vanished 0.7 NEW's report no longer gives it"),
        ([report(figures=[GAIN | {"name": "renamed"}])], "gain vanished 0.7"),
        ([report(figures=[GAIN | {"params": {"n": 2}}])], "gain vanished 0.7"),
        ([report(figures=[{"name": "gain", "value": 7}])], "its `better` was lower, and is gone"),
        ([report(figures=[GAIN | {"value": 7, "better": "higher"}])], "was lower, and is now higher"),
        ([], "gain vanished 0.7 NEW has no report"),
        ([report(figures=[GAIN]), run("r2"), report("r2", error="late")], "NEW's report failed"),
        ([report(figures=[GAIN]), run("r2"), case(run_id="r2")], "NEW has no report"),
    ],
)
def test_a_gated_figure_that_is_lost_fails_the_gate(gate, reports, row):
    code, output = gate([run(), case(), report(figures=[GAIN])], [run(), case(), *reports])
    assert (code, row in output) == (1, True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"better": None}, report(error="raised")),
        ({"better": None}, report(figures=[{"name": "gain", "value": None}])),
        ({"value": None}, report(figures=[GAIN | {"value": None}])),
        ({"value": None}, report(error="raised")),
        ({"better": None}, report(findings=["no longer of interest"])),
    ],
)
def test_other_lost_figures_do_not(gate, old, new):
    assert gate([run(), case(), report(figures=[GAIN | old])], [run(), case(), new])[0] == 0


@pytest.mark.parametrize(("begun", "code"), [(run(planned={"demo": 2}), 2), (run(planned={"demo": 1}), 0)])
def test_an_unfinished_baseline_does_not_pass_for_a_whole_one(gate, begun, code):
    found, output = gate([begun, case({"n": 1})], [run(), case({"n": 1}), case({"n": 2})])
    assert (found, "No regression found" in output) == (code, code == 0)


def test_one_shards_failed_report_costs_only_its_figures(gate):
    def part(n, **fields):
        said = fields or {"figures": [GAIN | {"params": {"n": n}}]}
        return [shard(n, 2), case({"n": n}, run_id=f"s{n}"), report(f"s{n}", **said)]

    code, output = gate([*part(1), *part(2)], [*part(1), *part(2, error="raised")])
    assert (code, output.endswith("Figures: 1 vanished, 1 same.")) == (1, True)


def test_an_earlier_runs_cases_do_not_hide_that_the_probe_no_longer_loads(gate):
    broken = unrun(status="error", run_id="r2") | {"params": {}, "case_id": "none"}
    code, output = gate([run(), case()], [run(), case(), run("r2"), broken])
    assert (code, "no longer loads" in output) == (1, True)


@pytest.mark.parametrize("status", ["xfail", "fail", "unchecked"])
@pytest.mark.parametrize(("error", "shown"), [(0.15, "0.15"), (0.0001, "0.0001"), (None, "no value")])
def test_another_error_in_a_wrong_output_is_changed(gate, status, error, shown):
    new = case(status=status, accuracy=ACCURACY | {"rel_l2": error})
    code, output = gate([run(), case(status=status)], [run(), new])
    assert (code, f"rel_l2 0.003 -> {shown}" in output, output.endswith("1 changed.")) == (0, True, True)


def test_a_comment_leads_with_regressions_and_fits_github(gate):
    old = [run(), *(case({"n": n, "s": "\u00e9" * 150 + str(n)}) for n in range(300))]
    new = [*old[:-1], case(old[-1]["params"], 6000)]
    code, comment = gate(old, new, "--format", "markdown")
    assert (code, len(comment.encode()) <= 60_000) == (1, True)
    assert comment.startswith("**Regression.** Results: 1 slower, 299 same.\n\n### Regressions\n")
    assert comment.index("| slower | 3,000 | 6,000 | +100.0% |") < comment.index("### Unchanged")
    assert f"Cut to fit a comment: {299 - comment.count('| same |')} more rows." in comment
    assert "not silicon" in comment


def test_user_text_stays_text_in_a_comment(gate):
    records = [*hostile(), case({"name": "@team #12 ![x](y)"})]
    code, comment = gate(records, records, "--format", "markdown")
    assert (code, "<" in comment, comment.replace("\n", "").isprintable()) == (0, False, True)
    assert all(text in comment for text in ("&lt;script&gt;", r"a\|b", r"`@team` `#12` !\[x\](y)"))
