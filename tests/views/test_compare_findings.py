"""What instruments found, in `probe compare`."""

import pytest

from ttprobe import UsageError
from ttprobe_report.compare.matching import compare
from views.samples import CARD, case, hazard, measurement, run, unrun


def side(instruments, *measured, **fields):
    return [run(**{"with": instruments}), case(measurements=list(measured), **fields)]


@pytest.fixture
def judge(read):
    def judge(old, new, **options):
        comparison = compare(read(*old), read(*new), **options)
        verdicts = [change.verdict for change in comparison.measurements]
        assert comparison.regressed == bool({"worse", "slower", "vanished"} & set(verdicts))
        return verdicts

    return judge


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (measurement(100), {"value": 102}, "same"),
        (measurement(100), {"value": 103}, "worse"),
        (measurement(0), {"value": 0}, "same"),
        (measurement(0), {"value": 1}, "worse"),
        (measurement(0, unit="cycles"), {"value": 1}, "slower"),
        (measurement(500, unit="cycles"), {"value": 540}, "slower"),
        (measurement(4, better="higher"), {"value": 5}, "better"),
        (measurement(4, better=None), {"value": 5}, "changed"),
        (measurement(20, interval=[19, 21]), {"value": 21, "interval": [20, 22]}, "inconclusive"),
        (measurement(1, unit="KiB"), {"value": 1024, "unit": "B"}, "vanished"),
        (measurement(4), {"better": None}, "worse"),
        (measurement(4), {"value": 9, "better": "higher"}, "worse"),
        (measurement(4), {"value": None}, "worse"),
        (measurement(4), {"value": float("nan")}, "worse"),
        (measurement(4, better=None), {"value": None}, "changed"),
        (measurement(None), {"value": None}, "same"),
        (measurement(None), {"value": 4}, "changed"),
    ],
)
def test_values(judge, old, new, verdict):
    assert judge(side(["count"], old), side(["count"], old | new)) == [verdict]


@pytest.mark.parametrize(
    ("old", "owner", "new", "failed", "verdict"),
    [
        (["count"], None, ["count"], [], "vanished"),
        (["count"], None, ["count", "other"], [], "vanished"),
        (["count"], None, ["count"], ["count"], "vanished"),
        (["count"], None, None, ["count"], "vanished"),
        (["count"], None, None, [], "absent"),
        (["count"], None, ["other"], ["other"], "absent"),
        (["count", "other"], "count", ["count"], [], "vanished"),
        (["count", "other"], "count", ["other"], ["other"], "absent"),
    ],
)
def test_a_missing_one_counts_unless_its_instrument_was_off(judge, old, owner, new, failed, verdict):
    before = side(old, measurement(4), measured_by={"programs": owner})
    assert judge(before, side(new, failed_instruments=failed)) == [verdict]


def test_one_that_is_new_or_not_gated_never_counts(judge):
    assert judge(side(["count"], measurement(4, better=None)), side(["count"])) == ["absent"]
    assert judge([run(), case()], side(["count"], measurement(4))) == ["new"]
    assert judge([run(), unrun(status="error")], side(["count"], measurement(4))) == ["new"]


def test_a_name_that_two_instruments_share_stays_with_its_instrument(judge):
    owners = {"programs": "a", "b.programs": "b"}
    both = side(["a", "b"], measurement(1), measurement(9, "b.programs"), measured_by=owners)
    alone = side(["b"], measurement(9), measured_by={"programs": "b"})
    assert judge(both, alone) == ["absent", "same"]
    assert judge(alone, both) == ["same", "new"]


def test_without_times_the_others_are_still_judged(judge):
    def measured(value):
        return [measurement(value, unit, unit) for unit in ("us", "µs", "cycles/tile", "GB/s", "bytes")]

    old, new = side(["i"], *measured(1), time=None), side(["i"], *measured(99), time=None, device=CARD)
    assert judge(old, new, times=False) == ["worse"]
    assert judge(old, new, times=False, threshold=100) == ["same"]
    with pytest.raises(UsageError, match="cannot be compared"):
        judge(old, new)


def test_the_output_has_both_values_and_says_why_one_is_absent(probe, write):
    write("old.jsonl", *side(["count"], measurement(4), measurement(2, "wait", "us")))
    write("more.jsonl", *side(["count"], measurement(5), measurement(2, "wait", "us")))
    write("off.jsonl", *side(None))
    more, off = (probe("compare", "old.jsonl", name) for name in ("more.jsonl", "off.jsonl"))
    assert (more.exit_code, off.exit_code) == (1, 0)
    assert "programs worse 4 5 +25.0% wait same 2 2 us (simulated)" in " ".join(more.stdout.split())
    assert more.stdout.endswith("Regression. Results: 1 same. Measurements: 1 worse, 1 same.\n")
    assert "programs absent 4 NEW ran without count" in " ".join(off.stdout.split())
    assert "An absent measurement does not count" in off.stdout


def test_a_new_hazard_is_noted_though_the_status_stays(read):
    old = side(["i"], status="xfail", hazards=[hazard(), hazard("many", "101", None)])
    new = side(["i"], status="xfail", hazards=[hazard(), hazard("many", "150", None), hazard("race", "lost")])
    (change,) = compare(read(*old), read(*new)).cases
    notes = ["still xfail", "new hazard race: lost [writer.cpp:10]", "changed hazard many: 150"]
    assert (change.verdict, change.details) == ("changed", notes)
    assert compare(read(*old), read(*old)).cases[0].verdict == "same"
