"""The device's number formats: their spacing and their rounding, in float64."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ttprobe._measure.verdict.output import Array

BLOCK = 16
_EXPONENT_BITS = np.int64(0x7FF << 52)


@dataclass(frozen=True)
class NumberFormat:
    bits: int
    """Significant bits, the leading one included."""
    smallest_normal: float
    largest: float
    shared_exponent: bool = False
    """Each run of 16 values along a row has the exponent of its largest."""
    packed_from_bits: int | None = None
    """The device's packer rounds to this many bits and then truncates, whereas the host rounds."""

    @property
    def coarse(self) -> bool:
        """Whether rounding alone can be as large as a fault."""
        return self.bits < 8

    def step(self, values: Array) -> Array:
        """The spacing of the format at each value of a finite float64 matrix: one ULP."""
        power: Array = (values.view(np.int64) & _EXPONENT_BITS).view(np.float64)
        if self.shared_exponent:
            width = values.shape[1]
            largest = np.maximum.reduceat(power, np.arange(0, width, BLOCK), axis=1)
            power = np.repeat(largest, min(BLOCK, width), axis=1)[:, :width]
        step: Array = np.maximum(power, self.smallest_normal)
        step *= 2.0 ** (1 - self.bits)
        return step

    def round(self, values: Array, step: Array, truncate: bool = False) -> Array:
        """Round to nearest even, or truncate as the packer does. The exponent is unbounded above."""
        steps: Array = values / step
        if truncate and self.packed_from_bits:
            steps += np.copysign(2.0 ** (self.bits - self.packed_from_bits - 1), steps)
            np.trunc(steps, out=steps)
        else:
            np.rint(steps, out=steps)
        if self.shared_exponent:
            # A value cannot round up into the next exponent, which its whole block would have to share.
            np.clip(steps, 1 - 2**self.bits, 2**self.bits - 1, out=steps)
        steps *= step
        return steps


_FLOAT32_MAX = float(np.finfo(np.float32).max)

FLOATS = {
    "float64": NumberFormat(53, 2.0**-1022, float(np.finfo(np.float64).max)),
    "float32": NumberFormat(24, 2.0**-126, _FLOAT32_MAX),
    "float16": NumberFormat(11, 2.0**-14, 65504.0),
    "bfloat16": NumberFormat(8, 2.0**-126, 255 * 2.0**120),
    "bfloat8_b": NumberFormat(7, 2.0**-126, _FLOAT32_MAX, shared_exponent=True),
    "bfloat4_b": NumberFormat(3, 2.0**-126, _FLOAT32_MAX, shared_exponent=True, packed_from_bits=7),
    "fp8_e4m3": NumberFormat(4, 2.0**-6, 448.0),
}
INTEGERS = ("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
