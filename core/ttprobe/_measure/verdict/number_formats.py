"""The device's number formats: their spacing and their rounding, in float64."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ttprobe._measure.verdict.output import Array

BLOCK = 16
SMALLEST_NORMAL = 2.0**-126
"""The device flushes what is smaller to zero."""
_PACKER_BITS = 7
_EXPONENT_BITS = np.int64(0x7FF << 52)


@dataclass(frozen=True)
class NumberFormat:
    bits: int
    """Significant bits, the leading one included."""
    smallest_normal: float
    largest: float
    shared_exponent: bool = False
    """Each run of 16 values along a row has the exponent of its largest."""
    packer_truncates: bool = False
    """The device's packer rounds to 7 bits and then truncates, whereas the host rounds."""
    truncates: bool = False

    @property
    def epsilon(self) -> float:
        return 2.0 ** (1 - self.bits)

    @property
    def flushed(self) -> float:
        """What is smaller may become zero."""
        return min(self.smallest_normal, SMALLEST_NORMAL)

    @property
    def noise(self) -> float:
        """Of rounding to it, which is uniform over a step. A block's largest is about twice its others."""
        return self.epsilon / math.sqrt(12) * (2 if self.shared_exponent else 1)

    def step(self, values: Array) -> Array:
        """The spacing of the format at each value of a finite float64 matrix: one ULP."""
        power: Array = (values.view(np.int64) & _EXPONENT_BITS).view(np.float64)
        if self.shared_exponent:
            width = values.shape[1]
            largest = np.maximum.reduceat(power, np.arange(0, width, BLOCK), axis=1)
            power = np.repeat(largest, min(BLOCK, width), axis=1)[:, :width]
        step: Array = np.maximum(power, self.smallest_normal)
        step *= self.epsilon
        return step

    def round(self, values: Array, step: Array | None = None) -> Array:
        """Round to nearest even, or truncate as the packer does. The exponent is unbounded above."""
        step = self.step(values) if step is None else step
        steps: Array = values / step
        if self.truncates:
            steps += np.copysign(2.0 ** (self.bits - _PACKER_BITS - 1), steps)
            np.trunc(steps, out=steps)
        else:
            np.rint(steps, out=steps)
        if self.shared_exponent:
            # A value cannot round up into the next exponent, which its whole block would have to share.
            np.clip(steps, 1 - 2**self.bits, 2**self.bits - 1, out=steps)
        steps *= step
        return steps

    def beyond_rounding(self, stored: Array, values: Array, step: Array) -> Array:
        """The least error that each stored value had before it was rounded or flushed; negative for none."""
        reach = 0.5
        if self.truncates:
            values = np.copysign(np.maximum(np.abs(values) - step / 2, 0), values)
            reach += 2.0 ** (self.bits - _PACKER_BITS - 1)
        beyond: Array = np.abs(stored - values)
        beyond -= np.maximum(reach * step, self.flushed)
        return beyond


_FLOAT32_MAX = float(np.finfo(np.float32).max)

FLOATS = {
    "float64": NumberFormat(53, 2.0**-1022, float(np.finfo(np.float64).max)),
    "float32": NumberFormat(24, SMALLEST_NORMAL, _FLOAT32_MAX),
    "float16": NumberFormat(11, 2.0**-14, 65504.0),
    "bfloat16": NumberFormat(8, SMALLEST_NORMAL, 255 * 2.0**120),
    "bfloat8_b": NumberFormat(7, SMALLEST_NORMAL, _FLOAT32_MAX, shared_exponent=True),
    "bfloat4_b": NumberFormat(3, SMALLEST_NORMAL, _FLOAT32_MAX, shared_exponent=True, packer_truncates=True),
    "fp8_e4m3": NumberFormat(4, 2.0**-6, 448.0),
}
INTEGERS = ("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
