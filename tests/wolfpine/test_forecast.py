"""How long a case will take: the worker's forecast, and what the server makes of it."""

import json
from types import SimpleNamespace

import pytest

from ttprobe import Skip, Work
from ttprobe_wolfpine import exchange
from ttprobe_wolfpine.forecast import Forecast
from ttprobe_wolfpine.server import time_left

FC2 = Work(2 * 192 * 5120 * 1280, 5120 * 1280 * 17 // 16, cores=60, fidelity="HiFi2")
CUBE = Work(2 * 8192**3, 0, fidelity="HiFi2")


@pytest.fixture(autouse=True)
def _usual_limit(monkeypatch):
    monkeypatch.delenv("TTPROBE_WOLFPINE_LIMIT", raising=False)


def forecast(calls=2, **works):
    return Forecast(1, works, calls, held=4000, cores=70)


def test_a_model_size_layer_runs_and_its_first_call_corrects_the_guess():
    case = forecast(cmm=FC2, lib=FC2)
    case.begin_call("cmm")
    guess = case.outlook("cmm")
    assert (guess["a_call"], guess["calls"], guess["others"]) == (2_048_000, 2, 4_096_000)
    case.end_call("cmm", 1_500_000)
    assert (case.outlook("cmm")["a_call"], case.outlook("cmm")["calls"]) == (1_500_000, 1)


def test_a_variant_of_hours_is_refused_and_the_others_run():
    case = forecast(huge=CUBE, small=None)
    with pytest.raises(Skip, match=r"it would take about 12 hours.*LIMIT=25$"):
        case.begin_call("huge")
    case.begin_call("small")
    assert case.outlook("small")["others"] == 0


def test_the_variable_admits_it(monkeypatch):
    monkeypatch.setenv("TTPROBE_WOLFPINE_LIMIT", "13")
    case = forecast(huge=CUBE)
    case.begin_call("huge")
    assert case.outlook("huge")["calls"] == 2


def test_repeats_are_foreseen_but_never_refused():
    case = forecast(calls=200, cmm=FC2)
    case.begin_call("cmm")
    assert case.outlook("cmm")["calls"] == 200


def test_an_endless_row_of_launches_is_ended(tmp_path):
    left = time_left.TimeLeft(tmp_path)
    for _ in range(288):
        left.begin_launch()
        assert not left.has_overrun(1)
        left.end_launch(10**6)
    assert left.has_overrun(1)


def test_many_variants_count_together():
    with pytest.raises(Skip, match=r"about 2\.8 hours"):
        forecast(**{f"v{number}": FC2 for number in range(100)})


def test_the_time_left_follows_the_speed_that_was_seen(tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(time_left, "time", clock)
    outlook = {"case": 1, "call": "a 2", "a_call": 1000, "calls": 2, "others": 4000}
    (tmp_path / exchange.OUTLOOK).write_text(json.dumps(outlook))
    left = time_left.TimeLeft(tmp_path)
    left.begin_launch()
    assert left.text(10) == ""
    clock.monotonic = lambda: 60
    assert left.text(500) == ", with about 11 min of the case left"
    assert left.text(2000) == ", with at least 3 min of the case left"
