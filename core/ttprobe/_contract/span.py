"""The values of a parameter that are too many to list."""

from __future__ import annotations

import bisect
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ttprobe._contract.errors import UsageError

_MOST_TERMS = 256


@dataclass(frozen=True)
class Span:
    """The union of ranges and single values, in rising order. `len` could not hold its size."""

    terms: list[list[int]]
    """Start, stop, step and weight of each range. What two share has a negative weight, to count once."""
    singles: list[int]
    """Sorted, and in none of the ranges."""
    has_none: bool

    @classmethod
    def of(cls, ranges: Iterable[range], singles: Iterable[int | None] = ()) -> Span:
        rising = [each if each.step > 0 else each[::-1] for each in ranges]
        weights = Counter[range]()
        for new in rising:
            for old, weight in list(weights.items()):
                if weight and (shared := _shared(old, new)):
                    weights[shared] -= weight
            weights[new] += 1
            if len(weights) > _MOST_TERMS:
                raise UsageError("Those long ranges are too many, or overlap in too many ways. Give fewer.")
        values = set(singles)
        return cls(
            [[each.start, each.stop, each.step, weight] for each, weight in weights.items() if weight],
            sorted(n for n in values if n is not None and not any(n in each for each in rising)),
            None in values,
        )

    @property
    def numbers(self) -> int:
        """How many it holds."""
        return self.rank(self._bounds()[1])

    def rank(self, number: int) -> int:
        """How many of its numbers are lower."""
        return bisect.bisect_left(self.singles, number) + sum(
            weight * _length(range(start, min(stop, number), step))
            for start, stop, step, weight in self.terms
        )

    def at(self, rank: int) -> int:
        low, high = self._bounds()
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.rank(middle) <= rank else (low, middle)
        return low

    def __contains__(self, value: object) -> bool:
        if value is None:
            return self.has_none
        return type(value) is int and self.rank(value + 1) > self.rank(value)

    def _bounds(self) -> tuple[int, int]:
        ends = [*(end for term in self.terms for end in term[:2]), *self.singles[:1], *self.singles[-1:]]
        return min(ends), max(ends) + 1


Sweep = list[Any] | Span
Grid = dict[str, Sweep]
"""Parameter name -> its values. It stands for their product."""


def size_of(values: Sweep | range) -> int:
    if isinstance(values, Span):
        return values.numbers + values.has_none
    return _length(values) if isinstance(values, range) else len(values)


def _length(numbers: range) -> int:
    return max(0, -((numbers.start - numbers.stop) // numbers.step))


def _shared(one: range, other: range) -> range:
    """By the Chinese remainder theorem."""
    divisor, step = math.gcd(one.step, other.step), math.lcm(one.step, other.step)
    apart, remainder = divmod(other.start - one.start, divisor)
    if remainder:
        return range(0)
    common = one.start + one.step * apart * pow(one.step // divisor, -1, other.step // divisor)
    start = max(one.start, other.start)
    return range(start + (common - start) % step, min(one.stop, other.stop), step)
