"""Recognise the common ways in which a kernel goes wrong."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ttprobe._contract.chips import TILE
from ttprobe._contract.poison import OUTPUT_POISON, POISON
from ttprobe._measure.verdict.output import Array, dot, evenly
from ttprobe._measure.verdict.padding import in_padded_tiles, shares_exponent_with_padding
from ttprobe._measure.verdict.scan import Scan

Pattern = dict[str, Any]

# A pattern must leave less than this share of the squared error unexplained.
_UNEXPLAINED = 0.05
# Fewer wrong elements than this fit a pattern by chance.
_FEWEST_FITTED = 8
_SIDE = 128


def find_pattern(scan: Scan, wrong: Array, wrong_tiles: Array) -> Pattern | None:
    """A `kind`, a `text` and the pattern's own figures, judged on a sample of the wrong elements."""
    return (
        shares_exponent_with_padding(scan, wrong)
        or _of_values(scan, wrong, wrong_tiles)
        or in_padded_tiles(scan, wrong)
    )


def _of_values(scan: Scan, wrong: Array, wrong_tiles: Array) -> Pattern | None:
    rows = _some(wrong.any(axis=1), _SIDE)
    columns = _some(wrong[rows].any(axis=0), _SIDE**2 // rows.size)
    window = np.ix_(rows, columns)
    if pattern := _filled(scan, window, wrong[window]):
        return pattern
    if scan.figures.non_finite or np.count_nonzero(wrong[window]) < _FEWEST_FITTED:
        return None
    # Elements that were picked for their large errors fit a gain too well, so their neighbours must fit too.
    mask = wrong_tiles[np.ix_(rows // TILE, columns // TILE)]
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
        if dot(rest, rest) < allowed / 2:
            return {"kind": "transposed", "text": "transposed"}
    if pattern := _tiles_permuted(scan, wrong_tiles):
        return pattern
    # A few huge errors may be nearly all of the squared error, so the fit must mend the other elements too.
    blamed, share = wrong[window][mask], 1 - _UNEXPLAINED if scan.wrong.any() else 0.5
    for pattern, fitted in _fits(out - ref, ref, mask, allowed):
        if np.mean((np.abs(error - fitted) <= np.abs(error) / 2)[blamed]) >= share:
            return pattern
    return None


def _some(marked: Array, most: int) -> Array:
    indices = np.flatnonzero(marked)
    picked: Array = indices[evenly(indices.size, most)]
    return picked


def _filled(scan: Scan, window: tuple[Array, ...], wrong: Array) -> Pattern | None:
    """Whether the wrong elements hold, or should hold, one value. Only poison shows a missing write."""
    rows, columns = (lines[at] for lines, at in zip(map(np.ravel, window), np.nonzero(wrong), strict=True))
    values, dtype = scan.actual[rows, columns], scan.output.dtype
    if dtype == "bool":
        return None
    if scan.form is None and (values == int("5A" * np.dtype(dtype).itemsize, 16)).all():
        return {"kind": "never_written", "fill": "poison", "text": "looks never written (all poison)"}
    if scan.form and (values.astype(np.float32).view(np.uint32) == OUTPUT_POISON).all():
        return {"kind": "never_written", "fill": "NaN", "text": "looks never written (all NaN)"}
    if values.size < _FEWEST_FITTED:
        return None
    if _is_free_memory(values, dtype):
        text = "looks never written, or copied from free memory (all poison)"
        return {"kind": "never_written", "fill": "poison", "text": text}
    got = "NaN" if np.isnan(values).all() else _only_value(values)
    wanted = _only_value(scan.expected[rows, columns])
    if got:
        text = f"the wrong values are all {got}" + (f" in place of {wanted}" if wanted else "")
        return {"kind": "filled", "fill": got, "text": text}
    if wanted and (scan.expected != scan.expected[rows[0], columns[0]]).any():
        return {"kind": "wrong_fill", "text": f"only values that should be {wanted} are wrong"}
    return None


def _is_free_memory(values: Array, dtype: str) -> bool:
    """Whether they hold what an instrument fills unused memory with."""
    if dtype == "bfloat16":
        stored = (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    elif dtype in ("float32", "int32", "uint32", "uint16"):
        stored = values.astype(dtype)
    else:
        return False
    return bool(np.isin(stored, np.frombuffer(POISON, stored.dtype)).all())


def _only_value(values: Array) -> str | None:
    return (f"{values[0]:.10g}" if values[0] else "zero") if (values == values[0]).all() else None


def _room(signal: Array) -> float:
    """With the pattern undone the reference must show. Any small noise is nearly the reference times 0."""
    return _UNEXPLAINED * dot(signal, signal) if signal.any() else math.inf


def _scaled_or_offset(error: Array, ref: Array, allowed: float) -> Pattern | None:
    def unexplained(rest: Array) -> float:
        return dot(rest, rest)

    if np.ptp(ref) and np.ptp(ref + error) <= 1e-9 * np.ptp(ref):  # a constant is any reference times 0
        return None
    energy = dot(ref, ref)
    gain = dot(error, ref) / energy if energy else 0.0
    offset = float(error.mean())
    by_gain, by_offset = unexplained(error - gain * ref), unexplained(error - offset)
    centred = ref - ref.mean()
    if variance := dot(centred, centred):
        slope = dot(error, centred) / variance
        intercept = offset - slope * float(ref.mean())
        by_both = unexplained(error - slope * ref - intercept)
        if min(by_gain, by_offset) > 2 * by_both + allowed / 20:
            if not error.size > 2 * _FEWEST_FITTED or by_both > min(
                allowed, (1 + slope) ** 2 * _room(centred)
            ):
                return None
            text = f"scaled by {1 + slope:.4g} and offset by {intercept:+.3g}"
            return {"kind": "scaled", "scale": 1 + slope, "offset": intercept, "text": text}
    is_scaled = by_gain < min(allowed, (1 + gain) ** 2 * _room(ref))
    is_offset = by_offset < min(allowed, _room(ref))
    scaled, shifted = f"scaled by {1 + gain:.4g}", f"offset by {offset:+.3g}"
    if is_scaled and is_offset and max(by_gain, by_offset) <= 1.5 * min(by_gain, by_offset) + allowed / 1e6:
        # Values that are nearly equal cannot tell the two apart.
        return {"kind": "scaled", "scale": 1 + gain, "text": f"{scaled} or {shifted}"}
    if is_scaled and by_gain <= by_offset:
        return {"kind": "scaled", "scale": 1 + gain, "text": scaled}
    return {"kind": "offset", "offset": offset, "text": shifted} if is_offset else None


def _fits(error: Array, ref: Array, mask: Array, allowed: float) -> Iterator[tuple[Pattern, Array]]:
    """Each pattern that explains the squared error within `mask`, and the errors that it stands for."""
    if line := _scaled_or_offset(error[mask], ref[mask], allowed):
        yield line, (line.get("scale", 1) - 1) * ref[mask] + line.get("offset", 0)
    allowed = min(allowed, _room(ref[mask]))
    for axis, noun in enumerate(("column", "row")):
        counts = mask.sum(axis=axis, keepdims=True)
        if mask.sum() < _FEWEST_FITTED * np.count_nonzero(counts):
            continue
        offsets = np.broadcast_to(error.sum(axis=axis, keepdims=True) / counts.clip(1), error.shape)[mask]
        rest, varying = error[mask] - offsets, offsets - offsets.mean()
        # What all lines share must not make up for a poor fit of what sets them apart.
        if dot(rest, rest) < min(allowed, dot(varying, varying) / 4):
            yield {"kind": f"{noun}_offset", "text": f"each {noun} is offset by a constant"}, offsets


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
        moved = ref[source].astype(np.float64).ravel()
        allowed = min(_UNEXPLAINED * np.square(tile - ref[here]).sum(), _room(moved))
        # A constant tile is like any other of that value.
        if not (np.square(tile.ravel() - moved).sum() < allowed and np.ptp(moved)):
            return None
        moves.append({"tile": list(here), "holds": list(source)})
    text = f"tiles permuted (tile {moves[0]['tile']} holds the reference's {moves[0]['holds']})"
    return {"kind": "tiles_permuted", "moves": moves, "text": text}
