"""Tolerances that a probe or the command line asks for, and bit-equality."""

import numpy as np
import pytest

from ttprobe._contract.errors import UsageError
from ttprobe._contract.tolerance import Tolerance, parse_tolerance
from ttprobe._measure.verdict import Output, differences, judge
from verdict.numbers_model import STORE, bfloat16, check, check_stored, normal

X = normal(64, 72).astype(np.float32).astype(np.float64)


@pytest.mark.parametrize(
    ("value", "tolerance"),
    [
        ("Exact", Tolerance(exact=True)),
        (" DEFAULT ", Tolerance()),
        ("2ulp", Tolerance(max_ulp=2)),
        ("2 ULP", Tolerance(max_ulp=2)),
        ("0.05", Tolerance(rel_l2=0.05)),
        ("5%", Tolerance(rel_l2=0.05)),
        (0.05, Tolerance(rel_l2=0.05)),
        (Tolerance(same_as="lib"), Tolerance(same_as="lib")),
    ],
)
def test_parsing(value, tolerance):
    assert parse_tolerance(value) == tolerance


@pytest.mark.parametrize("value", ["", "loose", "ulp", "-1ulp", "nan", "inf%", -0.1, True, None, [1]])
def test_nonsense_is_refused_with_the_forms_that_work(value):
    with pytest.raises(UsageError, match="'2ulp'"):
        parse_tolerance(value)


@pytest.mark.parametrize(
    "fields",
    [{"exact": True, "max_ulp": 1}, {"rel_l2": "5%"}, {"max_ulp": -1}, {"same_as": ""}, {"exact": 1}],
)
def test_impossible_fields_are_refused(fields):
    with pytest.raises(UsageError, match="tolerance"):
        Tolerance(**fields)


@pytest.mark.parametrize("store", STORE)
def test_exact_means_the_rounded_reference(store):
    assert check_stored(X, X, store, tolerance="exact").message is None
    assert not check_stored(X * 1.002, X, store, tolerance="exact").passed


@pytest.mark.parametrize("ulps", [1, 2, 40])
def test_ulp_limit(ulps):
    reference = 1 + np.abs(X) / 100
    values = bfloat16(reference)
    values[9, 3] += ulps / 128
    assert check(values, reference, tolerance=f"{ulps}ulp").accuracy["max_ulp"] == ulps
    assert check(values, reference, tolerance=f"{ulps}ulp").passed
    message = check(values, reference, tolerance=f"{ulps - 1}ulp").message
    assert message == f"error of {ulps} ULP is over the limit of {ulps - 1}; at [9, 3]"


def test_ulps_stop_shrinking_at_a_sixteenth_of_the_typical_value():
    reference = np.ones((32, 32))
    reference[0, 0] = 1e-12
    values = np.ones((32, 32), np.float32)
    values[0, 0] = 3 / 16 / 128
    assert check(values, reference).accuracy["max_ulp"] == 3


def test_sums_in_float32_rounded_once_are_within_one_ulp_despite_cancellation():
    terms = bfloat16(normal(200, 64, 100)) * (np.arange(100) < np.arange(200)[:, None, None] // 2)
    terms *= bfloat16(np.abs(normal(200, 1, 100, seed=1)))
    summed = terms.cumsum(axis=-1, dtype=np.float32)[..., -1]
    assert check_stored(summed, terms.sum(axis=-1, dtype=np.float64), tolerance="1ulp").passed


def test_block_formats_count_ulps_at_the_shared_exponent():
    reference = np.array([[64.0, 0.3, *[1.0] * 14, 0.5]])
    values = np.float32([[64, 2, *[1] * 14, 0.5]])
    assert check(values, reference, "bfloat8_b").accuracy["max_ulp"] == 2


@pytest.mark.parametrize("fault", [1.09 * X, X + 0.09, X + 0.09 * X[::-1], X + 0.9 * (X.min() == X)])
def test_a_looser_limit_loosens_every_default_check(fault):
    assert not check_stored(fault, X).passed
    assert check_stored(fault, X, tolerance="10%").passed


def test_a_looser_limit_still_has_limits():
    assert not check_stored(1.11 * X, X, tolerance="10%").passed
    assert not check_stored(X + 3 * (X.min() == X), X, tolerance="10%").passed
    assert not check_stored(np.where(X.min() == X, np.nan, X), X, tolerance="1000%").passed


@pytest.mark.parametrize("store", ["bfloat16", "bfloat4_b"])
def test_a_given_limit_is_held_against_the_recorded_figure(store):
    rel_l2 = check_stored(X, X, store).accuracy["rel_l2"]
    assert check_stored(X, X, store, tolerance=rel_l2 * 1.01).passed
    assert not check_stored(X, X, store, tolerance=rel_l2 * 0.99).passed


def test_both_limits_apply_when_both_are_given():
    assert "L2" in check_stored(X, X, tolerance=Tolerance(max_ulp=1, rel_l2=1e-4)).message
    assert "ULP" in check_stored(1.02 * X, X, tolerance=Tolerance(max_ulp=1, rel_l2=0.1)).message


def outputs(*rows, dtype="bfloat16"):
    return [Output(np.float32(row), dtype) for row in rows]


def test_bit_equality():
    assert differences(outputs([1, np.nan, np.inf]), outputs([[1, -np.nan, np.inf]])) is None
    assert (
        differences(outputs([1, 2]), outputs([1, 3]))
        == "1 of 2 elements differ, first at [1]: 2.0 against 3.0"
    )
    assert differences(outputs([1], [0.0]), outputs([1], [-0.0])).startswith("output 1: 1 of 1")
    assert differences(outputs([1, 2]), outputs([[1], [2]])) == "shape [2] against [2, 1]"
    assert differences(outputs([1]), outputs([1], dtype="float32")) == "dtype bfloat16 against float32"
    assert differences(outputs([1]), outputs([1], [1])) == "1 output(s) against 2"


def test_a_ulp_floor_holds_for_each_element():
    expected = np.array([[1.0, 2**-6, 2**-6]])
    output = Output((expected + np.array([0, 2**-9, 2**-9])).astype(np.float32), "bfloat16")

    def max_ulp(floor):
        return judge([output], [expected], Tolerance(max_ulp=1, ulp_floor=floor)).accuracy["max_ulp"]

    assert [max_ulp(floor) for floor in (0, 0.25, np.array([0, 0.25, 0.125]))] == [16, 1, 2]
    with pytest.raises(UsageError, match="reference's shape"):
        max_ulp(np.ones(2))
