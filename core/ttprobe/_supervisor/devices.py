"""Picks the devices of a run."""

from __future__ import annotations

from ttprobe._contract.device import Device
from ttprobe._contract.errors import UsageError
from ttprobe._system.plugins import Plugins

_WITHOUT_A_CARD = "wolfpine"


def default_device(plugins: Plugins) -> tuple[str, str]:
    """Its name, and why."""
    for name, kind in plugins.devices.items():
        if kind._is_present():
            return name, "a card is present"
    return _WITHOUT_A_CARD, "there is no card"


def choose_devices(plugins: Plugins, text: str, jobs: int) -> list[Device]:
    name, _, argument = text.strip().partition(":")
    kind = plugins.device_class(name)
    devices = kind.several(argument)
    if jobs == 1:
        return devices
    if not kind.simulated and kind._computes:
        raise UsageError(
            f"--jobs is for simulators. To spread a run over cards, name them: --device {name}:0,1."
        )
    return [device for _ in range(jobs) for device in kind.several(argument)]
