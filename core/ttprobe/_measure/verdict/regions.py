"""The noise in each tile, face, row and column, which that of the whole output would dilute."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ttprobe._contract.chips import TILE
from ttprobe._measure.verdict.output import FACE, Array, band_starts

_SURPRISE = 18
"""Gaussian noise breaks a region's limit with a chance under exp(-18): rare even among millions of them."""


class Regions(NamedTuple):
    """A grid over the output."""

    noun: str
    noise: Array
    """The root mean square in each region."""
    heights: Array
    widths: Array

    def over(self, noise: float) -> Array:
        is_over: Array = self.noise > noise * chance(np.outer(self.heights, self.widths))
        return is_over

    def elements(self, chosen: Array) -> Array:
        return chosen.repeat(self.widths, axis=1).repeat(self.heights, axis=0)


def chance(count: Array | float) -> Array:
    """The most that the root mean square of so many unit draws may be (Laurent and Massart's bound)."""
    most: Array = np.sqrt(1 + 2 * np.sqrt(_SURPRISE / count) + 2 * _SURPRISE / count)
    return most


def rms(values: Array) -> float:
    return math.sqrt(float(np.einsum("ij,ij->i", values, values).sum(dtype=np.float64)) / values.size)


def regions_of(noise: Array, shape: tuple[int, ...]) -> Iterator[Regions]:
    squares, (height, width) = np.square(noise), noise.shape
    grids = {
        "tile": (band_starts(shape, TILE), np.arange(0, width, TILE)),
        "face": (band_starts(shape, FACE), np.arange(0, width, FACE)),
        "row": (np.arange(height), np.zeros(1, int)),
        "column": (np.zeros(1, int), np.arange(width)),
    }
    for noun, (down, across) in grids.items():
        sums = squares if across.size == width else np.add.reduceat(squares, across, axis=1)
        sums = np.add.reduceat(sums, down, axis=0) if down.size > 1 else sums.sum(axis=0, keepdims=True)
        heights, widths = np.diff(down, append=height), np.diff(across, append=width)
        yield Regions(noun, np.sqrt(sums / np.outer(heights, widths)), heights, widths)
