"""Lets the packer convert and store its rows at once in the usual formats, not value by value."""

from __future__ import annotations

from typing import Any

import numpy as np
from framework.pe.tensix.backends.backend_base import DataFormat
from framework.pe.tensix.backends.packer import PackerUnit
from framework.pe.tensix.util import DataFormatConversions as Convert

from ttprobe_wolfpine.server.patching import around

_ROW = 16
_WHOLE_ROW = 0xFFFF
_EXPONENT = 0x7F800000


def apply() -> None:
    @around(PackerUnit, "handle_pacr")
    def note_instruction(original: Any, unit: Any, instruction: Any, thread: int, arguments: Any) -> None:
        unit.selection = arguments["PackSel"]
        unit.is_strided = unit._read_dst_access_mode(instruction, unit.selection)
        original(unit, instruction, thread, arguments)
        if unit.packed_rows:
            unit.packerI[0].byteAddress += unit.packed_rows * _ROW * unit.packerI[0].outBytes

    # wolfpine asks for the masks just before its loop over the values. Packed here, it finds none left.
    @around(PackerUnit, "edge_masks_for_pacr")
    def pack_rows(original: Any, unit: Any, state_id: int, index: int) -> Any:
        masks, rows_per_plane = original(unit, state_id, index)
        packer, unit.packed_rows = unit.packerI[index], 0
        is_aligned = not (packer.inputNumDatums % _ROW or packer.inputSourceAddr % _ROW or packer.tpgX)
        if (
            packer.inputNumDatums
            and is_aligned
            and packer.tpgY < rows_per_plane
            and set(masks) == {_WHOLE_ROW}
        ):
            values = _convert(packer, unit.backend.getDst(), _rows(unit, packer))
            if values is not None:
                unit.backend.addressable_memory.write(packer.byteAddress, values.tobytes())
                unit.packed_rows, packer.inputNumDatums = len(values), 0
                packer.tpgY = (packer.tpgY + len(values)) % rows_per_plane
        return masks, rows_per_plane


def _rows(unit: Any, packer: Any) -> list[int]:
    first, count = packer.inputSourceAddr // _ROW, packer.inputNumDatums // _ROW
    if unit.is_strided:
        return [first + unit.STRIDED_DST_ROW_STRIDE * run for run in range(count)]
    interfaces = unit.dst_read_interfaces(unit.selection)
    return [first + interfaces[run % len(interfaces)] for run in range(count)]


def _convert(packer: Any, destination: Any, rows: list[int]) -> Any:
    """The rows as L1 will hold them, or None for formats that are left to wolfpine."""
    formats = packer.inDataFormat, packer.outDataFormat, packer.readDst32b
    if formats == (DataFormat.BF16, DataFormat.BF16, False):
        return (Convert.blockBF16InDstToFP32(destination.getDst16bRows(rows)) >> 16).astype("<u2")
    if formats == (DataFormat.FP32, DataFormat.FP32, True):
        return Convert.blockFP32InDstToFP32(destination.getDst32bRows(rows)).astype("<u4")
    if formats == (DataFormat.BF16, DataFormat.BF16, True):
        bits = Convert.blockFP32InDstToFP32(destination.getDst32bRows(rows))
        bits = np.where(bits & 0x7FFFFFFF > _EXPONENT, bits & 0x80000000 | _EXPONENT, bits)  # NaN becomes inf
        rounded = (bits + 0x8000) >> 16
        return np.where(rounded & 0x7FFF < 0x80, 0, rounded).astype("<u2")  # and a denormal, zero
    return None
