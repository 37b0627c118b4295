"""Which pixel, at which depth, falls in which cell of the bird's-eye grid, for BEVDet R50."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ttprobe import UsageError
from ttprobe_bevpool.calibration import Camera

FEATURE_ROWS, FEATURE_COLUMNS = 16, 44
PIXELS_PER_CAMERA = FEATURE_ROWS * FEATURE_COLUMNS
DEPTHS = 59  # 1 m to 59 m
CHANNELS = 64

# The network sees a 1600x900 image scaled, with its top rows cropped.
IMAGE_SCALE = 0.44
CROPPED_ROWS = 140
INPUT_ROWS, INPUT_COLUMNS = 256, 704

GRID_SIDE = 128
CELLS = GRID_SIDE * GRID_SIDE
GRID_SHAPE = (GRID_SIDE, GRID_SIDE, 1)  # x, y, z
GRID_LOWER = (-51.2, -51.2, -5.0)  # metres
GRID_STEP = (0.8, 0.8, 8.0)

_RUN = 32  # consecutive cells that fill a tile's rows
_CUT_SLACK = 1.375  # a cut of at least 512 points may have 704
_CUT_CANDIDATES = 256

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Ranks:
    """BEVPoolv2's indices, one entry a point, sorted by cell: `out[bev] += weights[depth] * features[feat]`.

    `depth` indexes weights that are flattened from [cameras, depths, pixels_per_camera].
    """

    bev: Indices
    feat: Indices
    depth: Indices
    pixels: int
    cells: int
    depths: int
    pixels_per_camera: int

    @property
    def depth_bin(self) -> Indices:
        """Each point's index among its own pixel's depths."""
        return self.depth // self.pixels_per_camera % self.depths


def _ray(pixels: Indices) -> Indices:
    """Each pixel's image column, whose pixels look along one ray of the grid."""
    rays: Indices = pixels // PIXELS_PER_CAMERA * FEATURE_COLUMNS + pixels % FEATURE_COLUMNS
    return rays


def ranks_from(cameras: Sequence[Camera]) -> Ranks:
    """The points of a rig that fall inside the grid. Within a cell they are in the order of `depth`."""
    frustum = _frustum()
    cell = np.array([_cells_of(frustum, camera) for camera in cameras], dtype=np.int64).ravel()
    kept = np.flatnonzero(cell >= 0)
    if not kept.size:
        raise UsageError(
            f"The rig ({', '.join(camera.name for camera in cameras) or 'no camera'}) sees no cell of the "
            f"grid, which spans {-GRID_LOWER[0]} m each way from the vehicle. Give translations in metres "
            "in the ego frame, rotations from camera to ego, and intrinsics in pixels of a 1600x900 image."
        )
    depth = kept[np.argsort(cell[kept], kind="stable")]
    camera = depth // (DEPTHS * PIXELS_PER_CAMERA)
    return Ranks(
        bev=cell[depth],
        feat=camera * PIXELS_PER_CAMERA + depth % PIXELS_PER_CAMERA,
        depth=depth,
        pixels=len(cameras) * PIXELS_PER_CAMERA,
        cells=CELLS,
        depths=DEPTHS,
        pixels_per_camera=PIXELS_PER_CAMERA,
    )


def _frustum() -> NDArray[np.float64]:
    """Homogeneous coordinates in the original image, as [3, depths * rows * columns]."""
    z, v, u = np.meshgrid(
        np.arange(1.0, DEPTHS + 1),
        np.linspace(0, INPUT_ROWS - 1, FEATURE_ROWS),
        np.linspace(0, INPUT_COLUMNS - 1, FEATURE_COLUMNS),
        indexing="ij",
    )
    return np.array([z * u / IMAGE_SCALE, z * (v + CROPPED_ROWS) / IMAGE_SCALE, z]).reshape(3, -1)


@np.errstate(over="ignore", invalid="ignore")
def _cells_of(frustum: NDArray[np.float64], camera: Camera) -> Indices:
    """Each point's cell, or -1 outside the grid."""
    ego = (camera.rotation @ np.linalg.inv(camera.intrinsic) @ frustum).T + camera.translation
    # BEVDet truncates, so index 0 of each axis also takes the step below the grid. Floor would lose a
    # fifth of the points that the network was trained with.
    index = np.trunc((ego - GRID_LOWER) / GRID_STEP)
    inside = ((index >= 0) & (index < GRID_SHAPE)).all(axis=1)
    return np.where(inside, index[:, 1] * GRID_SIDE + index[:, 0], -1).astype(np.int64)


