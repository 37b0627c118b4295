"""What fills memory that nothing should read."""

POISON = bytes.fromhex("d5d5d555")
"""Huge in every format, and of both signs. It is finite, since ttnn may multiply unused values by zero."""
OUTPUT_POISON = 0x7FE0_0000
"""As a float32. It is a NaN that every float format holds, and that no arithmetic makes."""
