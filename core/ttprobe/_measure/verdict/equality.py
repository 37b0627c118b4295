"""Bit-equality of two sets of outputs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ttprobe._contract.places import describe_chips
from ttprobe._measure.verdict.chips import chips_record
from ttprobe._measure.verdict.output import Output, bits_differ, index_of, without_leading_ones


def differences(a: Sequence[Output], b: Sequence[Output]) -> str | None:
    """How `a` differs from `b`, or None. Zeros of opposite sign differ; all NaNs are alike."""
    if len(a) != len(b):
        return f"{len(a)} output(s) against {len(b)}"
    for number, (left, right) in enumerate(zip(a, b, strict=True)):
        if difference := _difference(left, right):
            return f"output {number}: {difference}" if len(a) > 1 else difference
    return None


def _difference(a: Output, b: Output) -> str | None:
    if a.dtype != b.dtype:
        return f"dtype {a.dtype} against {b.dtype}"
    if without_leading_ones(a.values.shape) != without_leading_ones(b.values.shape):
        return f"shape {list(a.values.shape)} against {list(b.values.shape)}"
    left, right = a.values.ravel(), b.values.ravel()
    differs = bits_differ(left, right)
    if not (count := np.count_nonzero(differs)):
        return None
    first = int(differs.argmax())
    place = ""
    if spread := a.spread:
        whole = differs.reshape(spread.shape)
        pieces = [piece for replicas in spread.parts for piece in replicas if whole[piece.window].any()]
        place = f", on {describe_chips(chips_record(spread, pieces))}"
    return (
        f"{count:,} of {left.size:,} elements differ, first at {index_of(first, a.values.shape)}: "
        f"{left[first]!s} against {right[first]!s}{place}"
    )
