"""A made-up /dev, /sys and /proc as tt-kmd lays them out, and a stand-in tt-smi."""

import os

from ttprobe_card import pci


class Machine:
    def __init__(self, root):
        self.root = root
        (root / "bin").mkdir(parents=True)
        self.tt_smi("")
        self.environment = {
            "PATH": f"{root / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "HOST_PCI_ROOT": str(root),
        }

    def plug(self, number, address, *, driver=True, links=True, **attributes):
        device = self.root / "sys/bus/pci/devices" / address
        device.mkdir(parents=True)
        (device / "vendor").write_text("0x1e52\n")
        if driver:
            self.node(number).parent.mkdir(parents=True, exist_ok=True)
            self.node(number).touch()
        if driver and links:
            link = self.root / f"sys/class/tenstorrent/tenstorrent!{number}/device"
            link.parent.mkdir(parents=True)
            link.symlink_to(device)
            self.set(number, **attributes)

    def set(self, number, **attributes):
        for name, value in attributes.items():
            (self.root / f"sys/class/tenstorrent/tenstorrent!{number}" / name).write_text(f"{value}\n")

    def opened_by(self, number, pid):
        listing = self.root / f"proc/driver/tenstorrent/{number}/pids"
        listing.parent.mkdir(parents=True)
        listing.write_text(f"{pid}\n")

    def node(self, number):
        return self.root / f"dev/tenstorrent/{number}"

    def tt_smi(self, ending, version="6.2.1"):
        script = self.root / "bin/tt-smi"
        told = f'[ "$1" = --version ] && echo {version} && exit'
        script.write_text(f'#!/bin/sh\n{told}\necho "$*" >> "{self.root}/resets"\n{ending}\n')
        script.chmod(0o755)

    @property
    def resets(self):
        return (self.root / "resets").read_text().splitlines() if (self.root / "resets").exists() else []


def bare_machine(tmp_path, probe, monkeypatch):
    """A machine with no card, for this process and for `probe`."""
    machine = Machine(tmp_path / "machine")
    probe.environment |= {**machine.environment, "TT_SMI_RESET_COMMAND": ""}
    monkeypatch.setattr(pci, "ROOT", machine.root)
    monkeypatch.setenv("PATH", machine.environment["PATH"])
    for name in ("TT_VISIBLE_DEVICES", "TT_SMI_RESET_COMMAND"):
        monkeypatch.delenv(name, raising=False)
    return machine
