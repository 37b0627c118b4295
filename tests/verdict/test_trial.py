"""What a variant asks of its outputs, and how a call's ops reach the verdict."""

from types import SimpleNamespace

import numpy as np
import pytest

from ttprobe import Tolerance, Variant
from ttprobe._contract.errors import ContractError
from ttprobe._system.error_text import reason
from ttprobe._worker import precision
from ttprobe._worker.trial import FIRST_CALL
from ttprobe._worker.variants import expect, make_trials
from ttprobe_report.columns import pcc_text
from verdict.numbers_model import check, matmul_op, normal

X = normal(32, 32).astype(np.float32)


def trial_of(result, reference, override=None, **options):
    trials = make_trials(Variant(lambda: result, **options), override, print, None)
    expect(reference, trials)
    return trials["op"]


def wrongness(*arguments, **options):
    trial = trial_of(*arguments, **options)
    trial.check(trial.call(), FIRST_CALL)
    return trial.wrongness()


@pytest.mark.parametrize("dtype", [np.float32, np.dtype("float32"), "float32", "ttnn.float32", ["FLOAT32"]])
@pytest.mark.parametrize("reference", [X, None])
def test_an_output_must_have_the_variants_dtype(dtype, reference):
    assert wrongness(X, reference, dtype=dtype) is None
    said = wrongness(X.astype(np.float16), reference, dtype=dtype)
    assert said == "the output is float16, and the Variant's dtype is float32"


def test_each_output_has_its_own_dtype():
    pair = X, np.int32([1])
    assert wrongness(pair, pair, dtype=(None, "int32")) is None
    assert wrongness(pair, pair, dtype="float32").startswith("output 1 is int32")
    assert "has a dtype for 1" in wrongness(pair, pair, dtype=["float32"])
    with pytest.raises(ContractError, match="Did you mean 'bfloat8_b'"):
        trial_of(X, X, dtype="bfloat8")


def test_the_ops_of_the_first_call_set_the_limit(monkeypatch):
    asked = []
    monkeypatch.setattr(precision, "precision_of", lambda op: asked.append(op) or matmul_op())
    op = SimpleNamespace(run=lambda: 0.98 * X, tensors=[])
    trials = make_trials(lambda: precision.run_recorded(op), None, print, None)
    expect(X, trials)
    trial = trials["op"]
    trial.call()
    trial.check(trial.call(), FIRST_CALL)
    assert ("at HiFi4" in trial.wrongness(), asked) == (True, [op])


def test_the_command_lines_tolerance_keeps_the_ties():
    tolerance = Tolerance(indices_into=np.ones((2, 1)), dim=0)
    assert wrongness(np.int32([1]), np.array([0]), "exact", tolerance=tolerance) is None


def test_extra_outputs_are_told_how_to_be_left_out():
    said = wrongness((X, (1, 64)), X)
    assert "The outputs are [32, 32], a number, a number" in said
    assert wrongness((X, (1, 64)), X, readback=eval(said.partition("readback=")[2][:-1])) is None


def test_too_little_small_l1_names_the_hook():
    refusal = (
        "TT_FATAL @ a.cpp:1: x\ninfo:\nOut of Memory: Not enough space to allocate 64 B {} buffer across"
    )
    assert "requires hook" in reason(RuntimeError(refusal.format("L1_SMALL")))
    assert "requires" not in reason(RuntimeError(refusal.format("L1")))


@pytest.mark.parametrize("seed", range(8))
def test_a_pcc_prints_as_1_only_where_it_is_1(seed):
    reference = normal(200, 100, seed=seed)
    values = reference.astype(np.float32)
    pairs = [(values, values), (2 * values, values), (values, reference)]
    assert [pcc_text(check(*pair, "float32").accuracy["pcc"]) for pair in pairs] == ["1", "1", "0.999999"]
