"""What passes and what fails when a probe names no tolerance."""

import numpy as np
import pytest

from ttprobe._contract.tolerance import Tolerance
from ttprobe._measure.verdict import Output, judge
from verdict.numbers_model import (
    STORE,
    bfloat16,
    block_float,
    check,
    check_stored,
    matmul_op,
    normal,
    softmax,
)

X = normal(128, 256)
NOISE = normal(128, 256, seed=1)
FINE = ["float32", "float16", "bfloat16", "bfloat8_b"]


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.79788 * (x + 0.044715 * x**3)))


OPS = {
    "plain": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "sparse": lambda x: np.maximum(x - 2, 0),
    "exp": lambda x: np.exp(2 * x),
    "softmax": lambda x: softmax(3 * x),
    "mostly negative gelu": lambda x: gelu(3 * x - 3),
    "rows of many scales": lambda x: x * np.logspace(-2, 1.5, len(x))[:, None],
    "a few large columns": lambda x: x * np.where(np.arange(x.shape[1]) % 50, 1, 80),
    "narrow range": lambda x: 100 + x / 1000,
}


@pytest.mark.parametrize("store", STORE)
@pytest.mark.parametrize("op", OPS)
def test_right_outputs_with_1_percent_of_noise_pass(op, store):
    assert check_stored(OPS[op](X + 0.01 * NOISE), OPS[op](X), store).message is None


def test_bfloat16_rounding_passes_with_no_element_differing():
    verdict = check_stored(X.astype(np.float32), X.astype(np.float32))
    assert verdict.passed
    assert (verdict.accuracy["differing"], verdict.accuracy["max_ulp"]) == (0, 0)


@pytest.mark.parametrize("store", FINE)
def test_bfp8_hifi2_matmul_passes_against_the_unquantised_product(store):
    a, w = normal(64, 1024), normal(1024, 128, seed=1) / 32
    # HiFi2 drops the last mantissa bit of one operand.
    cut = (bfloat16(a).view(np.uint32) & np.uint32(0xFFFE0000)).view(np.float32)
    verdict = check_stored(cut @ block_float(w, 7), a @ w, store)
    assert verdict.passed
    assert verdict.accuracy["rel_l2"] > 0.007


@pytest.mark.parametrize("reference", [X, np.abs(X) + 1], ids=["signed", "positive"])
@pytest.mark.parametrize("store", ["bfloat16", "bfloat8_b", "bfloat4_b packed"])
def test_lofi_noise_and_shrink_pass(store, reference):
    assert check_stored(0.98 * reference + 0.022 * NOISE, reference, store).passed


@pytest.mark.parametrize("store", STORE)
@pytest.mark.parametrize("value", [0.0, 0.1, 0.99, 1.0, -3.7])
def test_constant_outputs_pass_with_no_pcc(value, store):
    verdict = check_stored(np.full((32, 48), value), np.full((32, 48), value), store)
    assert verdict.passed
    assert verdict.accuracy["pcc"] is None


def test_nan_and_inf_pass_where_the_reference_has_them():
    reference = X.copy()
    reference[0, :3] = np.nan, np.inf, -np.inf
    verdict = check_stored(reference, reference)
    assert verdict.passed
    assert verdict.accuracy["rel_l2"] < 0.002
    assert check_stored(np.full(4, np.nan), np.full(4, np.nan)).passed


def test_overflow_passes_only_where_the_reference_rounds_to_inf():
    assert check(np.float32([1, -np.inf]), np.array([1, -7e4]), "float16").passed
    assert not check(np.float32([1, np.inf]), np.array([1, 65510.0]), "float16").passed


@pytest.mark.parametrize("store", STORE)
@pytest.mark.parametrize("gain", [-1, 0.5, 0.85, 0.95, 1.05, 1.2, 2])
def test_scale_errors_fail(gain, store):
    # Unless the ops are known to make less noise, this one looks like the packer's truncation.
    ops = [matmul_op()] if (gain, store) == (0.85, "bfloat4_b") else []
    assert not check_stored(gain * X, X, store, ops=ops).passed


@pytest.mark.parametrize("store", STORE)
@pytest.mark.parametrize("offset", [-0.05, 0.05, 1])
def test_offset_errors_fail(offset, store):
    assert not check_stored(X + offset, X, store).passed
    sparse = np.maximum(X, 0)
    ops = [matmul_op()] if "bfloat4_b" in store else []  # it rounds the offset of the zeros away
    assert not check_stored(sparse + offset * np.sqrt(np.mean(sparse**2)), sparse, store, ops=ops).passed


@pytest.mark.parametrize("fault", [lambda x: 1.05 * x, lambda x: x + 0.05, lambda x: 0 * x])
def test_a_right_outlier_hides_no_error_in_the_rest(fault):
    reference, computed = X.copy(), fault(X)
    reference[3, 3] = computed[3, 3] = 1e9
    assert not check_stored(computed, reference).passed


@pytest.mark.parametrize(
    ("actual", "expected"),
    [(np.nan, 1), (np.inf, 1), (-np.inf, np.inf), (1, np.nan), (1, np.inf), (np.nan, np.inf)],
)
def test_one_unmatched_nan_or_inf_fails(actual, expected):
    computed, reference = X.copy(), X.copy()
    computed[70, 9], reference[70, 9] = actual, expected
    verdict = check_stored(computed, reference)
    assert "NaN or inf" in verdict.message
    assert "at [70, 9]" in verdict.message
    assert verdict.accuracy["rel_l2"] is None


