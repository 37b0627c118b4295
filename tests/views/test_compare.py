import importlib
from pathlib import Path

import pytest

from ttprobe import UsageError
from ttprobe_report.compare.matching import compare
from views.samples import ACCURACY, CARD, SIM, card_case, case, hostile, pair, report, run, shard, unrun


@pytest.fixture
def judge(read):
    """The verdicts on cases and then on figures, and whether they make a regression."""

    def judge(old, new):
        comparison = compare(read(run(), *old), read(run(), *new))
        return [change.verdict for change in (*comparison.cases, *comparison.figures)], comparison.regressed

    return judge


def test_a_repeat_passes_and_twice_the_work_does_not(probe, write):
    write("old.jsonl", run(), *pair({"kb": 8}, 3000, 4000))
    write("again.jsonl", run(), *pair({"kb": 8}, 3040, 3960))
    write("twice.jsonl", run(), *pair({"kb": 8}, 6000, 4000))
    again, twice = (probe("compare", "old.jsonl", name) for name in ("again.jsonl", "twice.jsonl"))
    assert (again.exit_code, again.stdout.splitlines()[-1]) == (0, "No regression found. Results: 2 same.")
    assert (twice.exit_code, twice.stdout.splitlines()[-1]) == (1, "Regression. Results: 1 slower, 1 same.")
    assert "cmm slower 3,000 6,000 +100.0%" in " ".join(twice.stdout.split())


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (case(cycles=500), case(cycles=510), "same"),
        (case(cycles=500), case(cycles=511), "slower"),
        (case(cycles=10_000), case(cycles=10_200), "same"),
        (case(cycles=10_000), case(cycles=9_700), "faster"),
        (card_case(us=10.0), card_case(us=10.1), "same"),
        (card_case(us=10.0), card_case(us=10.2), "inconclusive"),
        (card_case(us=10.0), card_case(us=10.3), "slower"),
        (card_case(us=10.0), card_case(us=9.7), "faster"),
        (card_case(us=10.0), card_case(us=11.0, spread=0.1), "inconclusive"),
        (card_case(spread=0.1), card_case(spread=0.1), "inconclusive"),
        (card_case(), card_case(us=20.0, time={"interval": None}), "inconclusive"),
        (case(), case(time=None), "worse"),
    ],
)
def test_times(judge, old, new, verdict):
    assert judge([old], [new]) == ([verdict], verdict in ("slower", "worse"))


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        *(("pass", status, "worse") for status in ("fail", "xfail", "unchecked", "skip", "crash")),
        ("xpass", "xfail", "worse"),
        ("fail", "hang", "worse"),
        ("fail", "fail", "same"),
        ("fail", "skip", "changed"),
        ("fail", "pass", "better"),
        ("xfail", "xpass", "better"),
    ],
)
def test_statuses(judge, old, new, verdict):
    assert judge([case(status=old)], [case(status=new)]) == ([verdict], verdict == "worse")


@pytest.mark.parametrize(
    ("change", "status", "verdict"),
    [
        ({"rel_l2": 0.0032}, "pass", "same"),
        ({"rel_l2": 0.004}, "pass", "worse"),
        ({"max_abs": 0.05}, "pass", "worse"),
        ({"rel_l2": 0.001}, "pass", "better"),
        ({"rel_l2": 0.9}, "unchecked", "changed"),
    ],
)
def test_accuracy(judge, change, status, verdict):
    assert judge([case(status=status)], [case(status=status, accuracy=ACCURACY | change)])[0] == [verdict]


def test_accuracy_on_other_inputs_is_inconclusive(judge):
    new = [run("r2", seed=7), case(run_id="r2", accuracy=ACCURACY | {"rel_l2": 0.004})]
    assert judge([case()], new) == (["inconclusive"], False)


def test_a_vanished_case_or_variant_is_a_regression_and_a_new_one_is_not(judge):
    one, both = [case({"n": 1})], [case({"n": 1}), case({"n": 2})]
    assert judge(both, one) == (["same", "vanished"], True)
    assert judge(one, both) == (["same", "new"], False)
    assert judge(pair({}, 1, 2), [case(cycles=1, variant="cmm", variants=["cmm"])]) == (
        ["same", "vanished"],
        True,
    )


def test_a_fault_before_the_variants_exist_stands_for_all_of_them(judge):
    assert judge(pair({}, 1, 2), [unrun(status="error")]) == (["worse", "worse"], True)
    assert judge([unrun(status="error")], pair({}, 1, 2)) == (["better", "better"], False)


def test_another_input_file_is_another_case(probe, write):
    result = probe("compare", write("a.jsonl", run(), case()), write("b.jsonl", run(), case(case_id="other")))
    assert result.exit_code == 1
    assert "an input file differs" in result.stdout


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (case({"size": "small"}), card_case({"size": "model"})),
        (case(), case(time=None, device={**SIM, "kind": "ttsim"})),
        (card_case(), card_case(device={**CARD, "arch": "wormhole"})),
        (card_case(), card_case(time={"method": "eager"})),
        (card_case(), card_case(time={"unit": "cycles"})),
    ],
)
def test_times_from_different_kinds_of_device_are_refused(probe, write, old, new):
    with pytest.raises(UsageError, match=r"cannot be compared.*--no-times"):
        probe("compare", write("a.jsonl", run(), old), write("b.jsonl", run(), new))


