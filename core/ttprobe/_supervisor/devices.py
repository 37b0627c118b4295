"""Picks the devices of a run."""

from __future__ import annotations

from ttprobe._contract.device import Device
from ttprobe._contract.errors import NotReady, UsageError
from ttprobe._supervisor.options import TeamDefaults
from ttprobe._system.plugins import Plugins


def default_device(plugins: Plugins) -> tuple[str, str]:
    """Its name, and why."""
    if named := TeamDefaults.read().device:
        return named, "your settings name it"
    for name, kind in plugins.devices.items():
        if kind.is_present():
            return name, "a card is present"
    for name, kind in plugins.devices.items():
        if kind.stands_in_for_a_card:
            return name, "there is no card"
    raise NotReady("There is no card, and no simulator is installed. Name a device with --device.")


def choose_devices(plugins: Plugins, text: str, jobs: int) -> list[Device]:
    name, _, argument = text.strip().partition(":")
    kind = plugins.device_class(name)
    devices = kind.several(argument)
    if jobs == 1:
        return devices
    if not kind.simulated and kind.computes:
        raise UsageError(
            f"--jobs is for simulators. To spread a run over cards, name them: --device {name}:0,1."
        )
    return [device for _ in range(jobs) for device in kind.several(argument)]
