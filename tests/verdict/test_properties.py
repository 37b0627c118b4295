"""The figures against their plain definitions, on generated outputs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ttprobe._measure.verdict.number_formats import FLOATS
from ttprobe_report.failure import render_failure
from verdict.numbers_model import STORE, bfloat16, check, check_stored, normal

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**32 - 1)
shapes = st.tuples(st.integers(2, 200), st.integers(2, 200)) | st.sampled_from([(40_001,), (3, 7, 50)])


@quick
@given(seeds, shapes, st.floats(1e-3, 3), st.sampled_from([0, 1, 1e6]))
def test_figures_match_their_definitions(seed, shape, noise, mean):
    reference = mean + normal(*shape, seed=seed)
    values = (reference + noise * normal(*shape, seed=seed + 1)).astype(np.float32)
    accuracy = check(values, reference, "float32").accuracy
    error = values - reference
    assert accuracy["pcc"] == pytest.approx(np.corrcoef(values.ravel(), reference.ravel())[0, 1], abs=1e-9)
    assert accuracy["rel_l2"] == pytest.approx(np.sqrt(np.sum(error**2) / np.sum(reference**2)), rel=1e-9)
    assert accuracy["max_abs"] == np.abs(error).max()
    assert accuracy["differing"] == np.count_nonzero(values != reference.astype(np.float32))
    assert accuracy["elements"] == reference.size


@quick
@given(seeds, shapes, st.sampled_from(list(STORE)))
def test_a_stored_reference_is_exact(seed, shape, store):
    reference = normal(*shape, seed=seed).astype(np.float32).astype(np.float64)
    verdict = check_stored(reference, reference, store)
    assert verdict.passed
    assert (verdict.accuracy["differing"], verdict.accuracy["max_ulp"]) == (0, 0)


@quick
@given(seeds, st.integers(-90, 90), st.floats(0, 0.08))
def test_the_verdict_does_not_depend_on_the_unit(seed, exponent, noise):
    reference = normal(40, 40, seed=seed)
    values = bfloat16(reference + noise * reference.T)
    plain, scaled = check(values, reference), check(np.ldexp(values, exponent), np.ldexp(reference, exponent))
    assert scaled.passed == plain.passed
    assert {**scaled.accuracy, "max_abs": 0} == pytest.approx({**plain.accuracy, "max_abs": 0})


@quick
@given(seeds, st.integers(0, 149), st.integers(0, 199), st.sampled_from([-1, 1]))
def test_any_one_element_off_by_a_typical_value_is_found(seed, row, column, sign):
    reference = normal(150, 200, seed=seed)
    computed = reference + 0.01 * reference[::-1]
    computed[row, column] += sign * np.abs(reference).mean()
    assert check_stored(computed, reference).message.endswith(f"at [{row}, {column}]")


@quick
@given(arrays(np.float64, (2, 3, 5), elements=st.floats()), st.sampled_from(list(FLOATS)))
def test_any_values_give_strict_json_and_match_themselves(pair, dtype):
    assert check(pair[1], pair[1], "float64").passed
    for tolerance in ("default", "exact", "1ulp", "5%"):
        verdict = check(pair[0], pair[1], dtype, tolerance)
        assert verdict.passed or render_failure(verdict.failure)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_float64_of_extreme_size(unit):
    reference = unit * normal(32, 32)
    assert check(reference * 1.5, reference, "float64").accuracy["rel_l2"] == pytest.approx(0.5)


def test_inputs_of_any_layout_are_left_unchanged():
    reference = normal(64, 48).T
    values = np.asfortranarray(2 * reference)
    values[0, 0] = np.nan
    reference.flags.writeable = values.flags.writeable = False
    assert check(values, reference, "bfloat8_b").failure["worst"][0]["index"] == [0, 0]
