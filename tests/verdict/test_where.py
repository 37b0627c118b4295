"""A failure says where, and how."""

import json

import numpy as np
import pytest

from ttprobe import Tolerance
from ttprobe._contract.poison import OUTPUT_POISON, POISON
from ttprobe._measure.verdict import Output, Shards, judge
from ttprobe_report.failure import render_failure
from verdict.numbers_model import block_float, check, check_stored, normal, softmax

X = normal(128, 128)
COMPUTED = X + 0.01 * normal(128, 128, seed=1)
TILE = np.s_[32:64, 96:128]
SHARDS = Shards((64, 32), tuple((x, y) for y in range(2) for x in range(4)))


def with_tile(values):
    computed = COMPUTED.copy()
    computed[TILE] = values
    return computed


def test_one_tile_is_found_by_row_column_tile_and_core():
    verdict = check_stored(with_tile(np.uint32(OUTPUT_POISON).view(np.float32)), X, shards=SHARDS)
    assert verdict.message == (
        "NaN or inf does not match the reference in 1,024 of 16,384 elements; looks never written (all NaN), "
        "in rows 32-63 (32 of 128) and columns 96-127 (32 of 128), on core (3,0)"
    )
    assert render_failure(verdict.failure)[-5:-1] == [
        "        0 ....",
        "        1 ...N",
        "        2 ....",
        "        3 ....",
    ]


def test_worst_elements_come_first_with_their_full_index():
    computed = COMPUTED.reshape(2, 64, 128).copy()
    computed[0, 5, 6] += 3
    computed[1, 7, 8] = 512
    worst = check_stored(computed, X.reshape(2, 64, 128)).failure["worst"]
    assert [element["index"] for element in worst] == [[1, 7, 8], [0, 5, 6]]
    assert (worst[0]["actual"], worst[0]["expected"]) == (512, X[71, 8])


@pytest.mark.parametrize(
    ("computed", "pattern"),
    [
        (1.07 * COMPUTED, {"kind": "scaled", "scale": 1.07}),
        (COMPUTED - 0.07, {"kind": "offset", "offset": -0.07}),
        (2 * COMPUTED + 1, {"kind": "scaled", "scale": 2, "offset": 1}),
        (with_tile(2 * COMPUTED[TILE]), {"kind": "scaled", "scale": 2}),
        (with_tile(0), {"kind": "filled", "fill": "zero"}),
        (COMPUTED.T, {"kind": "transposed"}),
        (COMPUTED + normal(128, 1, seed=2), {"kind": "row_offset"}),
        (np.roll(COMPUTED, 32, axis=1), {"kind": "tiles_permuted"}),
    ],
)
def test_patterns(computed, pattern):
    found = check_stored(computed, X).failure["pattern"]
    assert {name: found[name] for name in pattern} == pytest.approx(pattern, abs=0.005)


def test_a_misplaced_tile_names_its_source():
    pattern = check_stored(with_tile(COMPUTED[64:96, :32]), X).failure["pattern"]
    assert pattern["moves"] == [{"tile": [1, 3], "holds": [2, 0]}]


@pytest.mark.parametrize("computed", [normal(128, 128, seed=3), X + 0.2 * normal(128, 128, seed=3)])
def test_noise_has_no_pattern(computed):
    assert check_stored(computed, X).failure["pattern"] is None


@pytest.mark.parametrize("nan", [0x7FC0_0000, 0xFFC0_0000, 0x7FFF_0000])
def test_a_nan_that_was_computed_was_written(nan):
    message = check_stored(with_tile(np.uint32(nan).view(np.float32)), X).message
    assert "the wrong values are all NaN" in message


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "int32"])
def test_the_poison_of_free_memory_is_recognised(dtype):
    values = np.ones((8, 8), np.int32 if dtype == "int32" else np.float32)
    halves = np.frombuffer(4 * POISON, np.uint16).astype(np.uint32) << 16
    values[5] = np.frombuffer(halves if dtype == "bfloat16" else 8 * POISON, values.dtype)
    assert check(values, np.ones((8, 8)), dtype).message.endswith("from free memory (all poison), in row 5")


@pytest.mark.parametrize(("dtype", "poison"), [("uint8", 0x5A), ("uint16", 0x5A5A), ("int32", 0x5A5A5A5A)])
def test_integer_poison_is_recognised(dtype, poison):
    values = np.ones((8, 8), dtype)
    values[5] = poison
    assert check(values, np.ones((8, 8)), dtype).message.endswith("never written (all poison), in row 5")


def test_shards_that_do_not_cover_the_output_are_left_out():
    assert check_stored(with_tile(0), X, shards=Shards((32, 32), ((0, 0),))).failure["cores"] is None


