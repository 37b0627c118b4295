"""What a device, an instrument, an output format or an observer builds on. See docs/plugins.md.

None of it imports ttnn. The session of a device that runs real ttnn does, and is `ttprobe.tt.TtnnSession`.
"""

from ttprobe._contract.device import Device, Session, Setup
from ttprobe._contract.format import Format
from ttprobe._contract.instrument import Attachment, Call, Detail, Hazard, Instrument, Measurement, Remark
from ttprobe._contract.poison import POISON
from ttprobe._contract.progress import Progress
from ttprobe._system.download import Unreachable, download
from ttprobe._system.paths import cache_dir
from ttprobe._ttnn.device import TtnnDevice
from ttprobe._ttnn.install import TtnnInstall
from ttprobe._ttnn.own_process import Ended, run_module

__all__ = [
    "POISON",
    "Attachment",
    "Call",
    "Detail",
    "Device",
    "Ended",
    "Format",
    "Hazard",
    "Instrument",
    "Measurement",
    "Progress",
    "Remark",
    "Session",
    "Setup",
    "TtnnDevice",
    "TtnnInstall",
    "Unreachable",
    "cache_dir",
    "download",
    "run_module",
]
