"""The sampling code on modelled clocks; nothing here reads a real one."""

import json
import math
import random
import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from ttprobe._measure.median import median_of
from ttprobe._measure.sampling import (
    KEPT_SAMPLES,
    PRECISE,
    QUICK,
    Pair,
    choose_lengths,
    estimate_call_us,
    measure,
)

model = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "clock_model.py")))


def timed(call_us, policy=PRECISE, lengths=(2, 20), **options):
    clock = model.Clock(call_us, random.Random(0), **options)
    record = measure({"op": Pair(*lengths, clock.run)}, policy, clock.now)["op"]
    json.dumps(record, allow_nan=False)
    assert 0 <= record["min"] <= record["value"]
    assert record["interval"][0] <= record["value"] <= record["interval"][1]
    return record, clock


@pytest.mark.parametrize("call_us", [2, 200])
def test_no_bias_and_honest_intervals(call_us):
    summary = model.sampled(call_us, trials=200)
    assert abs(summary.bias) < 0.005
    assert 0.90 <= summary.coverage <= 0.99


def test_the_best_of_three_keeps_a_tenth_of_the_fixed_cost():
    assert model.best_of_three(2, trials=50)[0] == pytest.approx(3 / 2, abs=0.1)


def test_stops_at_the_precision():
    record, _ = timed(100)
    assert (record["stopped"], record["noisy"], record["unit"]) == ("precision", False, "us")
    assert record["interval"] == pytest.approx([record["value"]] * 2, rel=0.005)
    assert record["min"] == pytest.approx(100, rel=0.1)
    assert record["lengths"] == [2, 20]
    assert timed(100, QUICK)[0]["count"] < record["count"] / 3


def test_stops_at_the_budget_and_flags_noise():
    record, clock = timed(100, noise=0.3)
    assert (record["stopped"], record["noisy"]) == ("budget", True)
    assert clock.time_s == pytest.approx(PRECISE.warmup_s + PRECISE.budget_s, abs=0.02)
    assert len(record["samples"]) == KEPT_SAMPLES < record["count"]


def test_a_slow_op_overruns_the_budget_only_for_an_interval():
    record, _ = timed(1e6)
    assert (record["count"], record["stopped"]) == (6, "budget")
    record, _ = timed(1e6, replace(QUICK, min_samples=1))
    assert (record["count"], record["noisy"]) == (1, True)


def test_drift_is_flagged_even_when_the_interval_is_narrow():
    record, _ = timed(100, replace(PRECISE, min_samples=400), drift_per_s=0.04)
    assert record["interval"] == pytest.approx([record["value"]] * 2, rel=0.01)
    assert record["noisy"]


def test_a_call_lost_in_the_noise_gets_an_upper_bound():
    record = measure({"op": Pair(1, 10, lambda length: 30e-6)}, QUICK, now=lambda: 0.0)["op"]
    assert (record["value"], record["interval"], record["noisy"]) == (3, [0, 3], True)


def test_variants_alternate_so_drift_leaves_their_ratio():
    clock = model.Clock(100, random.Random(0), drift_per_s=0.2)
    order = []

    def variant(name, cost):
        return Pair(2, 20, lambda length: order.append(name) or clock.run(cost * length))

    times = measure({"a": variant("a", 1), "b": variant("b", 2)}, PRECISE, clock.now)
    assert order == ["a", "a", "b", "b"] * (len(order) // 4)
    assert times["b"]["value"] / times["a"]["value"] == pytest.approx(2, rel=0.01)


def test_cold_replays_are_not_sampled():
    clock = model.Clock(100, random.Random(0))
    pair = Pair(2, 20, lambda length: clock.run(length * (10 if clock.time_s < 0.04 else 1)))
    assert max(measure({"op": pair}, PRECISE, clock.now)["op"]["samples"]) < 400


def test_a_failing_replay_propagates():
    with pytest.raises(ZeroDivisionError):
        measure({"op": Pair(1, 2, lambda length: length / 0)}, QUICK)
    assert measure({}, QUICK) == {}


@pytest.mark.parametrize("longest", [2, 3, 64, 10_000])
@pytest.mark.parametrize("call_us", [0, 0.5, 20, 1e7])
def test_lengths_fit(call_us, longest):
    short, long = choose_lengths(call_us, longest, PRECISE)
    assert 1 <= short < long <= longest


def test_lengths_follow_the_op():
    assert choose_lengths(20, 1000, PRECISE) == (10, 100)
    assert choose_lengths(1e5, 1000, PRECISE) == (1, 4)


def test_the_estimate_drops_the_fixed_cost_and_stays_positive():
    assert estimate_call_us(Pair(1, 4, lambda length: (30 + 2 * length) * 1e-6)) == pytest.approx(2)
    assert estimate_call_us(Pair(1, 4, lambda length: 1e-3 / length)) > 0
    assert estimate_call_us(Pair(1, 4, lambda length: 0.0)) > 0


@pytest.mark.parametrize("count", [6, 7, 9, 30, 101, 500])
def test_the_interval_is_the_narrowest_that_covers_95_percent(count):
    def coverage(outside):
        return 1 - 2 * sum(math.comb(count, below) for below in range(outside + 1)) / 2**count

    _, low, high = median_of(range(count))
    assert low + high == count - 1
    assert coverage(low) >= 0.95 > coverage(low + 1)
