"""Times of two revisions of a cost model are never compared or mixed."""

from pathlib import Path

import pytest

from ttprobe import Experiment, UsageError
from ttprobe._results.compare.matching import compare
from ttprobe._results.reading import ResultFile
from ttprobe._results.resume import check_same_experiment
from ttprobe._supervisor.provenance import device_fields
from ttprobe_wolfpine.device import Wolfpine
from ttprobe_wolfpine.limits import COST_MODEL
from views.samples import WOLFPINE, case, measurement, pair, report, run

SECOND = {**WOLFPINE, "cost_model_revision": 2}
RELEASED = Path(__file__).with_name("released") / "format-1.jsonl"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([case()], [case(cycles=9000, device=SECOND)]),
        ([case({"n": 1})], [case({"n": 1}, device=SECOND), case({"n": 2})]),
        ([case({"n": 1}), case({"n": 2}, device=SECOND)], [case({"n": 1}, device=SECOND), case({"n": 2})]),
        (
            [case(time=None, measurements=[measurement(10, unit="cycles")])],
            [case(time=None, measurements=[measurement(900, unit="cycles")], device=SECOND)],
        ),
    ],
)
def test_compare_refuses_the_times_and_judges_the_rest(probe, write, old, new):
    files = write("old.jsonl", run(), *old), write("new.jsonl", run(), *new)
    assert probe("compare", *files, "--no-times").exit_code == 0
    with pytest.raises(UsageError, match="OLD is from revision 1 of wolfpine's cost model, and NEW from"):
        probe("compare", *files)


@pytest.mark.parametrize(("device", "verdict"), [(WOLFPINE, "same"), (SECOND, "slower")])
def test_only_the_first_revision_has_an_allowance(probe, write, read, device, verdict):
    def records(cycles):
        figure = {"name": "gap", "value": cycles, "unit": "cycles", "better": "lower"}
        timed = case(cycles=cycles, device=device, measurements=[measurement(cycles, unit="cycles")])
        return run(), timed, report(figures=[figure])

    found = compare(read(*records(500)), read(*records(520)))
    assert [each.verdict for each in (*found.cases, *found.measurements, *found.figures)] == [verdict] * 3
    shown = probe("compare", write("a.jsonl", *records(500)), write("b.jsonl", *records(520))).stdout
    assert ("at least 40 cycles" in shown) == (verdict == "same")
    (both,) = Experiment(pair({}, 500, 1000, device=device))
    assert ("interval" in both.ratio("cmm", "lib")) == (verdict == "same")


def test_a_report_keeps_revisions_apart(probe, write):
    cases = case({"n": 1}), case({"n": 2}, device=SECOND)
    shown = probe("report", write("both.jsonl", run(), *cases)).stdout
    assert [f"cost model revision {number}" in shown for number in (1, 2)] == [True, True]
    assert "revision" not in probe("report", write("one.jsonl", run(), cases[1])).stdout
    with pytest.raises(ValueError, match="one cost model"):
        Experiment(cases).best("op")


def test_a_released_file_is_not_resumed_with_other_costs():
    now = run(device=device_fields(Wolfpine()))
    with pytest.raises(
        UsageError, match=f"revision 1 of wolfpine's cost model, and this is revision {COST_MODEL}"
    ):
        check_same_experiment(ResultFile(RELEASED), now, [])


def test_joined_files_are_resumed_only_if_all_their_cases_are_of_this_revision(write):
    old = run(device=WOLFPINE, started="2026-01-01T00:00:00+00:00"), case({"n": 1})
    now = run("r2", device=SECOND, started="2026-01-02T00:00:00+00:00")

    def resume(n):
        path = write("joined.jsonl", *old, now, case({"n": n}, run_id="r2", device=SECOND))
        check_same_experiment(ResultFile(Path(path)), now, [])

    resume(1)
    with pytest.raises(UsageError, match="cases from revision 1"):
        resume(2)
