"""Finds tiles, faces, rows and columns whose error stands clear of that of the rest of the output."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ttprobe._measure.verdict.number_formats import BLOCK
from ttprobe._measure.verdict.output import FACE, TILE, Array, band_starts
from ttprobe._measure.verdict.scan import Scan
from ttprobe._measure.verdict.survey import carriers, spread

_LINES = ("row", "column")
_SUSPECTS = 12
_PEERS = 24
_FEWEST_PEERS = 3
# An error that fewer elements carry is for the check of single elements.
_FEWEST_CARRIERS = 3
_SOFTMAX_ROW = 0.25
_CHUNK = 65_536


@dataclass(frozen=True, eq=False)
class Finding:
    noun: str
    count: int
    error: float
    """The relative L2 error of the worst."""
    level: float
    """That of its peers."""
    blamed: Array


@dataclass(frozen=True, eq=False)
class _Regions:
    """A grid over the output. Errors and sizes are root mean squares, in typical values."""

    noun: str
    row_edges: Array
    column_edges: Array
    errors: Array
    sizes: Array

    def window(self, index: int) -> tuple[slice, slice]:
        row, column = divmod(index, len(self.column_edges) - 1)
        return slice(*self.row_edges[row : row + 2]), slice(*self.column_edges[column : column + 2])

    def counts(self) -> Array:
        return np.outer(np.diff(self.row_edges), np.diff(self.column_edges))


def wrong_regions(scan: Scan) -> Finding | None:
    """Of the kind of region that holds the error most closely."""
    survey = scan.survey
    repeats = survey.variation > 0.5 and _lines_repeat(survey.ref)
    # Whether every element has about the same relative error. After a ReLU, those near zero have more.
    is_even = scan.arithmetic.proportional and survey.live >= 0.9 * survey.ref.size and not repeats
    best, best_score = None, 0.0
    for regions in _all_regions(scan):
        scales = np.maximum(_sizes_that_matter(scan, regions), 1e-3 if is_even else 1.0)
        relative, floor = regions.errors / scales, _floor(scan, regions.noun, repeats)
        if relative.size <= _FEWEST_PEERS or not relative.max() > floor:
            continue
        if not (found := _worst(scan, regions, scales, floor, is_even)):
            continue
        error, level, limit = found
        wrong, counts = relative > max(limit, error / 10), regions.counts().ravel()
        score = (np.square(regions.errors) * counts)[wrong].sum() / counts[wrong].sum() ** 0.25
        if score > 1.05 * best_score:
            best, best_score = (regions, wrong, error, level), score
    if best is None:
        return None
    regions, wrong, error, level = best
    heights, widths = np.diff(regions.row_edges), np.diff(regions.column_edges)
    blamed = wrong.reshape(len(heights), -1).repeat(widths, axis=1).repeat(heights, axis=0)
    return Finding(regions.noun, np.count_nonzero(wrong), error, level, blamed)


def _lines_repeat(sample: Array) -> bool:
    """Whether the rows are nearly multiples of one row. A line's error is then one draw, and no average."""
    rows = sample[spread(len(sample), 32)]
    rows = rows[rows.any(axis=1)]
    if len(rows) < _FEWEST_PEERS or rows.shape[1] < FACE // 2:
        return False
    rows /= np.abs(rows).max(axis=1, keepdims=True)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return bool(np.abs(np.einsum("ij,ij->i", rows[1:], rows[:-1])).mean() > 0.9)


def _floor(scan: Scan, noun: str, repeats: bool) -> float:
    """The error that a region may have, however exact the others are."""
    assert scan.limits
    limit, grain = scan.limits.rel_l2, scan.arithmetic.grain
    if scan.output.dtype == "float64":
        return limit
    if noun in _LINES and repeats:
        return scan.limits.element / 2
    if scan.arithmetic.has_softmax:
        return _SOFTMAX_ROW if noun == "row" else 1.25 * limit
    # A line may be one operand times the rest, with all of that operand's error. A tile averages over many.
    floor = max(limit, grain) if noun in _LINES else max(limit / 2, min(limit, grain))
    return min(floor, max(scan.survey.variation / 2, grain))


def _sizes_that_matter(scan: Scan, regions: _Regions) -> Array:
    if regions.noun != "column" or not scan.arithmetic.shared_exponents:
        return regions.sizes
    # An operand's column was rounded to the step of the largest in its block.
    largest = np.maximum.reduceat(regions.sizes, np.arange(0, regions.sizes.size, BLOCK))
    sizes: Array = largest.repeat(BLOCK)[: regions.sizes.size]
    return sizes


