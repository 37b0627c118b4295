"""Reads a run of a tile's values from L1, and touches no other byte."""

from __future__ import annotations

from typing import Any

import numpy as np

from ttprobe_wolfpine.server.fixes.unpacker.formats import Bits
from ttprobe_wolfpine.server.fixes.unpacker.settings import Settings

_L1_BYTES = 1536 * 1024
_VALUES_PER_EXPONENT = 16
_TYPES = {8: np.uint8, 16: np.uint16, 32: np.uint32}


def read_values(memory: Any, settings: Settings, tile: int, first: int, count: int) -> Bits:
    """`count` values, from number `first` of the tile at address `tile`, as `settings.convert` takes them."""
    bits = settings.source.bits
    skipped_bytes, skipped_bits = divmod(first * bits, 8)
    start, size = tile + settings.exponent_bytes + skipped_bytes, (skipped_bits + count * bits + 7) // 8
    if (start % 16 or skipped_bits) and (settings.transposes or settings.row_stride is not None):
        raise NotImplementedError("UNPACR with a transpose or tilize from an address not aligned to 16 bytes")

    if settings.row_stride is None:
        data = _read(memory, start, size)
    else:
        row_bytes = 16 if bits == 8 else 32 * bits // 8
        data = b"".join(
            _read(memory, start + row * settings.row_stride, min(row_bytes, size - done))
            for row, done in enumerate(range(0, size, row_bytes))
        )

    values: Bits
    if bits >= 8:
        values = np.frombuffer(data, _TYPES[bits])
    else:
        # The first value is in a byte's low bits. Each goes to the top of a byte of its own.
        spread = np.frombuffer(data, np.uint8)[:, None] >> np.arange(0, 8, bits, dtype=np.uint8) << 8 - bits
        values = spread.ravel()[skipped_bits // bits :][:count]
    if not settings.source.shares_exponents:
        return values
    if settings.forced_exponent is not None:
        return values.astype(np.uint32) | settings.forced_exponent << 8
    group, within = divmod(first, _VALUES_PER_EXPONENT)
    groups = -(-(within + count) // _VALUES_PER_EXPONENT)
    exponents = np.frombuffer(_read(memory, tile + group, groups), np.uint8).astype(np.uint32) << 8
    return exponents.repeat(_VALUES_PER_EXPONENT)[within : within + count] | values


def _read(memory: Any, address: int, size: int) -> bytes:
    if address + size > _L1_BYTES:
        raise NotImplementedError(
            f"UNPACR with a read at {address:#x}, past the end of L1, which is undefined"
        )
    data: bytes = memory.read(address, size)
    return data
