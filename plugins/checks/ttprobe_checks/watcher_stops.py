"""Says why the watcher stopped the device, from what it wrote to ttnn's log just before."""

from __future__ import annotations

import contextlib
import itertools
import re
from pathlib import Path

from ttprobe.plugin import Hazard
from ttprobe_checks.watcher_log import CORE, Core, cores_text, kernel_name

_LOGGED_FROM = re.compile(r" \(\w+\.[ch]pp:\d+\)$", re.MULTILINE)
_TRANSFER = re.compile(
    rf"{CORE}(\w+) using noc(\d) tried to (unicast|multicast) (read|write) (\d+) bytes \w+ local L1\[(\w+)\] "
    r"\w+ (\w+) core (range )?w/ \w+ coords (.*?) (\w*)\[addr=(\w+)\] \((.*)\)"
)
_ACCESS = re.compile(rf"{CORE}(\w+) core overflowed L1 with access to (\w+) of length (\d+) \((.*)\)")
_ASSERT = re.compile(rf"{CORE}(\w+) (.*?) Current kernel: (.*)\.$", re.MULTILINE)
_DAMAGE = re.compile(
    r"Watcher (found corruption|data corrupt|read invalid|unexpected (noc|assert|data)"
    r"|detected that active eth).*"
)
_HALF_WRITTEN = ("unexpected assert", "unexpected noc")
"""A core writes a fault's record field by field, and the watcher may read it in between."""
_NOC_FAULTS = {
    "overflows a circular buffer": ("buffer_overflow", "which runs past the end of a circular buffer"),
    "alignment": ("misaligned", "and the two addresses are not aligned as the NoC needs"),
    "target address underflow": ("bad_address", "which starts below the memory that may be used there"),
    "target address overflow": ("bad_address", "which runs past the end of the memory there"),
    "L1 address underflow": ("bad_address", "which starts below the L1 that a kernel may use"),
    "L1 address overflow": ("bad_address", "which runs past the end of its own L1"),
    "target overwrites mailboxes": ("bad_address", "which would overwrite the firmware's mailboxes there"),
    "L1 overwrites mailboxes": ("bad_address", "which would overwrite its own firmware's mailboxes"),
    "did not map to any known": ("bad_address", "where there is no core"),
    "inline dw writes": ("bad_address", "but an inline write cannot go to DRAM"),
    "zero length": ("bad_transfer", "but a transfer cannot be empty"),
    "multicast to non-worker": ("bad_multicast", "but a multicast can only go to worker cores"),
    "multicast invalid range": ("bad_multicast", "but that range is not valid on this NoC"),
    "mixing virtual": ("bad_multicast", "but the range's corners are in two systems of coordinates"),
    "linked transaction": ("linked_transaction", "while a linked multicast was still open"),
}
_ASSERTS = {
    "reads flushed": ("in_flight", "ended with NoC reads in flight, so it lacks a read barrier"),
    "non-posted writes": ("in_flight", "ended with NoC writes in flight, so it lacks a write barrier"),
    "atomics flushed": ("in_flight", "ended with NoC atomics in flight, so it lacks an atomic barrier"),
    "NOC posted writes": ("in_flight", "ended with posted NoC writes in flight, so it lacks a flush"),
    "unique runtime arg": ("bad_argument", "read a runtime argument past those that it was given"),
    "common runtime arg": ("bad_argument", "read a common runtime argument past those that it was given"),
    "packet tags": ("noc_state", "ended with a NoC transaction id still set"),
    "ADDR_MID": ("noc_state", "ended with a PCIe address still set in a NoC command buffer"),
}


def stops(log: str) -> list[Hazard]:
    """The watcher ends at its first finding, so there is at most one."""
    log = _LOGGED_FROM.sub("", log)
    if found := _TRANSFER.search(log):
        return [_transfer(found, _who(found, log))]
    if found := _ACCESS.search(log):
        what = f"accessed {found[7]} bytes at {found[6]}, past the end of L1 ({found[8]})"
        return [Hazard("bad_address", f"{_who(found, log)} {what}")]
    if found := _ASSERT.search(log):
        return [_assertion(found)]
    if found := _DAMAGE.search(log):
        kernels = dict.fromkeys(map(kernel_name, _running(log).values()))
        among = f" (last on that core: {', '.join(kernels)})" if kernels else ""
        if "active eth" in found[0]:
            return [Hazard("link_down", f"{found[0]}{among}")]
        what = (
            "a core's record of a fault was overwritten, or read when half written, so run it again"
            if found[1] in _HALF_WRITTEN
            else "memory that belongs to a core's firmware has changed"
        )
        return [Hazard("corruption", f"{what}{among}: {found[0]}")]
    return []


def _running(log: str) -> dict[str, str]:
    """Processor -> kernel, on the core at fault."""
    listed = log.partition("While running kernels:\n")[2].splitlines()
    rows = itertools.takewhile(bool, (re.search(r"\| +(\w*risc\d?) *: (.*)", line, re.I) for line in listed))
    return {row[1].upper(): row[2] for row in rows if row and row[2] != "blank"}


def _who(found: re.Match[str], log: str, path: str | None = None) -> str:
    path = path or _running(log).get(found[5].upper())
    return (
        f"{kernel_name(path) if path else 'a kernel'} ({found[5].upper()}) on {cores_text([Core.of(found)])}"
    )


def _transfer(found: re.Match[str], who: str) -> Hazard:
    noc, cast, direction, size, local, owner, several, place, memory, address, fault = found.groups()[5:]
    kind, why = next((known for key, known in _NOC_FAULTS.items() if key in fault), ("noc_error", fault))
    cores = f"the {owner} cores" if several else f"the {owner} core"
    holder = {"DRAM": "the DRAM", "Unknown": "the place"}.get(owner, cores)
    far = f"{'L1 ' if memory == 'L1' else ''}{address} of {holder} at NoC address {place}"
    route = f"from {far} to its L1 {local}" if direction == "read" else f"from its L1 {local} to {far}"
    verb = "multicast" if cast == "multicast" else direction
    return Hazard(kind, f"{who} tried to {verb} {size} bytes {route} on NoC {noc}, {why}")


def _assertion(found: re.Match[str]) -> Hazard:
    said, path = found[6], found[7]
    who = _who(found, "", path)
    if not (line := re.search(r"tripped an assert on line (\d+)", said)):
        kind, what = next((known for key, known in _ASSERTS.items() if key in said), ("assert", said))
        return Hazard(kind, f"{who} {what}")
    if _asserts_at(Path(path), int(line[1])):
        return Hazard("assert", f"{who} failed an ASSERT", f"{kernel_name(path)}:{line[1]}")
    return Hazard("assert", f"{who} failed an ASSERT on line {line[1]} of its file or of a header")


def _asserts_at(kernel: Path, number: int) -> bool:
    """The watcher gives a line but no file."""
    with contextlib.suppress(OSError):
        return any(b"ASSERT" in line for line in kernel.read_bytes().splitlines()[number - 1 : number])
    return False