def _worst(
    scan: Scan, regions: _Regions, scales: Array, floor: float, is_even: bool
) -> tuple[float, float, float] | None:
    """The error of the worst region that its peers do not excuse, their level, and the limit that it sets."""
    relative = regions.errors / scales
    suspects = np.flatnonzero(relative > floor)
    # The more regions there are, the further the worst of them lies out by chance.
    deviations = math.sqrt(2 * math.log(relative.size)) + 1.5
    least_ratio = 2.2 if is_even else max(4, deviations * (1.3 if regions.noun in _LINES else 0.9))
    for index in map(int, suspects[np.argsort(-relative[suspects], kind="stable")[:_SUSPECTS]]):
        if (peers := _peers(regions.sizes, index)).size < _FEWEST_PEERS:
            continue
        # Error may or may not follow size, so a smaller peer's is scaled up and a larger one's is not cut.
        levels = regions.errors[peers] / np.minimum(scales[peers], scales[index])
        level = float(np.median(levels))
        if relative[index] <= least_ratio * level or not (count := _carriers(scan, regions, index)):
            continue
        scatter = min(_scatter(np.maximum(each, floor / 8)) for each in (levels, relative[peers]))
        ratio = max(least_ratio, math.exp(min(deviations * scatter, 50))) * (1 + 2 / math.sqrt(count))
        limit = max(floor, ratio * level)
        if relative[index] > (limit if is_even else _past_the_tail(relative, limit)):
            return float(relative[index]), level, limit
    return None


def _carriers(scan: Scan, regions: _Regions, index: int) -> float:
    """How many elements carry a region's error; 0 if it is that of a smaller kind of region."""
    window = regions.window(index)
    errors = scan.severity[window] * np.maximum(_sizes(scan, window), 1).astype(np.float64)
    lines = [np.linalg.norm(errors, axis=axis) for axis in (0, 1) if errors.shape[1 - axis] >= FACE // 2]
    counts = [carriers(each) for each in (errors, *lines)]
    return counts[0] if min(counts) >= _FEWEST_CARRIERS else 0


def _past_the_tail(relative: Array, limit: float) -> float:
    """A fault stands apart. Where more regions lie just under the limit than over it, errors have a tail."""
    while True:
        over = np.count_nonzero(relative > limit)
        if not over or np.count_nonzero(relative > limit / 3) - over <= over:
            return limit
        limit *= 1.25


def _peers(sizes: Array, index: int) -> Array:
    """The regions nearest in size, from those at least half as large if there are enough."""
    distance = np.abs(np.log((sizes + 1e-30) / (sizes[index] + 1e-30)))
    distance[sizes < sizes[index] / 2] += 1000
    if sizes[index]:
        distance[sizes == 0] = np.inf  # any kernel gets zeros right
    distance[index] = np.inf
    count = min(max(np.count_nonzero(distance < 1000), _FEWEST_PEERS), _PEERS)
    nearest = np.argpartition(distance, count - 1)[:count]
    peers: Array = nearest[distance[nearest] < np.inf]
    return peers


def _scatter(levels: Array) -> float:
    """The standard deviation of their logarithms, unmoved by a few that are wrong."""
    logs = np.log(levels)
    return 1.48 * float(np.median(np.abs(logs - np.median(logs))))


def _sizes(scan: Scan, window: tuple[slice, slice]) -> Array:
    sizes = np.empty(scan.expected[window].shape, np.float32)
    np.divide(scan.expected[window], np.float64(scan.survey.typical), out=sizes, casting="unsafe")
    np.abs(sizes, out=sizes)
    if not sizes.max() < 1e12:
        sizes[~np.isfinite(scan.expected[window])] = 0
        np.minimum(sizes, 1e12, out=sizes)
    return sizes


def _all_regions(scan: Scan) -> Iterator[_Regions]:
    height, width = scan.actual.shape
    across = np.arange(0, width, FACE)
    # The squares of the errors and of the sizes: along each face's rows, and down each column.
    by_run, by_column = np.zeros((2, height, across.size), np.float32), np.zeros((2, 1, width))
    rows = max(1, _CHUNK // width)
    for left in range(0, width, _CHUNK):
        for top in range(0, height, rows):
            window = slice(top, top + rows), slice(left, left + _CHUNK)
            sizes = _sizes(scan, window)
            errors = np.maximum(sizes, 1)
            errors *= scan.severity[window]
            for number, values in enumerate((errors, sizes)):
                runs = _run_squares(values)
                by_run[number, window[0], left // FACE : left // FACE + runs.shape[1]] = runs
                by_column[number, 0, window[1]] += np.einsum("ij,ij->j", values, values)

    def regions(noun: str, row_starts: Array, column_starts: Array, squares: Array) -> _Regions:
        row_edges, column_edges = np.append(row_starts, height), np.append(column_starts, width)
        errors, sizes = np.sqrt(squares / np.outer(np.diff(row_edges), np.diff(column_edges))).reshape(2, -1)
        return _Regions(noun, row_edges, column_edges, errors, sizes)

    first = np.zeros(1, int)
    for noun, side in (("tile", TILE), ("face", FACE)):
        down = band_starts(scan.output.values.shape, side)
        bands = np.add.reduceat(by_run, down, axis=1)
        squares = np.add.reduceat(bands, np.arange(0, across.size, side // FACE), axis=2)
        yield regions(noun, down, across[:: side // FACE], squares)
    if width >= FACE // 2:
        yield regions("row", np.arange(height), first, by_run.sum(axis=2, keepdims=True))
    if height >= FACE // 2:
        yield regions("column", first, np.arange(width), by_column)


def _run_squares(values: Array) -> Array:
    whole = values.shape[1] // FACE * FACE
    runs, tail = values[:, :whole].reshape(len(values), whole // FACE, FACE), values[:, whole:]
    sums: Array = np.einsum("ijk,ijk->ij", runs, runs)
    return np.column_stack([sums, np.einsum("ij,ij->i", tail, tail)]) if tail.size else sums
