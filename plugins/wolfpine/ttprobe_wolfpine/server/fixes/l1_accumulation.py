"""The packer adds to what L1 holds when asked to. As shipped it overwrites, and the sum is silently wrong."""

from __future__ import annotations

from typing import Any

import numpy as np
from framework.pe.tensix.backends.backend_base import DataFormat
from framework.pe.tensix.backends.packer import PackerUnit

from ttprobe_wolfpine.server.patching import around


def apply() -> None:
    @around(PackerUnit, "generate_output_address")
    def note_old_values(original: Any, unit: Any, state_id: int, *args: Any) -> None:
        original(unit, state_id, *args)
        packer = unit.packerI[0]
        size = packer.inputNumDatums * packer.outBytes
        if size and unit.getConfigValue(state_id, "THCON_SEC0_REG1_Pack_L1_Acc"):
            unit.overwritten = (
                packer.byteAddress,
                bytes(unit.backend.addressable_memory.read(packer.byteAddress, size)),
            )

    @around(PackerUnit, "handle_pacr")
    def add_old_values(original: Any, unit: Any, *args: Any) -> None:
        unit.overwritten = None
        original(unit, *args)
        if unit.overwritten:
            address, old = unit.overwritten
            l1 = unit.backend.addressable_memory
            l1.write(address, _add(old, bytes(l1.read(address, len(old))), unit.packerI[0].outDataFormat))


def _add(old: bytes, new: bytes, data_format: Any) -> bytes:
    if data_format == DataFormat.FP32:
        return (np.frombuffer(old, np.float32) + np.frombuffer(new, np.float32)).tobytes()
    if data_format != DataFormat.BF16:
        raise NotImplementedError(f"packer L1 accumulation in {data_format.name}")
    first, second = (
        (np.frombuffer(raw, np.uint16).astype(np.uint32) << 16).view(np.float32) for raw in (old, new)
    )
    return (((first + second).view(np.uint32) + 0x8000) >> 16).astype(np.uint16).tobytes()
