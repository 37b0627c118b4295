"""Outputs that lie on several chips."""

import numpy as np
import pytest

from ttprobe import Tolerance
from ttprobe._measure.verdict import Output, differences, disagreement, judge
from ttprobe._measure.verdict.chips import joined, spread_over
from ttprobe_report.failure import render_failure

WHOLE = np.random.default_rng(0).standard_normal((64, 96)).astype(np.float32)


def dealt(mesh, dims, whole=WHOLE):
    """Each chip's values, row by row."""

    def split(values, count, dim):
        return [values] * count if dim is None else np.split(values, count, dim)

    return [own.copy() for row in split(whole, mesh[0], dims[0]) for own in split(row, mesh[1], dims[1])]


def output(mesh, dims, held):
    spread = spread_over(mesh, list(enumerate(held)), mesh, dims)
    return Output(joined(spread), "float32", spread=spread)


PLACEMENTS = [
    ((1, 2), (None, -1)),
    ((1, 2), (None, None)),
    ((2, 4), (0, 1)),
    ((2, 4), (1, 1)),
    ((2, 4), (None, 0)),
    ((2, 4), (-1, None)),
]


@pytest.mark.parametrize(("mesh", "dims"), PLACEMENTS)
def test_the_parts_are_put_together(mesh, dims):
    found = output(mesh, dims, dealt(mesh, dims))
    assert np.array_equal(found.values, WHOLE)
    assert judge([found], [WHOLE], Tolerance()).passed


@pytest.mark.parametrize(("mesh", "dims"), PLACEMENTS)
@pytest.mark.parametrize("fault", ["nan", "element", "spread out"])
def test_a_fault_names_its_chip_and_no_other(mesh, dims, fault):
    for chip in (0, mesh[0] * mesh[1] - 1):
        held = dealt(mesh, dims)
        if fault == "spread out":  # no element stands out, and most parts here end inside a tile
            held[chip] *= 1.04
        else:
            held[chip][1, 2] += np.nan if fault == "nan" else 50
        verdict = judge([output(mesh, dims, held)], [WHOLE], Tolerance(rel_l2=0.005))
        name = f"chip {chip} at ({chip // mesh[1]},{chip % mesh[1]})"
        assert (verdict.passed, verdict.failure["chips"]) == (False, {"mesh": list(mesh), "chips": [chip]})
        assert verdict.message.endswith(f", on {name}")
        assert name in "\n".join(render_failure(verdict.failure))
        assert verdict.accuracy["differing"] > 0
        assert "outputs" not in verdict.accuracy


def test_every_wrong_replica_is_named():
    held = dealt((1, 4), (None, None))
    held[1][0, 0] = held[3][9, 9] = 99
    assert judge([output((1, 4), (None, None), held)], [WHOLE], Tolerance()).message.endswith("on chips 1, 3")


def test_a_large_mesh_does_not_hide_one_chips_error():
    whole = np.random.default_rng(1).standard_normal((32, 512)).astype(np.float32)
    whole[:, :64] /= 1000
    held = dealt((1, 8), (None, 1), whole)
    held[0] *= 1.2  # of no weight beside the others
    assert judge([output((1, 8), (None, 1), held)], [whole], Tolerance()).passed
    held[5] *= 1.05
    found = output((1, 8), (None, 1), held)
    assert judge([Output(found.values, "float32")], [whole], Tolerance(rel_l2=0.03)).passed
    verdict = judge([found], [whole], Tolerance())
    assert verdict.message.startswith("within one chip's part, ")
    assert (verdict.failure["chips"]["chips"], verdict.accuracy["elements"]) == ([5], whole.size)


def test_replicas_must_agree_even_within_the_tolerance():
    held = dealt((2, 4), (0, None))
    held[4][1, 2] = np.nextafter(held[4][1, 2], np.float32(9))
    found = [output((2, 4), (0, None), held)]
    verdict = judge(found, [WHOLE], Tolerance())
    assert (verdict.passed, verdict.message) == (False, disagreement(found))
    assert (
        "between chip 4 at (1,0) and chips 5, 6, 7: 1 of 3,072 elements, first at [33, 2]" in verdict.message
    )


def test_a_placement_that_gives_another_shape_says_so():
    partial_sums = output((1, 2), (None, 1), [WHOLE / 2, WHOLE / 2])
    assert "hold 2 parts of [64, 96]" in judge([partial_sums], [WHOLE], Tolerance()).message


def test_a_difference_between_variants_names_the_chip():
    held = dealt((1, 2), (None, 1))
    held[1][0, 0] += 1
    difference = differences([output((1, 2), (None, 1), held)], [Output(WHOLE, "float32")])
    assert difference.endswith("on chip 1 at (0,1)")
