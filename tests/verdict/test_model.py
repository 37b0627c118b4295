"""The default limits follow the ops of the call and the reference, and never the output."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from ttprobe.plugin import Precision, measure_precision
from verdict.numbers_model import bfloat16, block_float, check, check_stored, matmul_op, normal, softmax

X, NOISE = normal(64, 128), normal(64, 128, seed=1)
HIFI4, LOFI = matmul_op(), matmul_op("LoFi")
LONG = replace(HIFI4, noise=0.045, gain=(0, 0.051), name="a long sum")
MOVE = Precision(operands=("bfloat16",), name="ttnn.pad")
FLOAT32 = Precision(noise=1e-6, gain=(-1e-6, 1e-6), operands=("float32",), name="ttnn.multiply")


@pytest.mark.parametrize("computed", [0.98 * X, X + 0.015 * NOISE])
def test_an_error_fails_at_hifi4_and_passes_at_lofi(computed):
    message = check_stored(computed, X, ops=[MOVE, HIFI4]).message
    assert 'for ttnn.linear at HiFi4 (a tolerance such as "4%" overrides it)' in message
    assert check_stored(computed, X, ops=[HIFI4], tolerance="4%").passed
    assert check_stored(computed, X, ops=[LOFI]).passed


def test_one_lost_tile_of_160_fails_in_a_sum_of_one_sign():
    reference = 45 + 0.7 * X
    assert check_stored(reference, reference, ops=[HIFI4]).passed
    assert "scale error of -0.6" in check_stored(reference * 159 / 160, reference, ops=[HIFI4]).message


@pytest.mark.parametrize("ops", [[], [None], [MOVE, None], [HIFI4, None, None, None]])
def test_unknown_ops_get_one_allowance_between_them(ops):
    assert check_stored(0.975 * X + 0.02 * NOISE, X, ops=ops).passed
    assert "limit of 3% of noise" in check_stored(X + 0.05 * NOISE, X, ops=ops).message


def test_a_gain_and_a_noise_that_each_fail_do_not_excuse_each_other():
    verdict = check_stored(1.05 * X + 0.047 * NOISE, X, ops=[LONG])
    assert "passes because a long sum can cause it" in verdict.remark
    assert check_stored(X + 0.02 * NOISE, X, ops=[LONG]).remark is None
    for fault in (1.06 * X, X + 0.06 * NOISE, 1.06 * X + 0.06 * NOISE, 0.98 * X):
        assert not check_stored(fault, X, ops=[LONG]).passed


def faults(reference, chance):
    """An error of each kind."""
    size, shape = np.sqrt(np.mean(reference**2)), reference.shape
    row, column = chance.integers(shape)

    def within(place):
        error = np.zeros(shape)
        error[place] = size * chance.standard_normal(shape)[place]
        return error

    kinds = {
        "gain": reference,
        "offset": np.full(shape, size),
        "noise": within(np.s_[:]),
        "tile": within(np.s_[:32, 32:]),
        "row": within(np.s_[row]),
        "element": within(np.s_[row, column]),
    }
    return {kind: error * chance.choice([-1, 1]) for kind, error in kinds.items()}


def least_that_fails(error, passes):
    low, high = 1e-5, 1e3
    while high > 1.03 * low:
        middle = np.sqrt(low * high)
        low, high = (middle, high) if passes(middle * error) else (low, middle)
    return high * error


SLOW_SEEDS = itertools.product(([], [HIFI4], [LOFI], [LONG]), ("bfloat16", "bfloat8_b", "float32"))


@pytest.mark.parametrize(
    ("seed", "ops", "store"),
    [
        (0, [LONG], "bfloat16"),
        *(pytest.param(seed, *each, marks=pytest.mark.slow) for seed, each in enumerate(SLOW_SEEDS, 1)),
    ],
)
def test_a_second_fault_never_turns_a_fail_into_a_pass(seed, ops, store):
    """Each fault is barely over its limit, where the least allowance for another would show."""
    chance = np.random.default_rng(seed)
    reference = chance.standard_normal((32, 64)) * (np.logspace(-1, 1, 32)[:, None] if seed % 2 else 1)

    def passes(error):
        return check_stored(reference + error, reference, store, ops=ops).passed

    wrong = {kind: 1.2 * least_that_fails(each, passes) for kind, each in faults(reference, chance).items()}
    assert not any(map(passes, wrong.values()))
    for first, second in itertools.permutations(wrong, 2):
        assert not passes(wrong[first] + wrong[second]), (first, second)
        # A small one may take away a part of the first, but not with both of its signs.
        for small in (0.3 * wrong[second], 0.7 * wrong[second]):
            assert not (passes(wrong[first] + small) and passes(wrong[first] - small)), (first, second)


def test_four_bit_weights_pass_against_their_unquantised_product():
    a, w = normal(64, 256), normal(256, 128, seed=1)
    computed, op = a @ block_float(w, 3), replace(HIFI4, operands=("bfloat16", "bfloat4_b"))
    assert "passes because" in check_stored(computed, a @ w, ops=[op]).remark
    assert not check_stored(1.06 * computed, a @ w, ops=[op]).passed
    assert not check_stored(0.95 * a @ w, a @ w, ops=[op]).passed


def test_no_arithmetic_excuses_over_a_tenth_and_its_cause_is_named():
    coarse = replace(HIFI4, noise=0.3, uneven=3, cause="LoFi", name="ttnn.linear")
    verdict = check_stored(X + 0.25 * NOISE[0], X, ops=[coarse])
    assert "caused by LoFi: on these inputs ttnn.linear loses that much" in verdict.message
    assert verdict.failure["pattern"] is None
    assert "LoFi" not in check_stored(X + 2 * NOISE, X, ops=[coarse]).message
    assert check_stored(X + 0.25 * NOISE, X, ops=[coarse], tolerance="30%").passed


@pytest.mark.parametrize("store", ["bfloat16", "float32", "bfloat8_b"])
def test_an_op_that_only_moves_values_is_exact(store):
    ops = [replace(MOVE, operands=(store,))]
    reference = block_float(X, 7).astype(np.float64)
    assert check_stored(reference, reference, store, ops=ops).passed
    computed = reference.copy()
    computed[3, 5] *= 1 + {"bfloat16": 2**-7, "float32": 2**-23, "bfloat8_b": 0.1}[store]
    message = check_stored(computed, reference, store, ops=ops).message
    assert message.startswith("1 of 8,192 elements differ, and ttnn.pad only moves or picks values (a tol")
    assert message.endswith("at [3, 5]")


def test_a_move_may_round_what_its_dtypes_cannot_hold():
    assert check(bfloat16(X), X, "float32", ops=[MOVE]).passed
    assert not check(bfloat16(X * 1.01), X, "float32", ops=[MOVE]).passed
    assert check(
        block_float(block_float(X.T, 7).T, 7), X, "bfloat8_b", ops=[replace(MOVE, operands=("bfloat8_b",))]
    ).passed
    assert check(np.float32([0, 1]), np.array([1e-40, 1]), ops=[MOVE]).passed


def test_float32_is_held_to_its_own_precision_at_every_size():
    reference = X * 10 ** (8 * NOISE)
    assert check_stored(reference, reference, "float32", ops=[FLOAT32]).passed
    for fault in (1.0001 * reference, bfloat16(reference), np.where(np.abs(reference) < 1e-20, 0, reference)):
        assert not check_stored(fault, reference, "float32", ops=[FLOAT32]).passed


def test_the_few_values_that_carry_the_norm_are_not_diluted():
    reference = softmax(8 * normal(256, 512))
    assert not check_stored(
        reference * (1 + 0.06 * normal(256, 512, seed=1) * (reference > 0.3)), reference
    ).passed


def test_a_later_op_magnifies_the_noise_of_an_earlier_one():
    computed = X + 0.04 * NOISE
    assert not check_stored(computed, X, ops=[HIFI4, HIFI4]).passed
    assert check_stored(computed, X, ops=[HIFI4, replace(HIFI4, condition=10)]).passed


def test_a_measured_precision_fits_its_values_closely():
    computed = 0.98 * X + 0.01 * NOISE
    found = measure_precision(computed, X, "line")
    assert found.gain == (pytest.approx(-0.02, abs=0.001), 0)
    assert check(computed, X, "float32", ops=[found]).passed
    assert not check(0.98 * X + 0.012 * NOISE, X, "float32", ops=[found]).passed


@pytest.mark.parametrize("fields", [{"noise": np.nan}, {"gain": (0.01, 0.02)}, {"scale": "row"}])
def test_a_precision_that_would_break_the_checks_is_refused(fields):
    with pytest.raises(ValueError, match="exact result"):
        Precision(**fields)


def test_a_transposed_block_format_keeps_the_steps_of_its_outliers():
    reference = (X * np.where(np.arange(128) % 50 == 7, 12, 1)).T
    ops = [replace(MOVE, operands=("bfloat8_b",))]
    assert check_stored(block_float(reference.T, 7).T, reference, "bfloat8_b", ops=ops).passed


@pytest.mark.parametrize("store", ["bfloat4_b packed", "bfloat4_b", "bfloat8_b"])
def test_noise_may_move_a_block_to_another_exponent(store):
    reference = normal(256, 512)
    computed = reference + 0.004 * normal(256, 512, seed=1)
    assert check_stored(computed, reference, store, ops=[matmul_op("HiFi2")]).message is None
