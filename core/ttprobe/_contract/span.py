"""The values of a parameter that are too many to list."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Span:
    """The union of ranges and single values."""

    ranges: list[list[int]]
    """The start, stop and step of each, rising."""
    singles: list[int | None]

    @classmethod
    def of(cls, ranges: Iterable[range], singles: Iterable[int | None] = ()) -> Span:
        rising = (each if each.step > 0 else each[::-1] for each in ranges)
        return cls([[each.start, each.stop, each.step] for each in rising], list(singles))

    def __contains__(self, value: object) -> bool:
        if type(value) is not int:
            return value is None and None in self.singles
        return value in self.singles or any(value in range(*each) for each in self.ranges)


Sweep = list[Any] | Span
Grid = dict[str, Sweep]
"""Parameter name -> its values. It stands for their product."""


def size_of(values: Sweep | range) -> int:
    """`len` could not hold it. Of a `Span`, whose ranges may overlap, it is that of the longest."""
    if isinstance(values, Span):
        return max(size_of(range(*each)) for each in values.ranges)
    return (
        max(0, -((values.start - values.stop) // values.step)) if isinstance(values, range) else len(values)
    )