def test_without_times_any_two_devices_compare(probe, write):
    result = probe(
        "compare", write("a.jsonl", run(), case()), write("b.jsonl", run(), card_case()), "--no-times"
    )
    assert result.exit_code == 0
    assert "No times were compared." in result.stdout


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ({"value": 0.7, "better": "lower"}, {"value": 0.8}, "worse"),
        ({"value": 0.7, "better": "higher"}, {"value": 0.8}, "better"),
        ({"value": 0.7}, {"value": 0.8}, "changed"),
        ({"value": -2.0, "better": "lower", "unit": "us"}, {"value": -1.0}, "slower"),
        (
            {"value": 0, "better": "lower", "interval": [-1, 1]},
            {"value": 1.8, "interval": [0.8, 2.8]},
            "inconclusive",
        ),
        ({"value": 1, "better": "lower", "unit": "ms"}, {"value": 1000, "unit": "us"}, "vanished"),
        ({"value": "8x3", "better": "lower"}, {"value": "16x3"}, "changed"),
    ],
)
def test_figures(judge, old, new, verdict):
    before, after = ([case(), report(figures=[{"name": "gain", **figure}])] for figure in (old, old | new))
    assert judge(before, after) == (["same", verdict], verdict in ("worse", "slower", "vanished"))


@pytest.mark.parametrize(
    ("spread", "ratio", "interval", "verdict"),
    [
        (0.05, 1.03, [0.957, 1.103], "inconclusive"),
        (0.05, 1.03, [1.025, 1.035], "inconclusive"),
        (0.001, 1.09, [1.03, 1.15], "inconclusive"),
        (0.001, 1.03, [1.025, 1.035], "worse"),
        (0.05, 1.3, [1.21, 1.39], "worse"),
        (0.05, 1.03, None, "worse"),
    ],
)
def test_a_figure_is_not_exact_if_the_other_side_has_an_interval(judge, spread, ratio, interval, verdict):
    def side(**figure):
        cases = pair({}, 20.0, 20.0, lambda params, us, **fields: card_case(params, us, spread, **fields))
        return [*cases, report(figures=[{"name": "cmm / lib", "better": "lower", **figure}])]

    released, later = side(value=1.0), side(value=ratio, interval=interval)
    assert judge(released, later)[0][-1] == verdict
    assert judge(later, released)[0][-1] == verdict.replace("worse", "better")


def test_a_shards_figure_is_not_taken_for_the_whole_sweeps(judge):
    def figures(*ns):
        each = [{"name": "cost", "params": {"n": n}, "value": n, "better": "lower"} for n in ns]
        return [{"name": "best", "value": min(ns), "better": "lower"}, *each]

    whole = [case({"n": 1}), case({"n": 2}), report(figures=figures(1, 2))]
    parts = [
        record
        for n in (1, 2)
        for record in (shard(n, 2), case({"n": n}, run_id=f"s{n}"), report(f"s{n}", figures=figures(n)))
    ]
    assert judge(whole, parts) == (["same", "same", "inconclusive", "new", "new", "same", "same"], False)


def test_each_side_may_be_shards_and_a_missing_one_is_named(probe, write):
    for side, index in ("old", 1), ("old", 2), ("new", 1):
        write(f"{side}/{index}.jsonl", shard(index, 2), case({"n": index}, run_id=f"s{index}"))
    result = probe("compare", "old", "new/*.jsonl")
    assert result.exit_code == 1
    assert "NEW: Sweep abc lacks shard 2/2." in result.stdout
    assert "1 vanished, 1 same" in result.stdout


def test_it_shows_what_else_differs(probe, write):
    for name, version in ("a", "0.1"), ("b", "0.2"):
        sources = {"type": "sources", "run_id": "r1", "probe": "demo", "files": {"k.cpp": name, "p.py": "c"}}
        write(f"{name}.jsonl", run(versions={"ttnn": version, "torch": "2"}, started=name), case(), sources)
    differs = probe("compare", "a.jsonl", "b.jsonl").stdout.split("What else differs\n")[1].split("\n\n")[0]
    assert [" ".join(line.split()) for line in differs.splitlines()[2:]] == [
        "versions.ttnn 0.1 0.2",
        "demo k.cpp a b",
    ]


@pytest.mark.parametrize(("threshold", "status"), [("5", 0), ("5%", 0), ("0.5%", 1), ("0", 1)])
def test_the_threshold_is_a_percentage(probe, write, threshold, status):
    files = write("a.jsonl", run(), case(cycles=10_000)), write("b.jsonl", run(), case(cycles=10_400))
    assert probe("compare", *files, "--threshold", threshold).exit_code == status


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.jsonl", "a.jsonl", "--threshold", "0.05"], "Write 0.05% or 5%"),
        (["a.jsonl", "a.jsonl", "--threshold", "nan"], "takes a percentage"),
        (["a.jsonl", "a.jsonl", "a.jsonl"], "quote the glob"),
        (["empty.jsonl", "a.jsonl"], "OLD holds no complete case"),
    ],
)
def test_refusals(probe, write, words, message):
    write("a.jsonl", run(), case())
    write("empty.jsonl", run())
    with pytest.raises(UsageError, match=message):
        probe("compare", *words)


def test_user_text_stays_text(probe, write):
    output = probe("compare", write("a.jsonl", *hostile()), write("b.jsonl", run(), *hostile()[1:])).stdout
    assert output.replace("\n", "").isprintable()
    assert r"bell\x07\x1b[31m" in output


def test_on_a_modelled_card_it_sees_slowdowns_and_raises_no_false_alarm(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    unchanged, slowed = importlib.import_module("compare_model").verdicts(call_us=20, trials=40)
    assert unchanged["slower"] == 0
    assert slowed["slower"] >= 38
