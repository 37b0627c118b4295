"""`probe tune`, on the host device."""

import itertools
import json
import random
import runpy
import shlex
from collections import Counter
from pathlib import Path

import pytest

from support.probes import source, survivors
from ttprobe_tune.search import Search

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
COUNT = """
    from ttprobe import hookimpl
    from ttprobe.plugin import Instrument

    class Count(Instrument):
        name = "count"

    @hookimpl
    def instruments():
        return [Count]
    """


def tune(probe, *words):
    return probe("tune", probe.write("a bowl.py", BOWL), *words, "--device", "host")


def lines(outcome, kind):
    records = map(json.loads, outcome.path.read_text().splitlines())
    return [record for record in records if record["type"] == kind]


@pytest.mark.slow
def test_the_winner_passes_is_measured_twice_and_can_be_pasted(probe):
    outcome = tune(probe, "b=1..3", "label=y z", "--budget", "100")
    assert outcome.code == 0  # though the quick ones are wrong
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
    outcome = tune(probe, "a=8..1000000007", "b=0..4999", "fast=no", "--budget", "3")
    assert "The fastest of 3 cases, out of 5,000,000,000,000" in outcome.stdout


BLOCKS = source(
    parameters="return {'block': 1, 'k': 0, 'data': Param(None, file=True), 'text': 'a, b'}",
    build_op="""
        extra = int(open(case.data).read()) if case.data else 0
        def call():
            device.spend(100 + case.k + abs(case.block - extra))
            return 2 * tensors * (case.block != 3)
        return {'mine': call, 'other': call}
        """,
    report='return f\'best {min(results, key=lambda r: r["params"]["block"])["params"]["block"]}\'',
)


def resumed(probe, *words, command="tune", name="p.py"):
    return probe(
        command, probe.write(name, BLOCKS), *words, "--device", "host", "--out", "o.jsonl", "--resume"
    )


@pytest.mark.slow
def test_a_resumed_search_keeps_to_the_space_that_was_asked_for(probe):
    def winner(*words, **how):
        outcome = resumed(probe, *words, **how)
        assert outcome.code == 0
        last = lines(outcome, "tune")[-1]
        return (last["probe"], last["params"]), outcome

    assert resumed(probe, "block=2..4", command="run").code == 1
    assert winner("block=4,8")[0] == ("p.py", {"block": 4})
    assert winner("block=1,2")[0] == ("p.py", {"block": 1})
    best, third = winner("block=4,8")
    assert best == ("p.py", {"block": 4})
    assert third.stdout.splitlines()[-1] == "probe run p.py block=4 --device host"
    assert ("best 4" in third.stdout, "best 1" in third.stdout, "101" in third.stdout) == (True, False, False)
    assert "Not shown: 3 cases outside this space." in third.stderr
    assert winner("block=4,8", "k=5")[0] == ("p.py", {"block": 4, "k": 5})
    assert winner("block=4,8", "k=5", name="q.py")[0] == ("q.py", {"block": 4, "k": 5})
    for content in (4, 8):
        probe.write("d.txt", str(content))
        assert winner("block=4,8", "data=d.txt")[0] == ("p.py", {"block": content, "data": "d.txt"})


@pytest.mark.slow
def test_values_that_are_equal_in_python_are_different_cases():
    search = Search(as_grids([{"a": 1}, {"a": True}]), seed=0)
    assert (search.layout.size, repr(search.layout.find({"a": True})), search.layout.find({"a": 1.0})) == (
        2,
        "{'a': True}",
        None,
    )


@pytest.mark.slow
def test_the_command_holds_the_settings_and_the_defaults_of_the_team(probe):
    with_eth = """
        from host_devices import Host
        from ttprobe import hookimpl
        target = Host.target
        Host.target = lambda self, dispatch: target(self, "worker")
        observe = hookimpl(specname="observe")(lambda record: None)
        """
    probe.install("patch", {"patch": with_eth}, plugins={"patch": "patch"})
    team = {"TTPROBE_DISPATCH": "eth", "TTPROBE_DEVICE": "host", "TTPROBE_TIMEOUT": "50"}
    words = "block=4,8", 'text:="c,d"', "--variants", "mine", "--seed", "3"
    outcome = probe("tune", probe.write("p.py", BLOCKS), *words, env=team)
    command = outcome.stdout.splitlines()[-1]
    assert command == (
        """probe run p.py block=4 'text:="c,d"' dispatch=eth """
        "--device host --timeout 50 --seed 3 --variants mine"
    )
    (pasted,) = probe(*shlex.split(command)[1:]).cases
    assert pasted["case_id"] == lines(outcome, "tune")[0]["case_id"]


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
    while (params := search.ask()) is not None:
        proposed.append(json.dumps(params))
        assert search.tell(params, len(proposed) % 5 or None)
    assert len(proposed) == len(set(proposed)) == search.layout.size == 24
    assert not search.tell({"op": "b", "n": 1, "ring": "2x2", "flag": True}, 1.0)


def as_grids(rows):
    return [{name: [value] for name, value in row.items()} for row in rows]


