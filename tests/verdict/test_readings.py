"""Outputs on a mesh whose placement is a wrong label: partial sums, and what a transpose leaves."""

from dataclasses import replace

import numpy as np
import pytest

from ttprobe import Tolerance
from ttprobe._measure.verdict import Output, judge
from ttprobe._measure.verdict.readings import Held, put_together
from ttprobe.plugin import Precision
from verdict.numbers_model import STORE, bfloat16, matmul_op, normal
from verdict.test_chips import dealt

A, W = bfloat16(normal(64, 256)), bfloat16(normal(256, 96, seed=1))
PRODUCT = A.astype(np.float64) @ W
LINEAR, MOVE = matmul_op(), Precision(operands=("bfloat16",), name="ttnn.transpose")
SPLIT, GATHER = replace(LINEAR, splits_sums=True), replace(MOVE, crosses_chips=True)


def partial_sums(count):
    return [a @ w for a, w in zip(np.split(A, count, 1), np.split(W, count), strict=True)]


def verdict_of(mesh, label, values, ops, reference=PRODUCT, store="bfloat16"):
    stored = [STORE[store](each) for each in values]
    held = Held(mesh, list(enumerate(stored)), mesh, label)
    output = put_together(held, Output(stored[0], store.split()[0]), reference, ops)
    return judge([output], [reference], Tolerance(), ops)


@pytest.mark.parametrize("label", [(None, 1), (None, 0), (None, None), None])
@pytest.mark.parametrize(("count", "store"), [(2, "bfloat16"), (8, "bfloat16"), (8, "bfloat8_b")])
def test_partial_sums_are_added(label, count, store):
    verdict = verdict_of((1, count), label, partial_sums(count), [GATHER, SPLIT, MOVE], store=store)
    assert (verdict.message, verdict.passed) == (None, True)
    assert "partial sums, which were added" in verdict.remark


def test_a_wrong_partial_sum_names_the_chips_that_were_added():
    values = [each for half in partial_sums(2) for each in np.split(half, 3, 1)]
    assert verdict_of((2, 3), (1, 1), values, [SPLIT]).passed
    values[4][3, 5] += 50
    assert verdict_of((2, 3), (1, 1), values, [SPLIT]).message.endswith("at [3, 37], on chips 1, 4")


def test_replicas_of_partial_sums_must_agree():
    values = [each.copy() for each in partial_sums(2) for _ in range(2)]
    assert verdict_of((2, 2), (1, None), values, [SPLIT]).passed
    values[3][0, 0] *= 1.01
    assert "replicas differ" in verdict_of((2, 2), (1, None), values, [SPLIT]).message


def test_a_bias_that_each_chip_adds_fails():
    bias = normal(96, seed=2)
    values = [each + bias for each in partial_sums(2)]
    assert not verdict_of((1, 2), (None, 1), values, [SPLIT], PRODUCT + bias).passed


@pytest.mark.parametrize("ops", [[SPLIT, None], [SPLIT, GATHER], [LINEAR], []])
def test_an_op_that_should_finish_the_sum_cannot_pass_by_doing_nothing(ops):
    verdict = verdict_of((1, 2), (None, None), partial_sums(2), ops)
    assert not verdict.passed
    assert "The chips' values add up to the reference" in verdict.message
    assert not verdict_of((1, 2), (None, None), [PRODUCT / 2] * 2, ops).passed
    assert verdict_of((1, 2), (None, 1), [PRODUCT] * 2, ops).passed


@pytest.mark.parametrize(("mesh", "label"), [((1, 2), (None, 1)), ((2, 4), (0, 1)), ((2, 2), (0, 1))])
def test_a_transpose_keeps_its_inputs_label(mesh, label):
    whole = bfloat16(PRODUCT)
    values = [each.T.copy() for each in dealt(mesh, label, whole)]
    assert verdict_of(mesh, label, values, [MOVE], whole.T).passed
    values[1][0, 0] += 1
    assert verdict_of(mesh, label, values, [MOVE], whole.T).failure["chips"]["chips"] == [1]


def test_a_call_that_crosses_chips_is_held_to_a_label_that_fits():
    swapped = dealt((2, 2), (1, 0), bfloat16(PRODUCT))
    assert not verdict_of((2, 2), (0, 1), swapped, [GATHER], bfloat16(PRODUCT)).passed
