"""The view that a report gets of its records, and what `probe compare` makes of its figures."""

import pytest

from ttprobe import Experiment, Param, Target, combine
from ttprobe_report.compare.matching import compare
from views.samples import card_case, case, pair, report, run, unrun


def on_card(spread=0.05, **fields):
    return lambda params, us, **rest: card_case(params, us, spread, **fields, **rest)


def ratio_of(records):
    (only,) = Experiment(records)
    return only.ratio("cmm", "lib")


@pytest.fixture
def judge(read):
    """The verdicts on the two times and on their ratio."""

    def side(records):
        return read(run(), *records, report(figures=[{"name": "r", "better": "lower", **ratio_of(records)}]))

    def judge(old, new):
        comparison = compare(side(old), side(new))
        return [change.verdict for change in (*comparison.cases, *comparison.figures)]

    return judge


def test_groups_their_best_and_its_label(read):
    records = [
        *pair({"shape": [1, 2], "kb": 2, "packed": False, "n": 0}, 900, 1000),
        *pair({"shape": [1, 2], "kb": 4, "packed": True, "n": 0}, 800, 1000),
        *pair({"shape": [1, 2], "kb": 8, "packed": True, "n": 0}, 100, 1000, status="fail"),
        *pair({"shape": [1, 2], "kb": 9, "packed": True, "n": 0}, 100, 1000, time=None),
        unrun({"shape": [3, 4], "kb": 2, "packed": False, "n": 0}),
    ]
    experiment = Experiment(read(run(), *records).cases)
    assert [len(each.variants) for each in experiment] == [2, 2, 2, 2, 0]
    assert next(iter(experiment)).label() == "shape=1x2 kb=2 packed=no"
    ran, skipped = experiment.by("shape")
    assert (ran.params, len(ran), skipped.best("cmm")) == ({"shape": [1, 2]}, 4, None)
    best = ran.best("cmm")
    assert (best.label(), best.label("n")) == ("kb=4 packed", "kb=4 packed n=0")
    assert best.ratio("cmm", "lib")["text"] == "0.80"
    assert [group.params for group in ran.by("packed")] == [
        {"shape": [1, 2], "packed": packed} for packed in (False, True)
    ]


def test_a_lone_case_and_no_case():
    (lone,) = Experiment([case({"kb": 2, "rot": False})])
    assert (lone.label("kb", "rot"), lone.label()) == ("kb=2", "dispatch=worker kb=2 rot=no")
    assert (Experiment([]).by("kb"), Experiment([]).best("op")) == ([], None)


def test_a_wrong_use_names_its_cause():
    with pytest.raises(ValueError, match="Did you mean 'shape'"):
        Experiment([case({"shape": 1})]).by("shap")
    with pytest.raises(ValueError, match="one probe"):
        Experiment([case(), case(probe="other")])
    with pytest.raises(ValueError, match="one unit"):
        Experiment([case({"n": 1}), card_case({"n": 2})]).best("op")


def test_a_ratio_spans_what_its_times_allow():
    ratio = ratio_of(pair({}, 20.0, 40.0, on_card()))
    assert (ratio["value"], ratio["unit"], ratio["text"]) == (0.5, "", "0.50 (0.45 to 0.55)")
    assert ratio["interval"] == pytest.approx([19 / 42, 21 / 38])
    assert [source["variant"] for source in ratio["of"]] == ["cmm", "lib"]


@pytest.mark.parametrize(
    "lib",
    [
        card_case(status="fail"),
        card_case(status="unchecked"),
        case(time=None),
        card_case(time={"method": "eager"}),
        card_case(time={"unit": "ms"}),
        card_case(us=0.0),
        card_case(spread=1.0),
        card_case(time={"value": float("nan")}),
    ],
)
def test_a_ratio_that_would_mean_nothing_is_none(lib):
    assert ratio_of([card_case(variant="cmm"), {**lib, "variant": "lib"}]) is None


def test_noise_fails_no_ratio_and_a_real_change_does(judge):
    old = pair({}, 20.0, 20.0, on_card())
    assert judge(old, pair({}, 20.6, 20.0, on_card())) == ["inconclusive"] * 3
    assert judge(old, pair({}, 22.0, 18.2, on_card())) == ["inconclusive"] * 3
    assert judge(old, pair({}, 20.0, 15.0, on_card())) == ["inconclusive", "faster", "worse"]


def test_times_of_unknown_scatter_give_figures_of_unknown_scatter(judge, read):
    old, new = (pair({}, us, 20.0, on_card(time={"interval": None})) for us in (21.0, 30.0))
    assert judge(old, new) == ["inconclusive"] * 3
    sides = [
        read(run(), cmm, lib, report(figures=[{"name": "d", "better": "lower", **gap}]))
        for cmm, lib in (old, new)
        for gap in [combine([cmm["time"]], minus=[lib["time"]])]
    ]
    assert [change.verdict for change in compare(*sides).figures] == ["inconclusive"]


def test_a_ratio_of_cycles_is_exact(judge):
    assert judge(pair({}, 3332, 4165), pair({}, 3332, 4165)) == ["same"] * 3
    assert judge(pair({}, 3332, 4165), pair({}, 3332, 3900)) == ["same", "faster", "worse"]


def test_the_size_is_small_only_on_fewer_cores_than_a_board_has():
    for grid, default in ((2, 2), "small"), ((8, 7), "model"), ((11, 10), "model"):
        target = Target("blackhole", grid, 8, True, 0)
        assert Param.size(target, "how big") == Param(default, "how big", ["model", "small"])
