"""Corrections to wolfpine 2.2, without which it cannot run ttnn's ops. Only its server imports these."""

from ttprobe_wolfpine.server.fixes import bfloat8, l1_accumulation, multicast

FIXES = (multicast.apply, bfloat8.apply, l1_accumulation.apply)
