"""Recognise the common ways in which a kernel goes wrong."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ttprobe._measure.verdict.output import TILE, Array
from ttprobe._measure.verdict.scan import Scan
from ttprobe._measure.verdict.survey import dot, spread

Pattern = dict[str, Any]

# A pattern must leave less than this share of the squared error unexplained.
_UNEXPLAINED = 0.25
# Fewer wrong elements than this fit a scale or an offset by chance.
_FEWEST_FITTED = 8
_SIDE = 128


def find_pattern(scan: Scan, wrong: Array, wrong_tiles: Array) -> Pattern | None:
    """A `kind`, a `text` and the pattern's own figures, judged on a sample of the wrong elements."""
    rows = _some(wrong.any(axis=1), _SIDE)
    columns = _some(wrong[rows].any(axis=0), _SIDE**2 // rows.size)
    window = np.ix_(rows, columns)
    mask = wrong[window]
    if pattern := _never_written(scan.actual[window][mask], scan):
        return pattern
    if scan.figures.non_finite or np.count_nonzero(mask) < _FEWEST_FITTED:
        return None
    out, ref = (
        np.where(mask & np.isfinite(values[window]), values[window], 0).astype(np.float64)
        for values in (scan.actual, scan.expected)
    )
    error = (out - ref)[mask]
    allowed = _UNEXPLAINED * dot(error, error)
    if not 0 < allowed < math.inf:
        return None
    if scan.actual.shape[0] == scan.actual.shape[1]:
        rest = (out - scan.expected.T[window])[mask]
        if dot(rest, rest) < allowed / 10:
            return {"kind": "transposed", "text": "transposed"}
    return (
        _tiles_permuted(scan, wrong_tiles)
        or _scaled_or_offset(error, ref[mask], allowed)
        or _offset_by_line(out - ref, mask, allowed)
    )


def _some(marked: Array, most: int) -> Array:
    indices = np.flatnonzero(marked)
    picked: Array = indices[spread(indices.size, most)]
    return picked


def _never_written(values: Array, scan: Scan) -> Pattern | None:
    dtype = scan.output.dtype
    if scan.form is not None:
        # A block format has no NaN of its own: the poison may read back as inf.
        poisoned = ~np.isfinite(values) if scan.form.shared_exponent else np.isnan(values)
        fills = {"NaN": poisoned, "zero": values == 0}
    elif dtype == "bool":
        return None
    else:
        fills = {"poison": values == int("5A" * np.dtype(dtype).itemsize, 16), "zero": values == 0}
    for fill, matches in fills.items():
        if matches.all():
            return {"kind": "never_written", "fill": fill, "text": f"looks never written (all {fill})"}
    return None


def _scaled_or_offset(error: Array, ref: Array, allowed: float) -> Pattern | None:
    def unexplained(rest: Array) -> float:
        return dot(rest, rest)

    energy = dot(ref, ref)
    gain = dot(error, ref) / energy if energy else 0.0
    offset = float(error.mean())
    by_gain, by_offset = unexplained(error - gain * ref), unexplained(error - offset)
    centred = ref - ref.mean()
    if variance := dot(centred, centred):
        slope = dot(error, centred) / variance
        intercept = offset - slope * float(ref.mean())
        by_both = unexplained(error - slope * ref - intercept)
        if by_both < allowed and min(by_gain, by_offset) > 2 * by_both + allowed / 100:
            text = f"scaled by {1 + slope:.4g} and offset by {intercept:+.3g}"
            return {"kind": "scaled", "scale": 1 + slope, "offset": intercept, "text": text}
    if by_gain < allowed and by_gain <= by_offset:
        return {"kind": "scaled", "scale": 1 + gain, "text": f"scaled by {1 + gain:.4g}"}
    if by_offset < allowed:
        return {"kind": "offset", "offset": offset, "text": f"offset by {offset:+.3g}"}
    return None


def _offset_by_line(error: Array, mask: Array, allowed: float) -> Pattern | None:
    for axis, noun, hint in ((0, "column", ", as by a wrong bias"), (1, "row", "")):
        counts = mask.sum(axis=axis, keepdims=True)
        if mask.sum() < _FEWEST_FITTED * np.count_nonzero(counts):
            continue
        rest = (error - error.sum(axis=axis, keepdims=True) / counts.clip(1))[mask]
        if dot(rest, rest) < allowed:
            return {"kind": f"{noun}_offset", "text": f"each {noun} is offset by a constant{hint}"}
    return None


def _tiles_permuted(scan: Scan, wrong_tiles: Array) -> Pattern | None:
    """Whether each of a few wrong tiles holds what the reference has in another."""
    down, across = (size // TILE for size in scan.actual.shape)
    suspects = _some(wrong_tiles[:down, :across].ravel(), 4)
    if not suspects.size or down * across < 2:
        return None
    out, ref = (
        values[: down * TILE, : across * TILE].reshape(down, TILE, across, TILE).swapaxes(1, 2)
        for values in (scan.actual, scan.expected)
    )
    # The diagonal is enough to find the likely source; the whole tile then confirms it.
    diagonals = np.nan_to_num(ref.diagonal(axis1=2, axis2=3).astype(np.float64))
    moves = []
    for suspect in suspects:
        here = divmod(int(suspect), across)
        tile = out[here].astype(np.float64)
        source = divmod(int(np.square(diagonals - tile.diagonal()).sum(axis=2).argmin()), across)
        if not np.square(tile - ref[source]).sum() < _UNEXPLAINED / 4 * np.square(tile - ref[here]).sum():
            return None
        moves.append({"tile": list(here), "holds": list(source)})
    text = f"tiles permuted (tile {moves[0]['tile']} holds the reference's {moves[0]['holds']})"
    return {"kind": "tiles_permuted", "moves": moves, "text": text}
