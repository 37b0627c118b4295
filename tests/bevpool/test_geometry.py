"""Ranks, the small cut and the reference, against known answers and plain loops."""

from dataclasses import replace

import numpy as np
import pytest

from ttprobe import UsageError
from ttprobe_bevpool.calibration import Camera, load_calibration
from ttprobe_bevpool.geometry import Ranks, cut, pool_reference, ranks_from

# Focal length, principal point, translation and yaw of a nuScenes car's cameras.
LEVEL_RIG = [
    (1266, 816, 492, (1.70, 0.02, 1.51), 0.3),
    (1273, 827, 480, (1.52, 0.49, 1.51), 55.2),
    (1261, 808, 495, (1.55, -0.49, 1.50), -56.4),
    (1257, 792, 493, (1.04, 0.48, 1.59), 108.6),
    (1260, 807, 501, (1.01, -0.48, 1.56), -110.8),
    (809, 829, 482, (0.03, 0.00, 1.58), 179.9),
]


def level_camera(focal, cx, cy, translation, yaw):
    cos, sin = np.cos(np.radians(yaw)), np.sin(np.radians(yaw))
    intrinsic = np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1.0]])
    rotation = np.array([[sin, 0, cos], [-cos, 0, sin], [0, -1, 0]])
    return Camera("level", intrinsic, rotation, np.array(translation))


def counts_of(ranks):
    return np.bincount(ranks.bev, minlength=ranks.cells)


def distinct(groups, ranks):
    return np.unique(groups * ranks.pixels + ranks.feat).size


def ranks_in(cells):
    """One pixel's points in the given cells of the whole grid."""
    zeros = np.zeros(len(cells), dtype=np.int64)
    return Ranks(np.array(cells, dtype=np.int64), zeros, zeros, 1, 128 * 128, 1, 1)


@pytest.fixture(scope="module")
def sample():
    return ranks_from(load_calibration(None))


@pytest.fixture(scope="module")
def small(sample):
    return cut(sample)


def test_the_level_rig_keeps_its_known_points():
    ranks = ranks_from([level_camera(*row) for row in LEVEL_RIG])
    counts = counts_of(ranks)
    assert ranks.pixels * ranks.depths == 249_216
    assert (counts.sum(), np.count_nonzero(counts), counts.max()) == (177_471, 9_760, 496)


def test_the_sample_is_close_to_a_measured_rig(sample):
    counts = counts_of(sample)
    assert counts.sum() == pytest.approx(179_324, rel=0.002)
    assert np.count_nonzero(counts) == pytest.approx(11_431, rel=0.002)
    assert np.median(counts[counts > 0]) == 12
    assert (np.diff(sample.bev) >= 0).all()


def test_ranks_agree_with_projecting_one_point_at_a_time(sample):
    cameras = load_calibration(None)
    expected = {}
    chosen = range(0, 249_216, 211)
    for rank in chosen:
        n, d, h, w = np.unravel_index(rank, (6, 59, 16, 44))
        u, v, z = 703 * w / 43, 255 * h / 15, d + 1
        seen = np.linalg.solve(cameras[n].intrinsic, [z * u / 0.44, z * (v + 140) / 0.44, z])
        ahead, left, up = cameras[n].rotation @ seen + cameras[n].translation
        ix, iy, iz = int((ahead + 51.2) / 0.8), int((left + 51.2) / 0.8), int((up + 5) / 8)
        if 0 <= ix < 128 and 0 <= iy < 128 and iz == 0:
            expected[rank] = [128 * iy + ix, 704 * n + 44 * h + w, d]
    found = np.column_stack([sample.depth, sample.bev, sample.feat, sample.depth_bin])
    assert 0 < len(expected) < len(chosen)
    assert {rank: rest for rank, *rest in found[np.isin(sample.depth, chosen)].tolist()} == expected


@pytest.mark.parametrize("translation", [(1700, 20, 1510), (1.7e308, 0, 0)])
def test_a_rig_that_sees_no_cell_is_refused(translation):
    with pytest.raises(UsageError, match=r"rig \(level\) sees no cell.*in metres"):
        ranks_from([level_camera(1266, 816, 492, translation, 0)])


def test_a_blind_camera_keeps_its_pixels():
    front = load_calibration(None)[0]
    ranks = ranks_from([replace(front, translation=np.array([0, 0, 900.0])), front])
    assert (ranks.pixels, ranks.feat.min()) == (2 * 704, 704)


