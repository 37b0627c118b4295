"""Corrections to the values that wolfpine 2.2 computes. Only its server imports these."""

from ttprobe_wolfpine.server.fixes import (
    configuration,
    counters,
    dst_window,
    matrix,
    packer,
    scalar,
    unpacker,
    vector,
)

FIXES = tuple(
    fix.apply for fix in (configuration, counters, dst_window, matrix, packer, scalar, unpacker, vector)
)
