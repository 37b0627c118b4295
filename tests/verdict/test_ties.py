"""Indices where values are tied."""

import numpy as np
import pytest

from ttprobe import Tolerance, UsageError
from ttprobe._contract.errors import ContractError
from ttprobe._measure.verdict import Output, judge
from ttprobe.plugin import Precision

X = np.random.default_rng(0).integers(5, size=(6, 40)).astype(np.float32)
X[2, 3:6] = np.nan


def order(x, dim=-1, *, last_first=False):
    flipped = x.shape[dim] - 1 - np.argsort(np.flip(x, dim), dim, kind="stable")
    return flipped if last_first else np.argsort(x, dim, kind="stable")


def verdict(indices, reference, x=X, **options):
    return judge([Output(np.asarray(indices), "int64")], [reference], Tolerance(indices_into=x, **options))


@pytest.mark.parametrize("dim", [-1, 0, 1])
@pytest.mark.parametrize("kept", [0, [0], [0, 1, 2], range(6)])
def test_any_of_tied_values_may_be_picked(kept, dim):
    found, reference = (order(X, dim, last_first=flag).take(kept, dim) for flag in (True, False))
    assert (found != reference).any()
    assert verdict(found, reference, dim=dim).accuracy["differing"] == 0
    assert verdict(found[None], reference, dim=dim).passed


def test_an_index_into_the_flattened_input():
    x = np.array([[1, 7], [7, 2]])
    assert [verdict(index, np.array(1), x, dim=None).passed for index in range(4)] == [
        False,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("index", "said"),
    [
        (40, "1 out of range"),
        (-1, "1 out of range"),
        (order(X)[1, 1], "repeated"),
        (order(X)[1, -1], "1 of another"),
    ],
)
def test_wrong_indices_still_fail(index, said):
    for last_first in (False, True):
        found = order(X, last_first=last_first)
        found[1, 0] = index
        assert said in verdict(found, order(X)).message


def test_a_sort_with_ties_points_to_the_tolerance_and_a_wrong_value_does_not():
    x = X[:2]
    expected = [np.sort(x), order(x)]
    found = [Output(np.sort(x), "bfloat16"), Output(order(x, last_first=True).astype(np.uint16), "uint16")]
    assert "Tolerance(indices_into=" in judge(found, expected, Tolerance()).message
    assert judge(found, expected, Tolerance(exact=True, indices_into=x)).passed
    found[0] = Output(np.sort(x) + 1, "bfloat16")
    assert "indices_into" not in judge(found, expected, Tolerance()).message
    assert judge(found, expected, Tolerance(indices_into=x)).message.startswith("output 0: ")


def test_only_an_op_that_ranks_has_a_lone_output_pointed_there():
    arguments = [Output(np.int32([1, 2]), "int32")], [np.array([0, 2])], Tolerance()
    assert "indices_into" not in judge(*arguments).message
    assert "indices_into" in judge(*arguments, [Precision(ranks=True)]).message


def test_what_does_not_fit_is_refused():
    with pytest.raises(ContractError, match="do not fit indices_into"):
        verdict(order(X)[:, :3], order(X)[:, :3], dim=0)
    with pytest.raises(ContractError, match="do not fit indices_into"):
        verdict(order(X), order(X), dim=2)
    with pytest.raises(ContractError, match="outside indices_into"):
        verdict(order(X), order(X), X[:, :20])
    with pytest.raises(ContractError, match="must be integers"):
        verdict(X, X)
    for fields in ({"indices_into": True}, {"dim": "last"}):
        with pytest.raises(UsageError, match="tolerance's"):
            Tolerance(**fields)