def test_bevdets_small_case_sums_to_4_4():
    ranks = Ranks(np.array([0, 0, 1, 1]), np.array([0, 0, 1, 2]), np.array([0, 4, 1, 6]), 4, 4, 2, 4)
    depth = np.array([0.3, 0.4, 0.2, 0.1, 0.7, 0.6, 0.8, 0.9]).reshape(2, 4).T
    pooled = pool_reference(depth, np.ones((4, 2)), ranks)
    np.testing.assert_allclose(pooled, [[1, 1], [1.2, 1.2], [0, 0], [0, 0]])
    assert pooled.sum() == pytest.approx(4.4)


def test_the_reference_agrees_with_a_loop_over_points(sample):
    ranks = replace(sample, bev=sample.bev[::50], feat=sample.feat[::50], depth=sample.depth[::50])
    random = np.random.default_rng(0)
    weights, features = random.random((6, 59, 704)), random.normal(size=(4224, 3))
    expected = np.zeros((ranks.cells, 3))
    for cell, pixel, rank in zip(ranks.bev, ranks.feat, ranks.depth, strict=True):
        expected[cell] += weights.flat[rank] * features[pixel]
    depth = weights.transpose(0, 2, 1).reshape(4224, 59)
    np.testing.assert_allclose(pool_reference(depth, features, ranks), expected, atol=1e-12)


def test_no_points_pool_to_zeros():
    pooled = pool_reference(np.ones((1, 1)), np.ones((1, 2)), ranks_in([]))
    assert (pooled.shape, pooled.dtype, pooled.any()) == ((16_384, 2), np.float64, False)


def test_the_reference_refuses_transposed_depths(small):
    with pytest.raises(ValueError, match=rf"take depth \[{small.pixels}, 59\]"):
        pool_reference(np.ones((59, small.pixels)), np.ones((small.pixels, 2)), small)


@pytest.mark.parametrize("window", [(2, 32), (8, 8)])
def test_a_cut_is_small_and_as_awkward_as_the_grid(sample, window):
    small = cut(sample, window=window)
    counts = counts_of(small)
    assert counts.size == 64
    assert 512 <= counts.sum() <= 704
    assert counts.min() == 0
    assert counts.max() >= 2 * counts.mean()
    assert distinct(small.bev, small) < counts.sum()
    y, x = np.divmod(sample.bev, 128)
    patches = y // (32 // window[1]) * 128 + x // window[1]
    typical_reuse = sample.bev.size / distinct(patches, sample)
    assert counts.sum() / distinct(small.bev // 32, small) == pytest.approx(typical_reuse, rel=0.1)


def test_a_cut_is_a_window_with_all_of_its_points(sample, small):
    windows = np.lib.stride_tricks.sliding_window_view(counts_of(sample).reshape(128, 128), (2, 32))
    ((top, left),) = np.argwhere((windows == counts_of(small).reshape(2, 32)).all(axis=(2, 3)))
    y, x = np.divmod(sample.bev, 128)
    inside = (top <= y) & (y < top + 2) & (left <= x) & (x < left + 32)
    used = np.array(sorted(set(sample.feat[inside]), key=lambda pixel: (pixel // 704, pixel % 44, pixel)))
    assert small.pixels == used.size
    np.testing.assert_array_equal(used[small.feat], sample.feat[inside])
    np.testing.assert_array_equal(small.depth_bin, sample.depth_bin[inside])
    np.testing.assert_array_equal(small.bev, (y[inside] - top) * 32 + x[inside] - left)


@pytest.mark.parametrize(
    ("cells", "points", "window_cells"),
    [
        pytest.param(range(16_384), 1024, 1024, id="sparse: the window grows"),
        pytest.param([16_383] * 2000, 2000, 64, id="crowded: a cell is never split"),
        pytest.param([0, 16_383], 2, 16_384, id="too few: all of them"),
    ],
)
def test_any_geometry_can_be_cut(cells, points, window_cells):
    small = cut(ranks_in(cells))
    assert (small.bev.size, small.cells) == (points, window_cells)


def test_only_a_window_of_the_whole_grid_can_be_cut(sample, small):
    with pytest.raises(ValueError, match="whole grid"):
        cut(small)
    with pytest.raises(ValueError, match="1 to 128 cells a side"):
        cut(sample, window=(0, 8))
