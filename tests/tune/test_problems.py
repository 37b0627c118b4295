"""`probe tune` with several problems, refused configs and shared variants, on the host device."""

import json
import shlex
import signal
from collections import Counter

import pytest

from support.probes import source, stalled
from ttprobe.commands import Span
from ttprobe_tune.problem import Problem, split
from ttprobe_tune.sizes import are_alike, telling_names

pytestmark = pytest.mark.slow

CONFIGS = source(
    parameters="return {'k': Param([64, 32], problem=True)}",
    cases="""
        if given.k == 7:
            raise Skip("prime")
        return [{"block": block, "rough": rough} for block in range(1, 21) for rough in (False, True)]
        """,
    build_op="""
        def config():
            if case.block % 2:
                raise RuntimeError(f"TT_FATAL @ matmul.cpp:1: false\\ninfo:\\nblock {case.block} is odd")
            device.spend(1000 + 10 * abs(case.block - case.k // 4) - 100 * case.rough)
            return (2 * tensors * (1.004 if case.rough else 1.001)).astype("float32")
        def default():
            with open("defaults", "a") as log:
                print(case.k, file=log)
            device.spend(450 if case.k == 32 else 1800)
            return (2 * tensors * 1.004).astype("float32")
        return {
            "config": Variant(config, tolerance="5%"),
            "default": Variant(default, baseline=True, shared=True, tolerance="5%"),
        }
        """,
    estimate="return 100 + abs(case.block - case.k // 4 - 3) - 5 * case.rough",
    as_python='return f"config = Config(\\n    block={case.block},  # <{variant}>\\n)"',
)


def lines(outcome, kind):
    records = map(json.loads, outcome.path.read_text().splitlines())
    return [record for record in records if record["type"] == kind]


def tune(probe, text, *words):
    return probe("tune", probe.write("p.py", text), *words, "--device", "host")


def test_each_problem_has_its_budget_winner_gain_and_python(probe):
    words = "k=64,7,32", "--budget", "12", "--out", "t.jsonl", "--resume"
    outcome = tune(probe, CONFIGS, *words)
    assert outcome.code == 0
    first, second = winners = lines(outcome, "tune")
    assert [(each["problem"], each["params"]["block"], each["cases"], each["space"]) for each in winners] == [
        ({"k": 64}, 16, 12, 40),
        ({"k": 32}, 8, 12, 40),
    ]
    assert [[(g["variant"], g["gain"]) for g in each["gains"]] for each in winners] == [
        [("default", 2)],
        [("default", 0.5)],
    ]
    measured = Counter(
        r["params"]["k"] for r in outcome.cases if (r["variant"], r["status"]) == ("config", "pass")
    )
    assert measured == {64: 12, 32: 12}
    assert lines(outcome, "case")[1]["params"]["block"] == 19  # the lowest estimate
    # Twice for each check: with the first case, and with the first finalist.
    assert Counter((probe.folder / "defaults").read_text().split()) == {"64": 4, "32": 4}

    _, big, small, unlisted = (" ".join(part.split()) for part in outcome.stdout.split("Problem: "))
    refused = sum(r["status"] == "error" and r["params"]["k"] == 64 for r in outcome.cases)
    assert f"{refused} refused by ttnn, such as: block 19 is odd" in big
    assert "Gain over the baseline `default`: 2.000x. It takes 1,800 cycles (estimated by host)." in big
    assert ("beats every candidate" in big, "beats every candidate" in small) == (False, True)
    assert "The fastest, block=16 rough=yes config, is 4.0 times less accurate than block=" in big
    assert "cycles (simulated)" in big
    assert unlisted.startswith("k=7 Turned down 1 skip: prime No winner")
    assert f"\n{first['python']}\n" in outcome.stdout
    assert first["python"] == "config = Config(\n    block=16,  # <config>\n)"
    commands = [line for line in outcome.stdout.splitlines() if line.startswith("probe run")]
    pasted = probe(*shlex.split(commands[1])[1:]).cases
    assert [(r["case_id"], r["variant"]) for r in pasted] == [
        (second["case_id"], v) for v in ("config", "default")
    ]

    written = len(lines(outcome, "case"))
    again = tune(probe, CONFIGS, *words, "--strict")
    assert (again.code, len(lines(again, "case")), len(lines(again, "tune"))) == (1, written, 2)
    assert again.stdout.replace(" --strict", "") == outcome.stdout
    wider = tune(probe, CONFIGS, "k=64,16", *words[1:])
    assert [each["problem"]["k"] for each in lines(wider, "tune")] == [64, 32, 16]

    (hint,) = (line for line in outcome.stdout.splitlines() if line.startswith("For a plot"))
    assert probe(*shlex.split(hint.partition(": ")[2])[1:]).code == 0
    page = (probe.folder / "tune.html").read_text()
    assert (page.count('alt="Error against time"'), page.count("# &lt;config&gt;")) == (3, 3)


