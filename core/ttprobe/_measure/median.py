"""The median of samples, with a 95% interval that assumes no distribution."""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# With fewer samples, even their whole range holds the median less than 95% of the time.
FEWEST_SAMPLES = 6


class Median(NamedTuple):
    value: float
    low: float
    high: float

    def within(self, precision: float) -> bool:
        """Whether both ends of the interval are within this share of the value."""
        return self.value > 0 and max(self.value - self.low, self.high - self.value) <= precision * self.value


def median_of(samples: Sequence[float]) -> Median:
    ordered = sorted(samples)
    outside = _samples_outside(len(ordered))
    return Median(statistics.median(ordered), ordered[outside], ordered[-1 - outside])


@functools.cache
def _samples_outside(count: int) -> int:
    """How many samples to leave off each end: the number below the median is binomial(count, 1/2)."""
    tail = 0.0
    for below in range(count):
        log_ways = math.lgamma(count + 1) - math.lgamma(below + 1) - math.lgamma(count - below + 1)
        tail += math.exp(log_ways - count * math.log(2))
        if tail > 0.025:
            return max(below - 1, 0)
    return 0
