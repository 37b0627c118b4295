"""Whether the wrong elements are just those that lie next to the padding of the tiles."""

from __future__ import annotations

from typing import Any

import numpy as np

from ttprobe._contract.chips import TILE
from ttprobe._measure.verdict.number_formats import BLOCK
from ttprobe._measure.verdict.output import Array
from ttprobe._measure.verdict.scan import Scan

# Of the lines next to the padding, this share must be hit. The others may be right by chance.
_MOST = 0.75
_FEWEST = 8


def shares_exponent_with_padding(scan: Scan, wrong: Array) -> dict[str, Any] | None:
    """The last block of each row is wrong, and rounded to a step that none of its own values explains."""
    form, width = scan.form, wrong.shape[1]
    first = width // BLOCK * BLOCK
    if not (form and form.shared_exponent and first < width) or scan.figures.non_finite:
        return None
    rows = np.flatnonzero(wrong.any(axis=1))
    if rows.size * (width - first) < _FEWEST or wrong[:, : width // TILE * TILE].any():
        return None
    # The blame may be on the whole tile, so the other block in it is looked at.
    last, before = (
        scan.severity[rows, part] for part in (slice(first, None), slice(width // TILE * TILE, first))
    )
    if before.size and not np.square(before).mean() < np.square(last).mean() / 20:
        return None
    out, ref = (values[rows, first:].astype(np.float64) for values in (scan.actual, scan.expected))
    own_step = form.step(np.nan_to_num(ref))
    # Each row's values must be multiples of a step that covers its errors.
    error = np.abs(out - ref).max(axis=1, keepdims=True)
    step = np.maximum(np.exp2(np.ceil(np.log2(error))), own_step)
    rounded = (out % (2 * step) == 0).all(axis=1)
    truncated = (
        (out % np.maximum(step, 2 * own_step) == 0) & (np.abs(out) <= np.abs(ref)) & (out * ref >= 0)
    ).all(axis=1)
    if np.mean(rounded | truncated) < 0.9 or not (first or out.any()):
        return None
    text = "only the values that share an exponent with the tile padding are wrong"
    # Zeros fit any step, and a tile that was never written too.
    text += ", rounded as if it held large values" if out.any() else " (all zero)"
    return {"kind": "padding", "text": text}


def in_padded_tiles(scan: Scan, wrong: Array) -> dict[str, Any] | None:
    shape = (1, 1, *scan.output.values.shape)
    height, width = shape[-2:]
    if not scan.output.tiled or np.count_nonzero(wrong) < _FEWEST:
        return None
    matrices = wrong.reshape(-1, height, width)
    top, left = height // TILE * TILE, width // TILE * TILE
    below, right = matrices[:, top:], matrices[:, :, left:]
    at_bottom = top and below.size and not matrices[:, :top].any() and _is_covered(below)
    at_right = left and right.size and not matrices[:, :, :left].any() and _is_covered(right)
    at_both = (
        top and left and not matrices[:, :top, :left].any() and _is_covered(below) and _is_covered(right)
    )
    if at_bottom or at_right or at_both:
        return {"kind": "padded_tiles", "text": "only the tiles that hold padding are wrong"}
    return None


def _is_covered(edge: Array) -> bool:
    return bool(edge.size) and min(edge.any(axis=2).mean(), edge.any(axis=(0, 1)).mean()) >= _MOST
