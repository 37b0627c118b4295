"""Blackhole's packer, which moves results from Dst to L1. As shipped it lacks most formats and modes.

The behaviour is that of Tenstorrent's ISA documentation (PACR and the Packers pages), and of ttsim where
that says nothing.
"""

from framework.pe.tensix import backend

from ttprobe_wolfpine.server.fixes.packer.unit import Packer


def apply() -> None:
    backend.PackerUnit = Packer