@pytest.mark.parametrize("shape", [(), (1,), (100_000,), (50_000, 2), (3, 5, 33, 70), (800, 2100)])
def test_any_failure_is_small_and_fits_the_terminal(shape):
    reference = np.ones(shape, np.float32)
    computed = reference.copy()
    computed.reshape(-1)[::7] = -1.2345678e30
    shards = Shards((32, 32), tuple((x, y) for x in range(60) for y in range(60)))
    failure = check(computed, reference, shards=shards).failure
    assert len(json.dumps(failure)) < 20_000
    lines = render_failure(json.loads(json.dumps(failure)))
    assert len(lines) < 50
    assert max(map(len, lines)) <= 100


@pytest.mark.parametrize(
    "computed",
    [
        0.13 * X + 0.2 * normal(128, 128, seed=3),
        0.05 * normal(128, 128, seed=3),
        100 + normal(128, 128, seed=3),
        X + 0.2 * normal(128, seed=2) + 0.1 * normal(128, 128, seed=3),
        np.where(np.abs(X) > 2, normal(128, 128, seed=3), X),
    ],
)
def test_a_pattern_that_explains_only_a_part_is_not_named(computed):
    assert check_stored(computed, X).failure["pattern"] is None


def test_another_activation_is_no_wrong_bias():
    x, up, down = normal(32, 64), normal(64, 128, seed=1) / 8, normal(128, 64, seed=2) / 11
    hidden = x @ up
    verdict = check_stored(
        np.maximum(hidden, 0) @ down + x, hidden / (1 + np.exp(-1.702 * hidden)) @ down + x
    )
    assert verdict.failure["pattern"] is None


def test_a_weakened_attention_mask_is_no_factor():
    scores, mask, values = normal(32, 128), 2 * normal(32, 128, seed=1), normal(128, 32, seed=2)
    verdict = check_stored(softmax(scores + mask / 32**0.5) @ values, softmax(scores + mask) @ values)
    assert verdict.failure["pattern"] is None


def test_a_few_huge_errors_do_not_make_a_pattern_of_the_rest():
    reference = np.pad(np.arange(100, 880).reshape(30, 26), [(0, 2), (0, 6)], constant_values=7)
    values = np.where(reference == 7, 0, reference)
    values[30:] = 0x40E040E0
    assert (
        check(values, reference, "uint32").failure["pattern"]["text"]
        == "only values that should be 7 are wrong"
    )
    reference[:30, 26:] += np.arange(6)
    assert check(values, reference, "uint32").failure["pattern"] is None


def test_scattered_zeros_were_written():
    assert check_stored(np.maximum(X, -1) * (X > -1), X).failure["pattern"]["kind"] == "filled"


@pytest.mark.parametrize("width", [40, 56])
@pytest.mark.parametrize("pad", [60, 1000])
def test_large_values_in_the_padding_of_a_block_format(pad, width):
    reference = X[:, :width]
    stored = block_float(np.pad(reference, [(0, 0), (0, 64 - width)], constant_values=pad), 7)[:, :width]
    assert "share an exponent with the tile padding" in check(stored, reference, "bfloat8_b").message
    noisy = reference + 0.3 * X[::-1, :width] * (np.arange(width) >= width - 8)
    assert check_stored(noisy, reference, "bfloat8_b").failure["pattern"] is None


@pytest.mark.parametrize(
    ("place", "kind"),
    [
        (np.s_[:, 32:], "padded_tiles"),
        (np.s_[:, :, 64:], "padded_tiles"),
        (np.s_[:, 30:], None),
        (np.s_[0, 35], None),
    ],
)
def test_tiles_with_padding_are_named_when_just_they_are_wrong(place, kind):
    reference = normal(2, 40, 70)
    computed = reference.copy()
    computed[place] = normal(2, 40, 70, seed=1)[place]
    for tiled in (True, False):
        pattern = judge([Output(computed, "float32", tiled=tiled)], [reference], Tolerance()).failure[
            "pattern"
        ]
        assert (pattern and pattern["kind"]) == (kind if tiled else None)


def test_the_rounding_of_a_few_huge_values_is_no_pattern():
    mask = np.zeros(X.shape)
    mask[0, -8:] = -1e9
    assert check_stored(X[::-1] + mask, X + mask).failure["pattern"] is None
    assert check_stored(2 * (X + mask), X + mask).failure["pattern"]["kind"] == "scaled"


@pytest.mark.parametrize("mean", [3, 100, 123])
def test_a_constant_is_not_a_scaled_reference(mean):
    computed = mean + X
    computed[:32, :32] = mean
    assert check_stored(computed, mean + X).failure["pattern"]["text"] == f"the wrong values are all {mean}"
