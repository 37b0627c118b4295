"""A mock device that compiles kernels into the cache just as another device would, while that one is free."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from ttprobe.plugin import Device, Session, Setup


class MockCompiler(Device):
    name = "mock-compiler"
    computes = False
    _original: Device
    _descriptor: Path

    @classmethod
    def of(cls, original: Device, descriptor: Path) -> MockCompiler:
        """`descriptor` is the cluster descriptor that ttnn gave for the original."""
        mock = cls()
        mock._original, mock._descriptor = original, descriptor
        return mock

    def settle(self, wanted: Setup) -> Setup:
        return self._original.settle(wanted)

    def environment(self, setup: Setup, scratch: Path) -> Mapping[str, str | None]:
        environment = {
            **self._original.environment(setup, scratch),
            **dict.fromkeys(("TT_METAL_SIMULATOR", "TT_VISIBLE_DEVICES")),
            "TT_METAL_MOCK_CLUSTER_DESC_PATH": str(self._descriptor),
        }
        if self._original.simulated:
            # A simulator keeps its dispatch column under slow dispatch, and has one Ethernet core in use.
            # The mock does so only with these, and both go into the key of the kernel cache.
            environment |= {"TT_METAL_SLOW_DISPATCH_MODE": None, "TT_METAL_DISABLE_MULTI_AERISC": "1"}
        return environment

    def open(self, setup: Setup, scratch: Path) -> Session:
        from ttprobe.tt import TtnnSession

        os.nice(19)  # it must not disturb the timing on the real device
        return TtnnSession(setup, simulated=False)
