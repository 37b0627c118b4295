"""Blackhole's vector unit (SFPU), with values from Tenstorrent's ISA documentation and wolfpine's timing."""

from __future__ import annotations

from typing import Any

from framework.pe.tensix import backend as tensix
from framework.pe.tensix.backends.config import TensixBackendConfigurationUnit
from framework.pe.tensix.util import TensixConfigurationConstants

from ttprobe_wolfpine.server.fixes.vector.unit import BlackholeVectorUnit
from ttprobe_wolfpine.server.patching import around


def apply() -> None:
    tensix.VectorUnit = BlackholeVectorUnit

    @around(TensixBackendConfigurationUnit, "setConfig")
    def seed(original: Any, unit: Any, state: int, word: int, value: int, from_thread: Any = None) -> None:
        # Writing the same seed again restarts the sequence, so it is the write that must be seen.
        original(unit, state, word, value, from_thread)
        if word == TensixConfigurationConstants.get_addr32("PRNG_SEED_Seed_Val"):
            unit.backend.vector_unit.lanes.seed(value)
