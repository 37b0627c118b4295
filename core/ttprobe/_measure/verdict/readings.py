"""How the chips' values make up the whole output, where its placement cannot be trusted to say so.

A placement is a label that an op copies from its inputs. A transpose leaves it naming the wrong dimension,
and it has no word for partial sums.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ttprobe._measure.verdict.chips import disagreement, joined, spread_over, whole_shape
from ttprobe._measure.verdict.model import CEILING, Ops
from ttprobe._measure.verdict.number_formats import FLOATS
from ttprobe._measure.verdict.output import Array, Output, Piece, Spread, as_matrix, without_leading_ones
from ttprobe._measure.verdict.sizes import finite

Reading = Sequence[int | Literal["sum"] | None]
"""For each axis of the chips: the dimension that it splits, partial sums, or None for replicas."""


@dataclass(frozen=True, eq=False)
class Held:
    """Each chip and its values, in row-major order over `counts`."""

    mesh: tuple[int, int]
    chips: Sequence[tuple[int, Array]]
    counts: Sequence[int]
    label: Reading | None
    """None if the placement names a dimension that the tensor lacks."""

    def read_as(self, reading: Reading) -> Spread:
        spread = spread_over(self.mesh, self.chips, self.counts, _dims(reading))
        if "sum" not in reading:
            return spread
        # The chips of a part differ along the axes that split nothing, and these are in row-major order.
        rest = [(count, how) for count, how in zip(self.counts, reading, strict=True) if how in (None, "sum")]
        replicas = [
            tuple(0 if how else index for index, (_, how) in zip(place, rest, strict=True))
            for place in np.ndindex(*(count for count, _ in rest))
        ]
        parts = [
            [_added(list(itertools.compress(part, map(own.__eq__, replicas)))) for own in sorted({*replicas})]
            for part in spread.parts
        ]
        return replace(spread, parts=parts)


def put_together(held: Held, first: Output, reference: Array | None = None, ops: Ops = ()) -> Output:
    """`first` is the first chip's values as an output."""
    reading = held.label if reference is None else _best_reading(held, reference, ops)
    if reading is None:  # nothing says where a chip's values belong, so they are laid one under another
        reading = [0] * len(held.counts)
        held = replace(held, chips=[(chip, values[None]) for chip, values in held.chips])
    spread = held.read_as(reading)
    values = joined(spread)
    if spread.is_summed:  # as an all_reduce would store it
        return Output(_stored(values, first.dtype), first.dtype, spread=spread)
    output = replace(first if values is first.values else Output(values, first.dtype), spread=spread)
    if reference is not None and disagreement([output]) and _adds_up(held, reference):
        return replace(output, spread=replace(spread, adds_up=True))
    return output


def _best_reading(held: Held, reference: Array, ops: Ops) -> Reading | None:
    """The reference's shape decides. Its values choose only among readings that the call's ops allow."""
    fitting = list(_readings(held, reference.shape, sums=_leave_partial_sums(ops)))
    # A call that may have put a part on the wrong chip is held to its label.
    if held.label in fitting and not _stay_on_their_chips(ops) and not _leave_partial_sums(ops):
        return held.label
    if len(fitting) < 2:
        return fitting[0] if fitting else held.label
    return min(fitting, key=lambda each: (_far_off(held, each, reference), each != held.label, "sum" in each))


def _adds_up(held: Held, reference: Array) -> bool:
    """For the message alone: the chips' values add up to the reference, though no op was seen to split it."""
    sums = (each for each in _readings(held, reference.shape, sums=True) if "sum" in each)
    return any(_far_off(held, each, reference) < np.count_nonzero(reference) / 100 for each in sums)


def _stored(values: Array, dtype: str) -> Array:
    matrix = as_matrix(values)
    rounded = np.where(np.isfinite(matrix), FLOATS[dtype].round(finite(matrix)), matrix)
    return rounded.astype(values.dtype).reshape(values.shape)


def _leave_partial_sums(ops: Ops) -> bool:
    """An op that may cross chips is there to finish a sum, and must not pass by doing nothing."""
    since = itertools.takewhile(lambda op: op and not op.crosses_chips, reversed(ops))
    return any(op and op.splits_sums for op in since)


def _stay_on_their_chips(ops: Ops) -> bool:
    return bool(ops) and all(op and not op.crosses_chips for op in ops)


def _readings(held: Held, shape: tuple[int, ...], *, sums: bool) -> Iterator[Reading]:
    own = held.chips[0][1]
    ways: list[int | Literal["sum"] | None] = [None, *range(own.ndim)]
    if sums and own.dtype.kind == "f":
        ways.append("sum")
    for reading in itertools.product(*(ways if count > 1 else [None] for count in held.counts)):
        whole = whole_shape(own.shape, held.counts, _dims(reading))
        if without_leading_ones(whole) == without_leading_ones(shape):
            yield reading


def _dims(reading: Reading) -> list[int | None]:
    return [None if how == "sum" else how for how in reading]


def _added(pieces: list[Piece]) -> Piece:
    first, *others = pieces
    total = sum((piece.values for piece in others), first.values.astype(np.float64))
    return Piece(first.chip, first.window, total.astype(first.values.dtype), tuple(p.chip for p in others))


def _far_off(held: Held, reading: Reading, reference: Array) -> float:
    """How many elements are off by more than any arithmetic explains, in the mean replica."""
    spread, expected = held.read_as(reading), reference.astype(np.float64).ravel()
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
    floor = CEILING * float(np.median(sizes)) if sizes.size else 0.0
    counts = [
        np.count_nonzero(~np.isclose(joined(spread, replica).ravel(), expected, CEILING, floor, True))
        for replica in range(len(spread.parts[0]))
    ]
    return math.fsum(counts) / len(counts)
