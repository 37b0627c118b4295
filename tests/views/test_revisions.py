"""Times of two revisions of a cost model are never compared or mixed."""

from pathlib import Path

import pytest

from ttprobe import Experiment, UsageError
from ttprobe._results.reading import ResultFile
from ttprobe._results.resume import check_same_experiment
from views.samples import SIM, case, measurement, run

SECOND = {**SIM, "cost_model_revision": 2}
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
    with pytest.raises(UsageError, match="OLD is from revision 1 of sim's cost model, and NEW from"):
        probe("compare", *files)


def test_a_report_keeps_revisions_apart(probe, write):
    cases = case({"n": 1}), case({"n": 2}, device=SECOND)
    shown = probe("report", write("both.jsonl", run(), *cases)).stdout
    assert [f"cost model revision {number}" in shown for number in (1, 2)] == [True, True]
    assert "revision" not in probe("report", write("one.jsonl", run(), cases[1])).stdout
    with pytest.raises(ValueError, match="one cost model"):
        Experiment(cases).best("op")


def test_a_released_file_is_not_resumed_with_other_costs():
    now = run(device={**SECOND, "kind": "wolfpine"})  # as in the released file
    with pytest.raises(UsageError, match="revision 1 of wolfpine's cost model, and this is revision 2"):
        check_same_experiment(ResultFile(RELEASED), now, [])


def test_joined_files_are_resumed_only_if_all_their_cases_are_of_this_revision(write):
    old = run(device=SIM, started="2026-01-01T00:00:00+00:00"), case({"n": 1})
    now = run("r2", device=SECOND, started="2026-01-02T00:00:00+00:00")

    def resume(n):
        path = write("joined.jsonl", *old, now, case({"n": n}, run_id="r2", device=SECOND))
        check_same_experiment(ResultFile(Path(path)), now, [])

    resume(1)
    with pytest.raises(UsageError, match="cases from revision 1"):
        resume(2)
