"""The `ttsim` devices: Tenstorrent's bit-exact simulator. It holds model sizes, and gives no time."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from ttprobe import NotReady, Skip, Target, hookimpl
from ttprobe.plugin import Device, Progress, Setup, TtnnDevice, TtnnInstall
from ttprobe_ttsim.errors import reason
from ttprobe_ttsim.release import download_ttsim, find_ttsim

_WORMHOLE = re.compile(r"(?<![a-z])(wh|wormhole)(?![a-z])")
_CHIPS = re.compile(r"(?:bh|wh|blackhole|wormhole)[_-]x([1-9]\d*)(?!\d|_64)")


@hookimpl
def devices() -> list[type[Device]]:
    return [Ttsim, TtsimTrace]


class Ttsim(TtnnDevice):
    name = "ttsim"
    summary = "Tenstorrent's bit-exact simulator: correctness at model size, and no time"
    simulated = True
    timeout = 900.0

    def _library(self) -> Path:
        ttnn_setting = os.environ.get("TT_METAL_SIMULATOR", "")
        named = (
            self.argument
            or os.environ.get("TTPROBE_TTSIM")
            or (ttnn_setting.endswith(".so") and ttnn_setting)
        )
        library = Path(named).expanduser().absolute() if named else find_ttsim()
        if library is None:
            raise NotReady(
                "ttsim is not installed. Run `probe setup --ttsim` to download it, or name a library with "
                "--device ttsim:/path/to/libttsim_bh.so or TTPROBE_TTSIM."
            )
        if not library.is_file():
            raise NotReady(
                f"There is no ttsim library at {library}. Name the .so file, or run `probe setup --ttsim`."
            )
        return library

    def fetch(self, progress: Progress) -> str:
        return str(download_ttsim(progress))

    def require(self, install: TtnnInstall) -> str:
        return str(self._library())

    def _build_name(self) -> str:
        library = self._library()
        built_here = library.name == "libttsim.so"  # a local build has the chip in its folder's name
        return library.parent.name if built_here else library.name

    def _is_wormhole(self) -> bool:
        return bool(_WORMHOLE.search(self._build_name()))

    def mesh_chips(self) -> int:
        """ttnn finds the chips and their links by asking the library, so it needs no cluster descriptor."""
        return int(found[1]) if (found := _CHIPS.search(self._build_name())) else 1

    def target(self, dispatch: str) -> Target | None:
        if dispatch == "eth":
            raise Skip("ttsim has no Ethernet dispatch. Use dispatch=worker, or --device sim:n300")
        return None if self._is_wormhole() else self.blackhole((13, 10))

    def environment(self, setup: Setup, scratch: Path) -> dict[str, str | None]:
        # ttnn looks for the chip's descriptor beside the library, so both are laid out in the scratch folder.
        descriptor = "wormhole_b0_80_arch.yaml" if self._is_wormhole() else "blackhole_140_arch.yaml"
        shutil.copyfile(
            self.install.root / "tt_metal/soc_descriptors" / descriptor, scratch / "soc_descriptor.yaml"
        )
        shutil.copyfile(self._library(), scratch / "libttsim.so")
        return {
            **super().environment(setup, scratch),
            "TT_METAL_SIMULATOR": str(scratch / "libttsim.so"),
            "TT_METAL_SLOW_DISPATCH_MODE": "1",
            "TT_METAL_DISABLE_SFPLOADMACRO": "1",
        }

    def explain(self, status: str, log: str) -> tuple[str, str] | None:
        if status == "crash" and (why := reason(log, blackhole=not self._is_wormhole())):
            return "crash", why
        return super().explain(status, log)


class TtsimTrace(Ttsim):
    name = "ttsim-trace"
    summary = "ttsim under fast dispatch: rehearses a card's trace capture and replay, and gives no time"
    traces = True

    def environment(self, setup: Setup, scratch: Path) -> dict[str, str | None]:
        return {**super().environment(setup, scratch), "TT_METAL_SLOW_DISPATCH_MODE": None}
