"""Picks the devices of a run."""

from __future__ import annotations

from ttprobe._device import Device
from ttprobe._devices import pci
from ttprobe._errors import UsageError
from ttprobe._plugins import Plugins


def default_device() -> tuple[str, str]:
    """Its name, and why."""
    return ("card", "a card is present") if pci.card_is_present() else ("wolfpine", "there is no card")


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
