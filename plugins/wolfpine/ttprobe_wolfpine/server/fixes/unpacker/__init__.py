"""Blackhole's two unpackers, which bring values from L1 to SrcA, SrcB and Dst.

Written from UNPACR_Regular.md and UNPACR_NOP.md in tenstorrent/tt-isa-documentation.
"""

from framework.pe.tensix import backend

from ttprobe_wolfpine.server.fixes.unpacker.unit import Unpacker


def apply() -> None:
    backend.UnPackerUnit = Unpacker
