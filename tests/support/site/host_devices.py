"""Test-only devices that run a probe on the host, with numpy alone.

  host          a simulator whose clock counts what a call passes to `device.spend`
  host-check    validates and computes nothing, as the device of `probe check` does
  host-ahead    as host, with a stand-in mock that compiles ahead, whose `device.is_mock_compiler` is true
  host-card     the real `card` device's supervisor side, over the /dev and /sys tree under HOST_PCI_ROOT

HOST_OPEN is Python that runs as a device opens, HOST_PROVE as it is proved after a reset, and HOST_CLOSE as
it closes. HOST_BUILD and HOST_GRID change what it claims to be.
"""

import os
from pathlib import Path
from types import SimpleNamespace

from ttprobe import Skip, Target, hookimpl
from ttprobe.plugin import Device, Session
from ttprobe_card import device as card
from ttprobe_card import pci

if root := os.environ.get("HOST_PCI_ROOT"):
    pci.ROOT = Path(root)


@hookimpl
def devices():
    return [Host, HostCheck, HostAhead, HostCard]


@hookimpl
def lookahead(runners):
    if isinstance(runners[0].device, HostAhead):
        from ttprobe_mock.ahead import CompileAhead

        return CompileAhead(runners, [HostAhead.name], lambda device, descriptor: HostMockCompiler())


def _target(simulated):
    columns, rows = map(int, os.environ.get("HOST_GRID", "4x4").split("x"))
    return Target("blackhole", (columns, rows), 8, simulated, 1 << 20)


class Handle:
    """What hooks receive as `device`. Whatever is left in `held` after a case is a leak."""

    def __init__(self, setup):
        self.setup = setup
        self.cycles = 0
        self.held = []
        self.is_mock_compiler = False

    def spend(self, cycles):
        self.cycles += cycles


class HostSession(Session):
    def __init__(self, setup, simulated):
        exec(os.environ.get("HOST_OPEN", ""), {"setup": setup})
        self.handle = Handle(setup)
        self._simulated = simulated
        self._cycles = {}

    def target(self):
        return _target(self._simulated)

    def run(self, name, call):
        self.handle.cycles = 0
        result = call()
        self._cycles[name] = self.handle.cycles or 100
        return result

    def measure(self, trials, quick):
        return {
            trial.name: {"value": self._cycles[trial.name], "unit": "cycles", "method": "simulated"}
            for trial in trials
        }

    def prove(self):
        exec(os.environ.get("HOST_PROVE", ""), {})

    def close(self):
        exec(os.environ.get("HOST_CLOSE", ""), {})

    def clean(self):
        return not self.handle.held


class Host(Device):
    name = "host"
    summary = "numpy on the host, for tests"
    simulated = True
    timeout = 60.0

    def prepare(self, python, progress):
        return {"ttnn": {"path": "none", "version": "0", "build": os.environ.get("HOST_BUILD", "first")}}

    def target(self, dispatch):
        if dispatch == "eth":
            raise Skip("the host has no Ethernet cores")
        return _target(True)

    def open(self, setup, scratch):
        return HostSession(setup, True)


class HostCheck(Host):
    name = "host-check"
    computes = False


class HostMockCompiler(HostCheck):
    def open(self, setup, scratch):
        session = super().open(setup, scratch)
        session.handle.is_mock_compiler = True
        return session


class HostAhead(Host):
    name = "host-ahead"

    def cluster_descriptor(self):
        return Path(os.devnull)


class HostCard(card.Card):
    name = "host-card"
    closing_seconds = float(os.environ.get("HOST_CLOSING_SECONDS", card.Card.closing_seconds))
    # With no ttnn to describe the card, compiling ahead is tried and given up.
    install = SimpleNamespace(build="none", root=Path("/ttnn"))
    _sfpi = SimpleNamespace(environment={}, path=Path("none"))

    def prepare(self, python, progress):
        self._take(progress)
        self.require(None)
        return {}

    def status_line(self, python):
        return self.require(None)

    def open(self, setup, scratch):
        return HostSession(setup, False)