def proposals(grids, most):
    search, proposed = Search(grids, seed=1), []
    while len(proposed) < most and (params := search.ask()) is not None:
        proposed.append(params)
        assert search.tell(params, 1 + sum(map(ord, repr(params))) % 17)
    return proposed


@pytest.mark.slow
def test_ragged_rows_are_each_proposed_once_whatever_their_order():
    chance = random.Random(0)
    values = {
        "op": ["a", "b", None],
        "n": [1, 2.5, 8, None],
        "grid": [[2, 2], [8, 1], None],
        "odd": [1, "1", True],
    }
    rows = [{name: chance.choice(each) for name, each in values.items()} for _ in range(30)]
    rows = [{**row, "label": f"row {i}"} for i, row in enumerate({repr(row): row for row in rows}.values())]
    rows.append({"op": "c", "label": "lacks the others"})
    proposed = proposals(as_grids(rows), 40)
    assert sorted(map(repr, proposed)) == sorted(map(repr, rows))
    assert proposals(as_grids([rows[0], *rows[:0:-1]]), 40) == proposed


LISTED = source(
    parameters="return {'m': 24}",
    cases="""
        if given.m == 7:
            raise Skip("prime")
        blocks = [block for block in range(1, 9) if given.m % block == 0]
        return [{"block": block, "split": split} for block in blocks for split in (None, 2, 4)]
        """,
    build_op="""
        def call():
            device.spend(1000 + 10 * abs(case.block - 4) + (case.split or 0))
            return 2 * tensors
        return call
        """,
    report="return f'{len(results)} records'",
)


@pytest.mark.slow
def test_listed_cases_are_searched_and_reported_on_and_the_winner_runs_alone(probe):
    probe.install("count", {"count": COUNT}, plugins={"count": "count"})
    outcome = probe("tune", probe.write("a.py", LISTED), "m=7,20", "--device", "host", "--with", "count")
    assert outcome.code == 0
    assert "The fastest of 12 cases, out of 12" in outcome.stdout
    assert outcome.results.reports[0]["findings"] == ["13 records"]
    assert outcome.by("m")[7]["message"] == "prime"
    command = outcome.stdout.splitlines()[-1]
    assert command == "probe run a.py m=20 block=4 split=none --device host --with count"
    (pasted,) = probe(*shlex.split(command)[1:]).cases
    assert pasted["case_id"] == lines(outcome, "tune")[0]["case_id"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "words", "code", "said"),
    [
        (LISTED, ["m=7"], 1, "No winner"),
        (source(cases="return []"), [], 1, "No winner"),
        (LISTED, ["--variants", "po"], 2, "no case has a variant 'po'"),
    ],
    ids=["skipped", "empty", "variant"],
)
def test_a_search_of_listed_cases_with_nothing_to_run(probe, text, words, code, said):
    outcome = probe("tune", probe.write("a.py", text), *words, "--device", "host")
    assert (outcome.code, said in outcome.stdout + outcome.stderr) == (code, True)


@pytest.mark.slow
@pytest.mark.parametrize(("worth_closing", "openings"), [(600, 1), (-1, 3)])
def test_batches_are_compiled_ahead_and_only_a_long_wait_closes_the_device(probe, worth_closing, openings):
    patch = f"""
        from ttprobe import hookimpl
        from ttprobe_mock import ahead
        ahead._WORTH_CLOSING_SECONDS = {worth_closing}
        observe = hookimpl(specname="observe")(lambda record: None)
        """
    probe.install("patch", {"patch": patch}, plugins={"patch": "patch"})
    text = source(
        parameters="return {'n': list(range(40))}",
        requires="if case.n % 4 == 0:\n    raise Skip('no room')",
        build_op="""
            time.sleep(0.02 * device.is_mock_compiler)
            with open("built", "a") as log:
                print("compiler" if device.is_mock_compiler else "device", os.getpid(), case.n, file=log)
            return lambda: (device.spend(100 + case.n), 2 * tensors)[1]
            """,
    )
    words = "--device", "host-ahead", "--compile-ahead", "1", "--budget", "16"
    outcome = probe("tune", probe.write("a.py", text), *words, env={"TT_METAL_CACHE": probe.root / "cache"})
    assert outcome.code == 0
    built = [line.split() for line in (probe.folder / "built").read_text().splitlines()]
    turns = [
        (where, [n for *_, n in group]) for where, group in itertools.groupby(built, lambda each: each[0])
    ]
    assert [(where, len(cases)) for where, cases in turns] == [
        *[("compiler", 8), ("device", 8), ("compiler", 4), ("device", 4)],
        *[("compiler", 4), ("device", 4 + 3)],
    ]
    assert all(
        ahead == ran[: len(ahead)] for (_, ahead), (_, ran) in zip(turns[::2], turns[1::2], strict=True)
    )
    assert Counter(where for where, _ in {(where, pid) for where, pid, _ in built}) == {
        "compiler": 1,
        "device": openings,
    }
    assert not survivors(probe)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["product", "constrained rows"])
def test_30_cases_of_a_recorded_space_come_within_3_percent_in_9_of_10_seeds(form):
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/tune_quality.py"))
    assert sum(benchmark["comes_near"](benchmark["recorded"](), form, 30, seed) for seed in range(10)) >= 9
