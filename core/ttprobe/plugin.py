"""What a device, an instrument, an output format or an observer builds on. See docs/plugins.md.

None of it imports ttnn. The session of a device that runs real ttnn does, and is `ttprobe.tt.TtnnSession`.
"""

from typing import Any

from ttprobe._contract.chips import CHIPS, FIDELITY_PASSES, P150_DRAM_BANKS, P150_GRID, TILE
from ttprobe._contract.device import Device, Session, Setup
from ttprobe._contract.errors import suggest
from ttprobe._contract.hooks import Format
from ttprobe._contract.instrument import Attachment, Call, Detail, Hazard, Instrument, Measurement, Remark
from ttprobe._contract.poison import POISON
from ttprobe._contract.precision import Precision, Scale
from ttprobe._contract.progress import Progress
from ttprobe._results.rewriting import write_whole
from ttprobe._system.download import Unreachable, download
from ttprobe._system.guarded import Guarded
from ttprobe._system.paths import cache_dir, file_digest, kernel_cache_dir, writing_to_cache
from ttprobe._system.plugins import Plugins
from ttprobe._ttnn.clock import CLOCK_FILES, read_number
from ttprobe._ttnn.device import TtnnDevice
from ttprobe._ttnn.install import Sfpi, TtnnInstall, find_ttnn, is_older, sfpi_pin
from ttprobe._ttnn.own_process import Ended, run_module

__all__ = [
    "CHIPS",
    "CLOCK_FILES",
    "FIDELITY_PASSES",
    "P150_DRAM_BANKS",
    "P150_GRID",
    "POISON",
    "TILE",
    "Attachment",
    "Call",
    "Detail",
    "Device",
    "Ended",
    "Format",
    "Guarded",
    "Hazard",
    "Instrument",
    "Measurement",
    "Plugins",
    "Precision",
    "Progress",
    "Remark",
    "Scale",
    "Session",
    "Setup",
    "Sfpi",
    "TtnnDevice",
    "TtnnInstall",
    "Unreachable",
    "cache_dir",
    "download",
    "file_digest",
    "find_ttnn",
    "is_older",
    "kernel_cache_dir",
    "measure_precision",
    "read_number",
    "run_module",
    "sfpi_pin",
    "suggest",
    "write_whole",
    "writing_to_cache",
]


def measure_precision(values: Any, exact: Any, scale: Scale) -> Precision:
    """The least `Precision` under which the numpy array `values` passes against `exact`."""
    from ttprobe._measure.verdict.judging import measure  # `probe list` does without numpy

    return measure(values, exact, scale)
