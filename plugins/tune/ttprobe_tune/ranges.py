"""Counts and ranks the numbers of ranges that are too long to list."""

from __future__ import annotations

import bisect
import math
from collections import Counter

from ttprobe import UsageError
from ttprobe.commands import Span, size_of

_MOST_TERMS = 256


class Numbers:
    """Those of a `Span`, each once and in rising order."""

    def __init__(self, span: Span) -> None:
        ranges = [range(*each) for each in span.ranges]
        self._weights = weights = Counter[range]()
        """What two ranges share has a negative weight, to count once."""
        for new in ranges:
            for old, weight in list(weights.items()):
                if weight and (shared := _shared(old, new)):
                    weights[shared] -= weight
            weights[new] += 1
            if len(weights) > _MOST_TERMS:
                raise UsageError("Those long ranges are too many, or overlap in too many ways. Give fewer.")
        self._singles = sorted({n for n in span.singles if n is not None and not any(n in r for r in ranges)})
        ends = [*(end for each in ranges for end in (each.start, each.stop)), *self._singles]
        self._bounds = min(ends), max(ends) + 1
        self.count = self.rank(self._bounds[1])

    def rank(self, number: int) -> int:
        """How many are lower."""
        return bisect.bisect_left(self._singles, number) + sum(
            weight * size_of(range(each.start, min(each.stop, number), each.step))
            for each, weight in self._weights.items()
        )

    def at(self, rank: int) -> int:
        low, high = self._bounds
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.rank(middle) <= rank else (low, middle)
        return low


def _shared(one: range, other: range) -> range:
    """By the Chinese remainder theorem."""
    divisor, step = math.gcd(one.step, other.step), math.lcm(one.step, other.step)
    apart, remainder = divmod(other.start - one.start, divisor)
    if remainder:
        return range(0)
    common = one.start + one.step * apart * pow(one.step // divisor, -1, other.step // divisor)
    start = max(one.start, other.start)
    return range(start + (common - start) % step, min(one.stop, other.stop), step)
