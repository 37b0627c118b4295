"""What fills memory that nothing should read."""

POISON = bytes.fromhex("d5d5d555")
"""Huge in every format, and of both signs. It is finite, since ttnn may multiply unused values by zero."""
