"""Faults that the rest of an output would dilute, and uneven errors that are no fault."""

import numpy as np
import pytest

from verdict.numbers_model import bfloat16, check, check_stored, cut, matmul_op, normal, softmax

X, NOISE, OTHER = (normal(256, 256, seed=seed) for seed in range(3))
COMPUTED = X + 0.004 * NOISE
CAUSAL = np.triu(np.full(X.shape, -1e9), 1)
PLACES = {
    "tile": (np.s_[32:64, 96:128], "in rows 32-63 (32 of 256) and columns 96-127 (32 of 256)"),
    "face": (np.s_[48:64, 16:32], "in rows 48-63 (16 of 256) and columns 16-31 (16 of 256)"),
    "row": (np.s_[77], "in row 77"),
    "column": (np.s_[:, 255], "in column 255"),
}


def with_fault(computed, place, fault):
    computed = computed.copy()
    computed[place] += fault[place]
    return computed


@pytest.mark.parametrize("store", ["bfloat16", "float32", "bfloat8_b"])
@pytest.mark.parametrize("noun", PLACES)
def test_a_region_is_held_to_the_limit_by_itself(noun, store):
    place, where = PLACES[noun]
    computed = with_fault(COMPUTED, place, 0.07 * OTHER)
    message = check_stored(computed, X, store).message
    assert message.startswith(f"one {noun} is off by")
    assert message.endswith(where)
    assert check_stored(computed, X, store, tolerance="4%").passed


def test_tiles_start_anew_with_each_matrix_of_a_batch():
    reference, computed = (values[:240].reshape(6, 40, 256) for values in (X, COMPUTED))
    computed = with_fault(computed, np.s_[3, 32:, :32], 0.07 * OTHER[:240].reshape(6, 40, 256))
    assert "rows 152-159 (8 of 240) and columns 0-31" in check_stored(computed, reference).message


def test_a_small_row_counts_where_errors_follow_the_values():
    scales = np.logspace(-2, 1, len(X))[:, None]
    computed = with_fault(X, 20, 0.2 * OTHER)
    assert check_stored(X * scales, X * scales, ops=[matmul_op()]).passed
    message = check_stored(computed * scales, X * scales, ops=[matmul_op()]).message
    assert message.endswith("in row 20"), message


SHAPES = {
    "plain": lambda x: x,
    "positive": np.abs,
    "row scales": lambda x: x * 10 ** np.sin(np.arange(len(x)))[:, None],
    "column scales": lambda x: x * 10 ** np.sin(np.arange(x.shape[1])),
    "sparse": lambda x: x * (np.abs(x) > 2),
    "unused rows": lambda x: x * (np.arange(len(x)) < 3)[:, None],
    "constant": lambda x: np.full(x.shape, 0.7),
}


@pytest.mark.parametrize("data", SHAPES)
@pytest.mark.parametrize(("fidelity", "bits"), [("LoFi", (7, 5)), ("HiFi2", (7, 8)), ("HiFi4", (8, 8))])
def test_right_matmuls_pass(fidelity, bits, data):
    for seed, (m, n) in enumerate([(1, 1), (3, 70), (33, 100), (128, 128)]):
        a, w = (bfloat16(SHAPES[data](x)) for x in (normal(m, 64, seed=seed), normal(64, n, seed=9)))
        computed = cut(a, bits[0]) @ cut(w, bits[1])
        assert check_stored(computed, a.astype(float) @ w, ops=[matmul_op(fidelity)]).message is None


@pytest.mark.parametrize("sharpness", [0.125, 0.4])
def test_causal_attention_passes_although_its_rows_differ_in_error(sharpness):
    q, k, v = (normal(256, 64, seed=seed) for seed in range(3))
    computed = bfloat16(softmax(bfloat16(q @ k.T) * sharpness + CAUSAL)) @ v
    assert check_stored(computed, softmax(q @ k.T * sharpness + CAUSAL) @ v).message is None


def test_a_quarter_of_the_rows_may_be_noisier_within_the_limit():
    assert check_stored(X + 0.026 * NOISE * (np.arange(256) % 4 == 0)[:, None], X).message is None


@pytest.mark.parametrize("mean", [np.array(100.0), 100 + 40 * NOISE[:1], 100 + 40 * NOISE[:, :1]])
def test_variation_around_a_large_mean(mean):
    reference = mean + 1.3 * X
    assert check_stored(reference * (0.98 + 0.005 * OTHER), reference).passed
    for lost in (mean + 0 * X, mean + 1.3 * OTHER):
        assert not check_stored(lost, reference).passed


def test_a_few_values_or_one_tile_around_a_large_mean():
    reference = bfloat16(0.99 - np.abs(X) / 100)
    assert "at [0, 9]" in check(with_fault(reference, (0, 9), np.full(X.shape, -0.06)), reference).message
    shuffled = with_fault(100 + X, PLACES["tile"][0], OTHER - X)
    assert check_stored(shuffled, 100 + X).message.startswith("one tile is off by 1.")


@pytest.mark.parametrize("store", ["bfloat16", "float32", "bfloat8_b"])
@pytest.mark.parametrize("value", [-100, -1e4, -3e38, 1e9])
def test_values_beside_a_finite_mask(value, store):
    mask = np.triu(np.full(X.shape, float(value)), 1)
    assert check_stored(COMPUTED + mask, X + mask, store).passed
    for wrong in (0 * X, 1.1 * X, with_fault(X, np.s_[224:, :32], 0.07 * OTHER)):
        assert not check_stored(wrong + mask, X + mask, store).passed


def test_lost_scores_are_not_said_to_be_unwritten():
    verdict = check_stored(CAUSAL, X + CAUSAL)
    assert verdict.message.startswith("relative error of 45.5% beside the mask of size 1e+09")
    assert "never written" not in verdict.message
    assert verdict.accuracy["elements"] == X.size


def test_a_cancelled_diagonal_is_not_taken_for_values_beside_a_mask():
    distances = (2048 + 60 * X[:64, :64]) * (1 - np.eye(64))
    assert check_stored(distances + 8 * NOISE[:64, :64], distances).passed
