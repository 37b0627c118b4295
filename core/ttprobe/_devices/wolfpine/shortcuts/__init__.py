"""Quicker ways through wolfpine's hot paths. They change no value and no cycle. Only its server imports these."""

import gc

from ttprobe._devices.wolfpine.shortcuts import decoding, idle_units, multiplying, packing


def _collect_rarely() -> None:
    """The cores are millions of objects that live to the end, and each full collection would walk them all."""
    gc.set_threshold(200_000, 50, 1000)


SHORTCUTS = (decoding.apply, idle_units.apply, multiplying.apply, packing.apply, _collect_rarely)
