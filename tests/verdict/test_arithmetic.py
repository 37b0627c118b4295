"""The default limits follow the ops of the call."""

from dataclasses import replace

import numpy as np
import pytest

from ttprobe._measure.verdict import Step
from verdict.numbers_model import bfloat16, block_float, check, check_stored, matmul_step, normal

X, NOISE = normal(64, 128), normal(64, 128, seed=1)
HIFI4, LOFI = matmul_step(), matmul_step("LoFi")
LONG = replace(matmul_step("HiFi2"), float32_sums=False, terms=5120)
MOVE = Step("ttnn.to_memory_config", "move", ("bfloat16",))


@pytest.mark.parametrize("computed", [0.98 * X, 1.02 * X, X + 0.02 * NOISE, X + 0.02])
def test_2_percent_fails_at_hifi4_and_passes_at_lofi(computed):
    message = check_stored(computed, X, steps=[MOVE, HIFI4]).message
    assert 'for ttnn.linear at HiFi4 with float32 sums (a tolerance such as "4%" overrides it)' in message
    assert check_stored(computed, X, steps=[HIFI4], tolerance="4%").passed
    assert check_stored(computed, X, steps=[LOFI]).passed


def test_one_lost_tile_of_160_fails_in_a_sum_of_one_sign():
    reference = 45 + 0.7 * X
    assert check_stored(reference, reference, steps=[HIFI4]).passed
    assert "scale error of -0.6" in check_stored(reference * 159 / 160, reference, steps=[HIFI4]).message


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [MOVE],
        [HIFI4, Step("ttnn.erf")],
        [HIFI4, Step("ttnn.gelu", "activation", approximate=True)],
        [HIFI4, Step("ttnn.subtract", "subtract")],
    ],
)
def test_the_dtypes_limits_stay_where_an_error_is_not_known(steps):
    assert check_stored(0.975 * X + 0.02 * NOISE, X, steps=steps).passed
    assert "limit of 4%;" in check_stored(X + 0.05 * NOISE, X, steps=steps).message


def test_a_few_values_that_may_cancel_keep_the_dtypes_limits():
    assert check_stored(1.02 * X[0, :3], X[0, :3], steps=[HIFI4]).passed


def test_long_sums_in_bfloat16_may_drift_and_say_so():
    drifted = 1.058 * X + 0.05 * NOISE
    verdict = check_stored(drifted, X, steps=[LONG])
    assert "passes because ttnn.linear at HiFi2 with bfloat16 sums of 5,120 terms" in verdict.remark
    assert check_stored(X + 0.02 * NOISE, X, steps=[LONG]).remark is None
    assert not check_stored(drifted, X, steps=[replace(LONG, terms=512)]).passed
    for fault in (1.05 * X + 0.015 * NOISE, 0.95 * X, X + 0.079 * NOISE, drifted + 0.079 * NOISE[::-1]):
        assert not check_stored(fault, X, steps=[LONG]).passed


def test_four_bit_weights_pass_against_their_unquantised_product():
    a, w = normal(64, 256), normal(256, 128, seed=1)
    computed, step = a @ block_float(w, 3), replace(LOFI, operands=("bfloat16", "bfloat4_b"))
    assert "of bfloat16 and bfloat4_b" in check_stored(computed, a @ w, steps=[step]).remark
    assert not check_stored(1.06 * computed, a @ w, steps=[step]).passed
    assert not check_stored(0.95 * a @ w, a @ w, steps=[step]).passed
    own_cast = Step("ttnn.typecast", "move", makes=("bfloat4_b",))
    assert not check_stored(computed, a @ w, steps=[own_cast, step]).passed


def test_a_maximum_must_be_one_of_its_inputs():
    reference = bfloat16(X)
    computed = reference.copy()
    computed[0, np.abs(reference[0]) > 1.5] *= 0.98
    steps = [Step("ttnn.max", "select", ("bfloat16",))]
    assert check(computed, reference).passed
    assert "only picks or moves values" in check(computed, reference, steps=steps).message
    assert check_stored(X + 0.005 * NOISE, X, steps=steps).passed
