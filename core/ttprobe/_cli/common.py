"""What several commands share."""

from __future__ import annotations

import os

import click

from ttprobe._discovery import ProbeRef, installed_probes, select_probes
from ttprobe._errors import UsageError


def complete_probe(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    ids = [probe.id for probe in installed_probes()[0]]
    folder = os.path.dirname(incomplete)
    names = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
    files = [os.path.join(folder, name) for name in sorted(names) if name.endswith(".py")]
    return [word for word in (*ids, *files) if word.startswith(incomplete)]


def one_probe(pattern: str) -> ProbeRef:
    probes = select_probes(pattern, installed_probes()[0])
    if len(probes) > 1:
        raise UsageError(
            f"{pattern!r} names {len(probes)} probes. Name one: {', '.join(p.id for p in probes[:5])}."
        )
    return probes[0]
