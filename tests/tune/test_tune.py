"""`probe tune`, on the host device."""

import json
import runpy
import shlex
from pathlib import Path

import pytest

from support.probes import source
from ttprobe._supervisor.tune.search import Search

BOWL = source(
    parameters="return {'a': list(range(8)), 'b': list(range(8)), 'fast': [False, True], 'label': 'x'}",
    requires="if case.a == 7:\n    raise Skip('no room')",
    build_op="""
        def call():
            device.spend(1000 + 10 * (case.a - 5) ** 2 + 10 * (case.b - 2) ** 2 - 500 * case.fast)
            return 2 * tensors * (not case.fast)
        return {'mine': call, 'base': Variant(lambda: (device.spend(1), 2 * tensors)[1], baseline=True)}
        """,
)


def tune(probe, *words):
    return probe("tune", probe.write("a bowl.py", BOWL), *words, "--device", "host")


def lines(outcome, kind):
    records = map(json.loads, outcome.path.read_text().splitlines())
    return [record for record in records if record["type"] == kind]


@pytest.mark.slow
def test_the_winner_passes_is_measured_twice_and_can_be_pasted(probe):
    outcome = tune(probe, "b=1..3", "label=y z", "--budget", "100")
    assert outcome.code == 1  # the quick ones are wrong
    assert "The fastest of 42 cases, out of 48: mine at 1,000 cycles (estimated by host)." in outcome.stdout
    command = shlex.split(outcome.stdout.splitlines()[-1])
    assert command == ["probe", "run", "a bowl.py", "a=5", "b=2", "fast=no", "label=y z", "--device", "host"]
    (pasted, _) = probe(*command[1:]).cases
    (winner,) = lines(outcome, "tune")
    assert (pasted["case_id"], pasted["time"]["value"]) == (winner["case_id"], 1000)
    assert [r["variant"] for r in lines(outcome, "case") if r["case_id"] == winner["case_id"]].count(
        "mine"
    ) == 2


@pytest.mark.slow
def test_resume_spends_only_what_is_left_of_the_budget(probe):
    def ran(outcome):
        return sum(record["variant"] == "mine" for record in lines(outcome, "case"))

    words = "fast=no", "--out", "t.jsonl", "--resume", "--jobs", "2"
    assert ran(tune(probe, *words, "--budget", "5")) == 5 + 3
    second = tune(probe, *words, "--budget", "9")
    assert (second.code, ran(second)) == (0, 9 + 3 + 3)
    third = tune(probe, *words, "--budget", "9")
    assert (ran(third), third.stdout.splitlines()[-1]) == (9 + 3 + 3, second.stdout.splitlines()[-1])


@pytest.mark.slow
def test_a_space_too_large_to_sweep_can_be_searched(probe):
    outcome = tune(probe, "a=8..5007", "b=0..4999", "fast=no", "--budget", "3")
    assert "The fastest of 3 cases, out of 25,000,000" in outcome.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["a=1", "b=1", "fast=no"], 2, "nothing to search"),
        (["fsat=no"], 2, "Did you mean 'fast'?"),
        (["fast=yes"], 1, "No winner"),
    ],
)
def test_a_search_that_cannot_end_in_a_winner_says_why(probe, words, code, said):
    outcome = tune(probe, *words, "--budget", "2")
    assert outcome.code == code
    assert said in outcome.stdout + outcome.stderr


@pytest.mark.slow
def test_every_configuration_is_proposed_exactly_once():
    rings = ["2x2", "2x4", "16x2", "16x4"]
    grids = [
        {"op": [op], "n": [n], "ring": rings, "flag": [False, True]}
        for op, n in (("a", 1), ("a", 2), ("b", None))
    ]
    search, proposed = Search(grids, seed=0), []
    while (params := search.ask(len(proposed) / 24)) is not None:
        proposed.append(json.dumps(params))
        assert search.tell(params, len(proposed) % 5 or None)
    assert len(proposed) == len(set(proposed)) == search.size == 24
    assert not search.tell({"op": "b", "n": 1, "ring": "2x2", "flag": True}, 1.0)


@pytest.mark.slow
def test_a_quarter_of_a_recorded_space_comes_within_3_percent_in_9_of_10_seeds():
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/tune_quality.py"))
    assert benchmark["main"]() >= 9
