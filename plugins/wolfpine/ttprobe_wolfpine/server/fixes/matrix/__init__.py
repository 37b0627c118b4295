"""The matrix unit as Blackhole has it. wolfpine's own issue, timing and bank handshakes stay."""

from framework.pe.tensix import backend

from ttprobe_wolfpine.server.fixes.matrix.row_counters import RowCounters
from ttprobe_wolfpine.server.fixes.matrix.unit import Matrix


def apply() -> None:
    backend.MatrixUnit, backend.RWC = Matrix, RowCounters
