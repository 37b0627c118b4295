"""Cycles that Blackhole's Tensix units take and wolfpine's do not. docs/simulator.md has the reasons."""

from ttprobe_wolfpine.server.costs import matrix, packer, vector

COSTS = (matrix.apply, packer.apply, vector.apply)
"""To be applied after the fixes, whose units they wrap."""
