"""Reads and writes a bank's bytes directly, past ttnn's tensors and its dispatcher."""

from __future__ import annotations

import os
from typing import Any

import ttnn

_CLUSTER = ttnn._ttnn.cluster
_MOST_BYTES_A_READ = 1 << 16


def chips(device: ttnn.MeshDevice) -> list[int]:
    """Empty with an older ttnn, which cannot do this."""
    return list(device.get_device_ids()) if hasattr(_CLUSTER, "read_from_core") else []


def has_dispatcher() -> bool:
    return not os.environ.get("TT_METAL_SLOW_DISPATCH_MODE")


def read(chip: int, bank: Any, span: range) -> bytes:
    pieces = (span[start : start + _MOST_BYTES_A_READ] for start in range(0, len(span), _MOST_BYTES_A_READ))
    return b"".join(
        _CLUSTER.read_from_core(chip, *bank.noc, bank.base + piece.start, len(piece)) for piece in pieces
    )


def write(chip: int, bank: Any, start: int, data: bytes) -> None:
    _CLUSTER.write_to_core(chip, *bank.noc, bank.base + start, data)