SIZES = source(
    parameters="return {'block': [1, 2, 4, 8], 'rows': [8, 4], 'k': [1, 3], 'odd': [False, True]}",
    setup_tensors="return np.arange(1.0, 1 + case.rows)",
    build_op="""
        def call():
            device.spend(100 * case.rows * case.k + abs(case.block - case.rows) + case.odd)
            return 2 * tensors
        return Variant(call, work=Work(case.rows * case.k, case.block))
        """,
)


def test_a_probe_that_marks_nothing_is_divided_by_what_changes_its_work(probe):
    outcome = tune(probe, SIZES, "--budget", "8")
    assert outcome.code == 0
    assert [tuple(each["params"].values()) for each in lines(outcome, "tune")] == [
        (rows, rows, k, False) for rows in (8, 4) for k in (1, 3)
    ]
    assert "change with rows and k, so 4 problems are tuned apart" in outcome.stderr
    (joined,) = lines(tune(probe, SIZES, "--budget", "32", "--problem", "none"), "tune")
    assert (joined["params"], joined["unlike"]) == ({"block": 4, "rows": 4, "k": 1, "odd": False}, True)
    endless = tune(probe, SIZES, "rows=1..500", "k=1", "--budget", "6")
    assert (endless.code, lines(endless, "tune"), "best so far" in endless.stdout) == (2, [], False)
    assert "the fastest case may only be the smallest" in endless.stderr
    slip = tune(probe, SIZES, "--problem", "row")
    assert (slip.code, "Did you mean 'rows'?" in slip.stderr) == (2, True)


@pytest.mark.parametrize("marked", ["1", "Param(1, problem=True)"])
def test_a_shorter_reduction_is_another_problem_and_padding_is_not(probe, marked):
    text = source(
        parameters=f"return {{'m': {marked}, 'k': [8, 2], 'pad': [0, 1, 2, 3]}}",
        setup_tensors="return np.pad(np.random.random(case.k), case.pad)",
        build_op="return lambda: (device.spend(100 * case.k - case.pad), tensors.sum(keepdims=True))[1]",
        reference="return tensors.sum(keepdims=True)",
    )
    winners = [each["params"] for each in lines(tune(probe, text), "tune")]
    assert winners == [{"k": 8, "pad": 3}, {"k": 2, "pad": 3}]


KILLED = source(
    build_op="""
        with open(f"runs-{case.n}", "a") as log:
            log.write("x")
        if f"{case.n}:{os.path.getsize(log.name)}" in os.environ["KILL"].split():
            os.kill(os.getpid(), signal.SIGKILL)
        return lambda: (device.spend(100 * case.n), 2 * tensors)[1]
        """
)


@pytest.mark.parametrize(("kills", "winners"), [("1:2", [1]), ("2:2 2:3", [1]), ("1:2 1:3", [])])
def test_a_runner_up_never_wins_because_the_finalist_was_killed(probe, kills, winners):
    words = "tune", probe.write("p.py", KILLED), "--device", "host", "--out", "t.jsonl", "--resume"
    outcome = probe(*words, env={"KILL": kills})
    assert [each["params"]["n"] for each in lines(outcome, "tune")] == winners
    if not winners:
        assert (outcome.code, "The best so far, of 3 cases: n=1 op" in outcome.stdout) == (1, True)
        assert "its status was crash" in outcome.stdout
        again = probe(*words, env={"KILL": ""})
        assert (again.code, [each["params"]["n"] for each in lines(again, "tune")]) == (0, [1])


