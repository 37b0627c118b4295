"""Corrections to wolfpine 2.2, without which it cannot run ttnn's ops. Only its server imports these."""

from ttprobe._devices.wolfpine.mends import bfloat8, division, l1_accumulation, multicast

MENDS = (multicast.apply, bfloat8.apply, l1_accumulation.apply, division.apply)