def cut(ranks: Ranks, points_at_least: int = 512, window: tuple[int, int] = (2, 32)) -> Ranks:
    """A small case: a window of the grid with all of its points, its cells and pixels numbered from 0.

    The window is `window` rows by columns of cells, numbered row by row. It doubles while no place holds
    enough points; a rig that has too few in all gives all that it has. The pixels form one camera.

    32 consecutive cells of the cut are a run of the grid in a 2x32 window, and a 4x8 patch in an 8x8 one.
    Of the places with the hard traits, the one wins whose pixels are reused as in the grid's like patches.
    """
    if ranks.cells != CELLS:
        raise ValueError(f"Only the whole grid of {CELLS} cells can be cut, and this has {ranks.cells}.")
    if not all(1 <= side <= GRID_SIDE for side in window):
        raise ValueError(f"A window has 1 to {GRID_SIDE} cells a side, not {window}.")
    wanted = min(points_at_least, ranks.bev.size)
    counts = np.bincount(ranks.bev, minlength=CELLS).reshape(GRID_SIDE, GRID_SIDE)
    while (totals := _window_sums(counts, window)).max() < wanted:
        window = (min(2 * window[0], GRID_SIDE), min(2 * window[1], GRID_SIDE))

    enough = totals >= wanted
    corners = np.argwhere(enough & (totals <= max(wanted * _CUT_SLACK, totals[enough].min())))
    corners = corners[:: -(-len(corners) // _CUT_CANDIDATES)]
    starts = np.concatenate([[0], np.cumsum(counts)])
    typical_reuse = _pixel_reuse(ranks, _patches(ranks.bev, min(window[1], _RUN)))
    return min(
        (_window(ranks, starts, corner, window) for corner in corners),
        key=lambda small: (-_hard_traits(small), abs(_pixel_reuse(small, small.bev // _RUN) - typical_reuse)),
    )


def _window_sums(counts: Indices, window: tuple[int, int]) -> Indices:
    """The points of the window at each top left corner."""
    rows, columns = window
    area = np.pad(counts.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    strips = area[rows:] - area[:-rows]
    sums: Indices = strips[:, columns:] - strips[:, :-columns]
    return sums


def _window(ranks: Ranks, starts: Indices, corner: Indices, window: tuple[int, int]) -> Ranks:
    (top, left), (rows, columns) = corner, window
    first_cells = np.arange(top, top + rows) * GRID_SIDE + left
    points = np.concatenate([np.arange(starts[cell], starts[cell + columns]) for cell in first_cells])
    y, x = np.divmod(ranks.bev[points], GRID_SIDE)
    used, feat = np.unique(_ray(ranks.feat[points]) * ranks.pixels + ranks.feat[points], return_inverse=True)
    depth_bin = ranks.depth[points] // ranks.pixels_per_camera % ranks.depths
    return Ranks(
        bev=(y - top) * columns + x - left,
        feat=feat,
        depth=depth_bin * used.size + feat,
        pixels=used.size,
        cells=rows * columns,
        depths=ranks.depths,
        pixels_per_camera=used.size,
    )


def _patches(cells: Indices, columns: int) -> Indices:
    """Each cell's patch, when the grid is divided into patches of 32 cells that are `columns` wide."""
    y, x = np.divmod(cells, GRID_SIDE)
    patches: Indices = y // (_RUN // columns) * GRID_SIDE + x // columns
    return patches


def _distinct_pairs(ranks: Ranks, groups: Indices) -> int:
    return int(np.unique(groups * ranks.pixels + ranks.feat).size)


def _pixel_reuse(ranks: Ranks, groups: Indices) -> float:
    """Points for each distinct pixel of a group: how far one read of a pixel goes."""
    return ranks.bev.size / max(_distinct_pairs(ranks, groups), 1)


def _hard_traits(ranks: Ranks) -> int:
    """How many it has of: empty cells, points that share pixel and cell, and a crowded cell."""
    counts = np.bincount(ranks.bev, minlength=ranks.cells)
    repeats = ranks.bev.size - _distinct_pairs(ranks, ranks.bev)
    return int(counts.min() == 0) + int(repeats > 0) + int(counts.max() >= 2 * counts.mean())


def pool_reference(depth: ArrayLike, features: ArrayLike, ranks: Ranks) -> NDArray[np.float64]:
    """BEVPoolv2 in float64: depth [pixels, depths] and features [pixels, channels] to [cells, channels]."""
    depth, features = np.asarray(depth, dtype=np.float64), np.asarray(features, dtype=np.float64)
    if depth.shape != (ranks.pixels, ranks.depths) or features.shape[:-1] != (ranks.pixels,):
        raise ValueError(
            f"These ranks take depth [{ranks.pixels}, {ranks.depths}] and features [{ranks.pixels}, "
            f"channels], not {list(depth.shape)} and {list(features.shape)}."
        )
    weights = depth[ranks.feat, ranks.depth_bin]
    pooled = np.empty((features.shape[1], ranks.cells))
    # A channel at a time stays in the cache; all the products at once would take 90 MB.
    for sums, channel in zip(pooled, np.ascontiguousarray(features.T), strict=True):
        sums[:] = np.bincount(ranks.bev, weights * channel[ranks.feat], minlength=ranks.cells)
    return np.ascontiguousarray(pooled.T)