def test_an_interrupted_search_prints_its_best_so_far(probe):
    text = source(
        build_op="""
            with open("ran", "a") as log:
                print(case.n, file=log)
            if os.path.getsize("ran") > 4:
                stall()
            return lambda: (device.spend(1200 // case.n), 2 * tensors)[1]
            """,
    )
    with stalled(probe, "tune", probe.write("p.py", text), "--device", "host") as process:
        process.send_signal(signal.SIGINT)
        outcome = probe.finish(process)
    assert (outcome.code, lines(outcome, "tune")) == (130, [])
    best = max(map(int, (probe.folder / "ran").read_text().split()[:2]))
    assert f"The best so far, of 2 cases: n={best} op at {1200 // best} cycles" in outcome.stdout


def test_hooks_that_only_help_cannot_cost_the_winner_but_a_crash_counts(probe):
    text = source(
        build_op="return lambda: os._exit(1) if case.n == 3 else 2 * tensors",
        estimate="return 'cheap'",
        as_python="raise KeyError('grid')",
    )
    outcome = tune(probe, text)
    assert (outcome.code, len(lines(outcome, "tune"))) == (1, 1)
    assert "estimate() must return a number or None, not str" in outcome.stderr
    assert "The winner has no Python: KeyError: 'grid'" in outcome.stderr


def case(params, status="pass", message=None, **fields):
    time = {"value": 1, "unit": "cycles"} if status == "pass" else None
    basics = {"case_id": repr(params), "params": params, "variant": "op", "time": time}
    return [{**basics, "status": status, "message": message, **fields}]


@pytest.mark.parametrize(
    ("status", "message", "tries"),
    [("error", "ttnn: no", 30), ("skip", "no room", 60), ("error", "NameError", 10), ("fail", "wrong", 3)],
)
def test_a_search_in_which_nothing_passes_ends(status, message, tries):
    problem = Problem({}, [{"n": list(range(64))}], budget=3, seed=0)
    while params := problem.ask():
        problem.learn(case(params, status, message))
    assert (len(problem.cases), problem.is_cut_short) == (tries, status != "fail")


def test_problems_keep_the_order_of_the_probe_and_are_bounded():
    grids = [{"m": [m], "block": [block]} for m, block in ((9, 1), (2, 1), (9, 2), (True, 1), (1, 1))]
    assert repr([(params["m"], len(own)) for params, own in split(grids, ["m"], 4)]) == repr(
        [(9, 2), (2, 1), (True, 1), (1, 1)]
    )
    assert split(grids, ["m"], 3) is None
    assert split([{"m": Span.of([range(10**9)])}], ["m"], 10**10) is None


def test_a_chance_match_does_not_name_a_parameter_while_more_cases_can_tell():
    def ran(block, rows, shape=None):
        return case({"block": block, "rows": rows}, outputs=[{"shape": shape or [rows, 2]}])

    cases, names = [ran(1, 4), ran(2, 8)], ["block", "rows"]
    assert telling_names(cases, [], names, more_to_come=True) is None
    cases += [ran(3, 4), ran(4, 8), ran(5, 4)]
    assert telling_names(cases, [], names, more_to_come=True) == ["rows"]
    assert (are_alike(cases, []), are_alike([ran(1, 4), ran(2, 4, [2, 4])], [])) == (False, True)


def test_a_setting_with_no_cases_is_turned_down_within_its_problem(probe):
    text = source(
        parameters="return {'dtype': Param(None, problem=True), 'place': ['near', 'far']}",
        cases="""
            if given.place == "far":
                raise Skip("nothing fits there")
            return [{"dtype": "short", "block": block} for block in (1, 2)]
            """,
        build_op="""
            def config():
                device.spend(1000 * case.block)
                return 2 * tensors
            return config
            """,
    )
    outcome = tune(probe, text, "--out", "t.jsonl")
    assert (outcome.code, [each["params"]["block"] for each in lines(outcome, "tune")]) == (0, [1])
    assert "1 skip: nothing fits there" in outcome.stdout
    assert "No winner" not in outcome.stdout
