"""The verdict and the clock for a module that `run_module` started, and that opens its device by itself."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ttprobe._contract.device import OWN_DEVICE, Device, Session, Setup
from ttprobe._contract.instrument import Call
from ttprobe._contract.nouns import Variant
from ttprobe._contract.settings import Settings
from ttprobe._contract.tolerance import Tolerance
from ttprobe._system.discovery import import_plugin
from ttprobe._system.plugins import plugin_hooks
from ttprobe._worker.examined import ExaminedCall
from ttprobe._worker.precision import use_plugins
from ttprobe._worker.trial import Reopen, Trial


class OwnDevice:
    def __init__(self) -> None:
        given = json.loads(os.environ[OWN_DEVICE])
        self._device: Device = getattr(import_plugin(given["module"]), given["name"])(given["argument"])
        self._scratch = Path(given["scratch"])
        self._setup = Setup(given["dispatch"], given["grid"] and tuple(given["grid"]), given["options"])
        self.options = dict(self._setup.options)
        """Those of `ttnn.open_device` that timing needs, such as room for traces."""
        self._modules: dict[str, list[str]] = given["hooks"]
        use_plugins(self._modules["precision"])

    def hooks(self, name: str) -> list[Callable[..., Any]]:
        """The plugins' `choices` or `precision`, an outside package's first."""
        return [plugin_hooks(module)[name] for module in reversed(self._modules[name])]

    def examine(self, handle: Any = None) -> Call:
        """As an instrument's `call`, with no variant behind it. Without an open device it only judges."""
        opened = replace(self._setup, opened=handle)
        session = Session() if handle is None else self._device.open(opened, self._scratch)
        trial = Trial("script", 0, Variant(lambda: None), Tolerance(), lambda name: None, None)
        return _Call(trial, session, Settings())


class _Call(ExaminedCall):
    def time(self, part: Callable[[], Any]) -> dict[str, Any] | None:
        try:
            return super().time(part)
        except Reopen as reopen:  # the device is the script's, and stays as it is
            raise RuntimeError(str(reopen)) from None