def test_all_inf_of_the_wrong_sign_fails():
    assert not check_stored(np.full((32, 32), np.inf), np.full((32, 32), -np.inf)).passed


@pytest.mark.parametrize("store", STORE)
@pytest.mark.parametrize("small", [1e-6, 1e-30])
def test_zeros_against_small_values_fail(small, store):
    assert "output is all zero" in check_stored(0 * X, small * X, store).message


def test_small_values_against_zeros_fail():
    assert "reference is all zero" in check_stored(1e-6 * X, 0 * X).message


@pytest.mark.parametrize("shape", [(256, 128), (128 * 256,), (128, 256, 1), (128, 1, 256)])
def test_another_shape_fails(shape):
    verdict = check_stored(X.reshape(shape), X)
    assert verdict.message == f"the output has shape {list(shape)} and the reference [128, 256]"
    assert verdict.accuracy is None


def test_leading_ones_do_not_count():
    assert check_stored(X[None, None], X).passed
    assert check_stored(X, X[None]).passed
    assert check(np.array(2.0), np.full((1, 1), 2.0)).passed


def test_empty_outputs_fail():
    assert "empty" in check(np.zeros((0, 32)), np.zeros((0, 32))).message
    assert not judge([], [], Tolerance()).passed


@pytest.mark.parametrize("outlier", [None, np.s_[300, 41], np.s_[:, 41], np.s_[301]], ids=str)
@pytest.mark.parametrize("place", [np.s_[288:320, 32:64], np.s_[300], np.s_[300, 40]], ids=str)
def test_one_tile_row_or_element_off_by_a_typical_value_fails(place, outlier):
    reference = normal(384, 384)
    computed = reference + 0.01 * reference[::-1]
    if outlier is not None:
        reference[outlier] = computed[outlier] = 1e7
    assert check_stored(computed, reference).passed
    computed[place] += np.median(np.abs(reference))
    assert not check_stored(computed, reference).passed


def test_one_wrong_value_of_a_very_sparse_output_fails():
    reference = np.zeros((600, 600))
    reference[[5, 77, 410], [500, 3, 222]] = 1.0, 2.0, 1e6
    computed = reference * 1.01
    assert check_stored(computed, reference).passed
    computed[77, 3] = 0
    assert "at [77, 3]" in check_stored(computed, reference).message


@pytest.mark.parametrize("store", FINE)
def test_wrong_bias_tiles_fail_although_pcc_is_over_099(store):
    product, bias = normal(32, 512), 0.1 * normal(512, seed=1)
    wrong_bias = np.concatenate([bias[:32], np.roll(bias[32:-32], 32), bias[-32:]])
    verdict = check_stored(product + wrong_bias + 0.008 * normal(32, 512, seed=2), product + bias, store)
    assert verdict.accuracy["pcc"] > 0.99
    assert verdict.accuracy["rel_l2"] == pytest.approx(0.13, abs=0.01)
    assert verdict.failure["tile_columns"] == {"count": 14, "of": 16, "ranges": [[1, 14]]}
    assert verdict.failure["pattern"]["kind"] == "column_offset"


@pytest.mark.parametrize("tolerance", ["default", "50%", "9ulp"])
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64"])
def test_integers_compare_exactly(dtype, tolerance):
    reference = np.full((4, 4), np.iinfo(dtype).max, dtype)
    values = reference.copy()
    assert check(values, reference, dtype, tolerance).passed
    values[1, 2] -= 1
    verdict = check(values, reference, dtype, tolerance)
    assert "at [1, 2]" in verdict.message
    assert (verdict.accuracy["differing"], verdict.accuracy["max_abs"]) == (1, 1)


def test_integers_against_a_float_reference():
    assert check(np.int32([1, 2]), np.array([1.0, 2.0]), "int32").passed
    for wrong in (2.25, np.nan, np.inf):
        assert not check(np.int32([1, 2]), np.array([1.0, wrong]), "int32").passed
    assert not check(np.int64([2**60 + 1]), np.array([2.0**60]), "int64").passed


def test_booleans():
    assert check(X > 0, X > 0, "bool").passed
    assert not check(X > 0, X > 0.001, "bool").passed


def test_each_of_several_outputs_is_checked():
    right, wrong = Output(bfloat16(X), "bfloat16"), Output(bfloat16(1.5 * X), "bfloat16")
    assert judge([right, right], [X, X], Tolerance()).passed
    verdict = judge([right, wrong, wrong], [X, X, X], Tolerance())
    assert verdict.message.startswith("output 1: ")
    assert verdict.message.endswith("(and 1 more of the 3 outputs)")
    assert verdict.failure["output"] == 1
    assert verdict.accuracy["rel_l2"] == pytest.approx(0.5, abs=0.001)
    assert verdict.accuracy["elements"] == 3 * X.size
    assert verdict.accuracy["outputs"][0]["rel_l2"] < 0.002
    assert judge([right], [X, X], Tolerance()).message == "the call returned 1 output(s) and the reference 2"


def test_what_cannot_be_checked_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'bfloat16'"):
        check(X, X, "bfloat_16")
    with pytest.raises(TypeError, match="reference must hold real numbers"):
        check(X, X * 1j)
