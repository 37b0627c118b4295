"""Does a whole MVMUL in one compiled call. As shipped, moving its operands costs more than its arithmetic."""

from __future__ import annotations

import functools
import importlib.util
from typing import Any

import numpy as np
from framework.pe.tensix.backends.backend_base import DataFormat
from framework.pe.tensix.backends.matrix import MatrixUnit
from framework.pe.tensix.util import DataFormatConversions as Convert

from ttprobe_wolfpine.server.patching import around

_SOURCE_ROWS = 64


@functools.cache
def _source_table(is_tf32: bool) -> Any:
    """fp32 bits for each of the 19-bit values of a source register."""
    return (Convert.blockTF32InSrcToFP32 if is_tf32 else Convert.blockBF16InSrcToFP32)(np.arange(1 << 19))


@functools.cache
def _destination_tables(is_32_bits: bool) -> tuple[Any, Any]:
    """From and to the destination register's order of bits, for the upper half of a value."""
    halves = np.arange(1 << 16)
    if is_32_bits:
        return Convert.blockFP32InDstToFP32(halves << 16), Convert.blockFP32ToDstFormatFP32(
            halves << 16
        ) >> 16
    return Convert.blockBF16InDstToFP32(halves), Convert.blockFP32ToDstFormatBF16(halves << 16)


def apply() -> None:
    if importlib.util.find_spec("numba") is None:
        return
    compiled = functools.cache(lambda: importlib.import_module(f"{__package__}.mvmul_kernel").mvmul)

    @around(MatrixUnit, "perform_mvmul_exact")
    def multiply(original: Any, unit: Any, *arguments: Any) -> None:
        a_row, b_row, first_row, count, broadcast_b, a_format, is_32_bits, phase = arguments
        backend = unit.backend
        if count <= 0 or a_row + 16 > _SOURCE_ROWS or b_row + count > _SOURCE_ROWS or not backend.blackhole:
            original(unit, *arguments)
            return
        destination, is_32_bits = backend.getDst(), bool(is_32_bits)
        place = destination.adj32 if is_32_bits else destination.adj16
        compiled()(
            backend.getSrcA(unit.srcABank).data[a_row : a_row + 16],
            backend.getSrcB(unit.srcBBank).data[b_row : b_row + (1 if broadcast_b else count)],
            _source_table(a_format == DataFormat.TF32),
            destination.dstBits,
            destination.dstRowValid,
            np.array([place(row) for row in range(first_row, first_row + count)]),
            *_destination_tables(is_32_bits),
            int(phase),
            is_32_bits,
        )
