"""What the devices that run real ttnn share on the supervisor's side."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ttprobe._device import Device, Setup
from ttprobe._errors import NotReady
from ttprobe._paths import cache_dir, is_one_word, kernel_cache_dir
from ttprobe._worker.faults import DEVICE_HUNG

if TYPE_CHECKING:
    from ttprobe._progress import Progress
    from ttprobe._setup.sfpi import Sfpi
    from ttprobe._setup.ttnn_install import TtnnInstall

BLACKHOLE_L1_BYTES = 1_461_120
"""What ttnn leaves of a core's 1,572,864 bytes."""

STAND_IN_ENVIRONMENT: dict[str, str | None] = {
    "TT_METAL_SIMULATOR": None,
    "TT_METAL_MOCK_CLUSTER_DESC_PATH": None,
    "TT_METAL_SLOW_DISPATCH_MODE": None,
    "TT_VISIBLE_DEVICES": None,
    "TT_METAL_VISIBLE_DEVICES": None,
}
"""Settings that choose the hardware. A simulator or the mock starts from none of them."""


class TtnnDevice(Device):
    install: TtnnInstall
    sfpi: Sfpi

    def prepare(self, python: str, progress: Progress) -> dict[str, Any]:
        from ttprobe._setup.sfpi import ensure_sfpi
        from ttprobe._setup.ttnn_install import find_ttnn

        install = self.install = find_ttnn(python)
        self._require(install)
        for variable, folder in (("TTPROBE_CACHE", cache_dir()), ("TT_METAL_CACHE", kernel_cache_dir())):
            if not is_one_word(folder):
                raise NotReady(
                    f"ttnn cannot compile in {folder}, because its commands do not quote paths. "
                    f"Set {variable} to a folder with no space, quote or bracket in its path."
                )
        self.sfpi = ensure_sfpi(install, progress)
        return {
            "versions": {
                "python": install.python_version,
                "ttnn": install.version,
                "sfpi": self.sfpi.version,
                **install.versions,
            },
            "ttnn": {"path": str(install.package), "version": install.version, "build": install.build},
        }

    def _require(self, install: TtnnInstall) -> str:
        """Say what this device has, or raise `NotReady` for what it lacks. Nothing is downloaded."""
        return self.summary

    def _cluster_descriptor(self) -> Path | None:
        """The file that describes the chip to ttnn, if it is known without opening the device."""
        return None

    def _status(self, python: str) -> str:
        from ttprobe._setup.ttnn_install import find_ttnn

        return self._require(find_ttnn(python))

    def environment(self, setup: Setup, scratch: Path) -> dict[str, str | None]:
        defaults = {
            "TT_METAL_CACHE": str(kernel_cache_dir()),
            "TT_METAL_LOGS_PATH": str(scratch),  # or ttnn writes generated/ into the working directory
            "TT_METAL_INSPECTOR_RPC": "0",  # or every worker opens the same port
        }
        return {
            **{name: value for name, value in defaults.items() if name not in os.environ},
            **self.sfpi.environment,
        }

    def explain(self, status: str, log: str) -> tuple[str, str] | None:
        return ("hang", f"ttnn: {hung[0]}") if (hung := DEVICE_HUNG.search(log)) else None
