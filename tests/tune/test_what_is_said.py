"""The front, the gain and the cautions, from records alone."""

import pytest

from ttprobe.views.table import render_section
from ttprobe_tune.view import Tuning, tunings_of


def record(n, time, error=0.01, variant="mine", status="pass", interval=None, **fields):
    return {
        "run_id": "r",
        "case_id": str(n),
        "params": {"n": n},
        "variant": variant,
        "variants": ["mine", "lib"],
        "baseline": variant == "lib",
        "status": status,
        "message": None,
        "device": {"kind": "card", "simulated": False},
        "accuracy": {"rel_l2": error},
        "time": {"value": time, "unit": "us", "method": "trace", "interval": interval},
        **fields,
    }


def tuned(*records, **fields):
    return Tuning("", list(records), {"case_id": "1", "variant": "mine", "cases": 2, "space": 9, **fields})


def test_the_front_holds_what_passes_and_is_not_beaten_in_both():
    found = tuned(
        record(0, 10, 0.04),
        record(1, 10, 0.04),
        record(2, 11, 0.05),
        record(3, 12, 0.02),
        record(4, 15, 0.01),
        record(5, 20, 0),
        record(6, 5, 0.001, status="fail"),
        record(1, 1, 0, "lib"),
    )
    assert [each["params"]["n"] for each in found.front] == [1, 3, 4, 5]
    assert list(found.cautions()) == [
        f"The fastest, n=1 mine, is {factor} times less accurate than n={n} mine: rel L2 4.00e-02 against "
        f"{error}. That one takes {time} us."
        for factor, n, error, time in (("4.0", 4, "1.00e-02", 15), ("over three", 5, "0", 20))
    ]
    assert list(tuned(record(1, 10, 0.75), record(2, 11, 0.25)).cautions()) == []


@pytest.mark.parametrize(
    ("others", "said"),
    [
        ([record(1, 25, variant="lib")], "Gain over the baseline `lib`: 2.500x. It takes 25 us."),
        ([record(1, 5, variant="lib")], "0.500x. It takes 5 us, so it beats every candidate. Keep it."),
        ([record(1, 9, variant="lib", interval=[8, 11])], "which is too close to call."),
        ([record(1, 5, variant="lib", status="fail")], "over the baseline `lib`: its status is fail."),
        ([record(2, 12), record(2, 30, variant="lib")], "mine at 10 us."),
        ([record(2, 12), record(2, 30, variant="lib", shared=True)], "3.000x. It takes 30 us."),
        (
            [record(1, 20, variant="lib"), record(2, 12), record(2, 8, variant="lib")],
            "Another case's baseline beats every candidate: n=2 lib at 8 us.",
        ),
    ],
)
def test_the_gain_is_over_the_baseline_of_the_winners_own_case_unless_that_is_shared(others, said):
    assert list(tuned(record(1, 10), *others).verdict())[-1].endswith(said)


def test_a_probes_text_cannot_drive_the_terminal():
    found = tuned(
        record(1, 10), record(2, 9, status="error", message="\x1b[2J"), python="a = '\x1b'\r\nb = 2\n"
    )
    shown = render_section(found.section("table"), 100, colour=False)
    assert ("\x1b" in shown, "1 error: \\x1b[2J" in shown) == (False, True)
    assert shown.endswith("\na = '\\x1b'\nb = 2")


def test_a_later_search_replaces_one_whose_winner_it_weighed():
    cases = [record(1, 10), record(2, 9), record(3, 8, run_id="other")]
    old = {"type": "tune", "case_ids": ["1", "2"], "case_id": "1", "variant": "mine"}
    wider = {"type": "tune", "case_id": "3", "variant": "mine", "case_ids": ["1", "3"]}
    damaged = {"type": "tune", "case_id": ["?"], "case_ids": 7, "problem": 1}
    assert [each.records for each in tunings_of([old, damaged], cases)] == [cases[:2]]
    assert [each.result for each in tunings_of([old, wider], cases)] == [wider]
