"""Where a failed output is wrong, as plain JSON of bounded size."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ttprobe._contract.chips import TILE
from ttprobe._contract.places import describe_chips, describe_cores, describe_lines
from ttprobe._measure.verdict.checks import Fault
from ttprobe._measure.verdict.chips import chips_record
from ttprobe._measure.verdict.output import Array, Shards, Spread, index_of
from ttprobe._measure.verdict.patterns import find_pattern
from ttprobe._measure.verdict.scan import Scan

_WORST = 5
_MOST_RANGES = 8
_MOST_CORES = 256
_MAP_HEIGHT, _MAP_WIDTH = 24, 64


def locate(scan: Scan, fault: Fault) -> dict[str, Any]:
    diffuse = fault.blamed is None or fault.is_spread
    wrong = _worst_tiles(scan) if fault.blamed is None else fault.blamed
    # The scan is spent, and a copy would cost as much memory as the output.
    severity = np.multiply(scan.severity, wrong, out=scan.severity)
    wrong_tiles = _pool(np.logical_or, wrong, TILE, TILE)
    by_tile = np.sqrt(_mean_squares(severity)) if diffuse else _pool(np.maximum, severity, TILE, TILE)
    shards = scan.output.shards
    return {
        "shape": list(scan.output.values.shape),
        "dtype": scan.output.dtype,
        "pattern": find_pattern(scan, wrong, wrong_tiles),
        "worst": _worst(scan, severity, wrong),
        "rows": _lines(wrong.any(axis=1)),
        "columns": _lines(wrong.any(axis=0)),
        "tile_rows": _lines(wrong_tiles.any(axis=1)),
        "tile_columns": _lines(wrong_tiles.any(axis=0)),
        "cores": _cores(wrong, shards) if shards else None,
        **({"chips": _chips(scan, spread, wrong, diffuse)} if (spread := scan.output.spread) else {}),
        "map": _map(np.where(wrong_tiles, np.maximum(by_tile, 1e-30), 0), "rms" if diffuse else "max"),
    }


def where(failure: dict[str, Any]) -> str:
    """The pattern and the place in a few words."""
    rows, columns, cores = failure["rows"], failure["columns"], failure["cores"]
    if rows["count"] == columns["count"] == 1:
        place = f"at {failure['worst'][0]['index']}"
    else:
        partial = [
            describe_lines(noun, lines, most=3)
            for noun, lines in (("row", rows), ("column", columns))
            if lines["count"] < lines["of"]
        ]
        place = f"in {' and '.join(partial)}" if partial else "in all rows and columns"
    if cores and cores["count"] < cores["of"]:
        place += f", on {describe_cores(cores, most=3)}"
    if chips := failure.get("chips"):
        place += f", on {describe_chips(chips)}"
    return f"{failure['pattern']['text']}, {place}" if failure["pattern"] else place


def _worst_tiles(scan: Scan) -> Array:
    """The elements of the tiles that carry an error which runs through the output."""
    by_tile = np.sqrt(_mean_squares(scan.severity))
    height, width = scan.severity.shape
    across = np.repeat(by_tile >= _least_blamed(scan, by_tile), min(TILE, width), axis=1)[:, :width]
    return np.repeat(across, min(TILE, height), axis=0)[:height]


def _least_blamed(scan: Scan, errors: Array) -> float:
    """An error that is over all that is allowed, or at least half of the worst."""
    return min(scan.allowed_error(), float(errors.max()) / 2)


def _pool(reduction: np.ufunc, matrix: Array, height: int, width: int) -> Array:
    across = reduction.reduceat(matrix, np.arange(0, matrix.shape[1], width), axis=1)
    pooled: Array = reduction.reduceat(across, np.arange(0, matrix.shape[0], height), axis=0)
    return pooled


def _mean_squares(severity: Array) -> Array:
    heights, widths = (np.minimum(TILE, size - np.arange(0, size, TILE)) for size in severity.shape)
    means: Array = _pool(np.add, np.square(severity), TILE, TILE) / np.outer(heights, widths)
    return means


def _worst(scan: Scan, severity: Array, wrong: Array) -> list[dict[str, Any]]:
    width = severity.shape[1]
    peaks = np.where(wrong.any(axis=1), severity.max(axis=1), -1)
    found = []
    for row in _largest(peaks):
        line = np.where(wrong[row], severity[row], -1)
        found += [(-float(severity[row, column]), row, column) for column in _largest(line)]
    return [
        {
            "index": index_of(row * width + column, scan.output.values.shape),
            "actual": _plain(scan.actual[row, column]),
            "expected": _plain(scan.expected[row, column]),
        }
        for _, row, column in sorted(found)[:_WORST]
    ]


def _largest(scratch: Array) -> list[int]:
    """The indices of the few largest values that are not negative; the first among equals."""
    indices: list[int] = []
    while len(indices) < _WORST and scratch[index := int(scratch.argmax())] >= 0:
        indices.append(index)
        scratch[index] = -1
    return indices


def _plain(value: Any) -> float | int | str:
    if value.dtype.kind != "f":
        return int(value)
    return float(value) if np.isfinite(value) else str(float(value))


def _lines(affected: Array) -> dict[str, Any]:
    edges = np.flatnonzero(np.diff(affected, prepend=False, append=False))[: 2 * _MOST_RANGES]
    ranges = [[int(first), int(end) - 1] for first, end in edges.reshape(-1, 2)]
    return {"count": int(np.count_nonzero(affected)), "of": affected.size, "ranges": ranges}


def _cores(wrong: Array, shards: Shards) -> dict[str, Any] | None:
    hit = np.flatnonzero(_pool(np.logical_or, wrong, *shards.shape))
    if not shards.cores or hit[-1] >= len(shards.cores):
        return None
    cores = list(dict.fromkeys(shards.cores[shard] for shard in hit))
    listed = [[int(x), int(y)] for x, y in cores[:_MOST_CORES]]
    return {"count": len(cores), "of": len(set(shards.cores)), "cores": listed}


def _chips(scan: Scan, spread: Spread, wrong: Array, diffuse: bool) -> dict[str, Any]:
    blamed, severity = wrong.reshape(spread.shape), scan.severity.reshape(spread.shape)
    hit = [replicas for replicas in spread.parts if blamed[replicas[0].window].any()]
    if diffuse:  # a tile can straddle two chips, so each part is held to the rule for a tile
        windows = [replicas[0].window for replicas in hit]
        errors = np.sqrt([np.square(severity[window][blamed[window]]).mean() for window in windows])
        hit = list(itertools.compress(hit, errors >= _least_blamed(scan, errors)))
    return chips_record(spread, [piece for replicas in hit for piece in replicas])


def _map(by_tile: Array, measure: str) -> dict[str, Any]:
    """Each cell has the error of its worst tile: 0 where all is right, and null for NaN or inf."""
    cell = [math.ceil(by_tile.shape[0] / _MAP_HEIGHT), math.ceil(by_tile.shape[1] / _MAP_WIDTH)]
    cells = _pool(np.maximum, by_tile, *cell).tolist()
    return {
        "tiles_per_cell": cell,
        "measure": measure,
        "error": [[float(f"{e:.2g}") if math.isfinite(e) else None for e in row] for row in cells],
    }
