"""A multicast reaches Tensix cores only, and its own sender only on request. Otherwise matmuls deadlock."""

from __future__ import annotations

from typing import Any

from framework.network import tt_noc

from ttprobe_wolfpine.server.patching import around

_INCLUDE_SENDER = 1 << 17
_COLUMNS_WITHOUT_TENSIX = (8, 9)


def apply() -> None:
    whole_rectangle = tt_noc.rectangle_destinations

    @around(tt_noc.NUI.RequestInitiator, "handle_multicast_write_transfer")
    def send(original: Any, initiator: Any, *args: Any) -> Any:
        left_out = None if initiator.ctrl & _INCLUDE_SENDER else tuple(initiator.nui.id_pair)
        tt_noc.rectangle_destinations = lambda *corners: [
            core
            for core in whole_rectangle(*corners)
            if tuple(core) != left_out and core[0] not in _COLUMNS_WITHOUT_TENSIX
        ]
        try:
            return original(initiator, *args)
        finally:
            tt_noc.rectangle_destinations = whole_rectangle
