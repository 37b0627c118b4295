"""Reads and writes a bank's bytes directly, past ttnn's tensors and its dispatcher."""

from __future__ import annotations

import os
from typing import Any

import ttnn

_CLUSTER = ttnn._ttnn.cluster
_MOST_BYTES_A_READ = 1 << 16
_MOST_BYTES_A_WRITE = 1 << 20
"""A Wormhole with no PCIe link is written over Ethernet, and UMD gives each whole write one deadline."""


def chips(device: ttnn.MeshDevice) -> list[int]:
    """Empty with an older ttnn, which cannot do this."""
    return list(device.get_device_ids()) if hasattr(_CLUSTER, "read_from_core") else []


def are_quicker() -> bool:
    """Than ttnn's own reads, which ask for each page alone or run a simulated dispatcher."""
    return any(map(os.environ.get, ("TT_METAL_SLOW_DISPATCH_MODE", "TT_METAL_SIMULATOR")))


def read(chip: int, bank: Any, span: range) -> bytes:
    pieces = (span[start : start + _MOST_BYTES_A_READ] for start in range(0, len(span), _MOST_BYTES_A_READ))
    return b"".join(
        _CLUSTER.read_from_core(chip, *bank.noc, bank.base + piece.start, len(piece)) for piece in pieces
    )


def write(chip: int, bank: Any, start: int, data: bytes) -> None:
    for offset in range(0, len(data), _MOST_BYTES_A_WRITE):
        piece = data[offset : offset + _MOST_BYTES_A_WRITE]
        _CLUSTER.write_to_core(chip, *bank.noc, bank.base + start + offset, piece)
