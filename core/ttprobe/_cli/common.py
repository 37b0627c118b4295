"""What several commands share."""

from __future__ import annotations

import os
import re

import click

from ttprobe._contract.errors import UsageError
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._system.discovery import installed_probes, select_probes

BUNDLED_COMMANDS = {
    "list": "listing",
    "show": "show",
    "new": "new",
    "run": "run",
    "check": "check",
    "profile": "profile",
    "tune": "tune",
    "report": "report",
    "compare": "compare",
    "setup": "setup",
    "doctor": "doctor",
}
"""Name -> its module."""


def complete_probe(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    ids = [probe.id for probe in installed_probes()[0]]
    folder = os.path.dirname(incomplete)
    names = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
    files = [os.path.join(folder, name) for name in sorted(names) if name.endswith(".py")]
    return [word for word in (*ids, *files) if word.startswith(incomplete)]


def refuse_if_ttnn_is_missing(message: str) -> None:
    """Raises `NotReady` where a probe did not load because of the machine."""
    if re.search("No module named '(ttnn|torch|numpy)'", message):
        from ttprobe._ttnn.install import find_ttnn

        find_ttnn()


def one_probe(pattern: str) -> ProbeRef:
    probes = select_probes(pattern, installed_probes()[0])
    if len(probes) > 1:
        raise UsageError(
            f"{pattern!r} names {len(probes)} probes. Name one: {', '.join(p.id for p in probes[:5])}."
        )
    return probes[0]
