"""A search that starts from a probe's estimate."""

import runpy
import sys
from pathlib import Path

import pytest

from support.probes import source
from ttprobe.commands import Span
from ttprobe_tune.search import Search

pytestmark = pytest.mark.slow

REPLAY = Path(__file__).parents[2] / "benchmarks/tune_replay.py"


def proposals(search, time, most, batch=1):
    proposed = []
    while len(proposed) < most and (asked := [params for _ in range(batch) if (params := search.ask())]):
        proposed += asked
        for params in asked:
            search.tell(params, time(params))
    return proposed


def test_it_finds_the_best_where_the_estimate_has_the_wrong_family_and_the_wrong_size():
    def time(row):
        return (1 + 0.004 * (row["a"] - 14) ** 2 + 0.004 * (row["b"] - 3) ** 2) * (
            1 if row["kind"] == "z" else 1.3
        )

    def estimate(row):
        return (1 + 0.004 * (row["a"] - 5) ** 2 + 0.004 * (row["b"] - 3) ** 2) * (
            2 if row["kind"] == "z" else 1
        )

    search = Search([{"kind": list("xyz"), "a": list(range(20)), "b": list(range(20))}], seed=0)
    assert search.follow(lambda rows: list(map(estimate, rows)))
    proposed = proposals(search, time, 30)
    assert (estimate(proposed[0]), min(map(time, proposed)) <= 1.03) == (1, True)


@pytest.mark.parametrize("costs", [[3, None, 1, 2], [0, -5, None, 7], [1e-300, 1e300, 1, 1]])
@pytest.mark.parametrize("batch", [1, 3])
def test_any_costs_and_times_give_each_case_once_from_the_lowest(costs, batch):
    search = Search([{"n": [0, 1, 2, None], "on": [False, True]}], seed=0)
    cost_of = dict(zip([0, 1, 2, None], costs, strict=True))
    assert search.follow(lambda rows: [cost_of[row["n"]] for row in rows])
    proposed = proposals(search, lambda row: row["n"] if row["on"] else None, 99, batch)
    assert len(proposed) == len(set(map(repr, proposed))) == 8
    assert cost_of[proposed[0]["n"]] == min(cost for cost in costs if cost is not None)


def test_a_space_too_large_to_estimate_starts_from_the_best_of_a_sample():
    search = Search([{"n": Span.of([range(10**9)])}], seed=0)
    assert not search.follow(lambda rows: [5] * len(rows))
    assert search.follow(lambda rows: [row["n"] + 1 for row in rows])
    assert max(row["n"] for row in proposals(search, lambda row: 1, 8)) < 2 * 10**7


def test_without_an_estimate_the_defaults_come_first():
    search = Search([{"a": list(range(99)), "b": list(range(99)), "fixed": ["x"]}], seed=0)
    search.start_with({"a": 4, "b": 7})
    assert search.ask() == {"a": 4, "b": 7, "fixed": "x"}


def test_the_benchmark_replays_a_sweep_as_the_command_searches_it(probe, monkeypatch):
    text = source(
        parameters="return {'k': Param([1, 2], problem=True), 'n': list(range(20))}",
        build_op="return lambda: (device.spend(100 + (7 * case.n + case.k) % 20), 2 * tensors)[1]",
        requires="if case.n == 2:\n    raise Skip('no room')",
        estimate="return 10 + case.n * case.k",
    )
    monkeypatch.chdir(probe.folder)
    for name in ("argv", "path", "dont_write_bytecode"):  # importing a probe sets them
        monkeypatch.setattr(sys, name, list(sys.path) if name == "path" else getattr(sys, name))
    sweep = probe("run", probe.write("replayed.py", text), "--device", "host")
    tuned = probe("tune", "replayed.py", "--device", "host", "--budget", "6", "--seed", "4")
    replay = runpy.run_path(str(REPLAY))
    replayed = [
        problem.cases.keys()
        for _, space in replay["recorded_spaces"](sweep.path)
        for problem in [replay["replayed"](space, seed=4, budget=6)]
    ]
    assert [case_id for ids in replayed for case_id in ids] == [case["case_id"] for case in tuned.cases]
    with pytest.raises(SystemExit, match="from a search"):
        list(replay["recorded_spaces"](tuned.path))
