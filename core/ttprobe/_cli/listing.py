"""`probe list`."""

from __future__ import annotations

import json
from typing import Any

import click

from ttprobe._cli import BUNDLED_COMMANDS
from ttprobe._contract.errors import NotReady
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._contract.text import printable
from ttprobe._system.discovery import docstring_of, installed_probes
from ttprobe.views.terminal import with_prose


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")
@click.option("--check", is_flag=True, help="Load every probe and plugin, and exit 1 if one is broken.")
@click.pass_context
def command(ctx: click.Context, as_json: bool, check: bool) -> None:
    """List the installed probes."""
    if check:
        from ttprobe._system.plugins import discover

        probes, plugins = discover()
        plugins.commands(BUNDLED_COMMANDS)
        problems = plugins.problems
    else:
        probes, problems = installed_probes()
    rows: list[dict[str, Any]] = [
        {"id": probe.id, "package": probe.package, "version": probe.version, "summary": _summary(probe)}
        for probe in probes
    ]
    lacks = _check(probes, rows, problems) if check else None
    click.echo(json.dumps(rows, indent=2) if as_json else _table(rows))
    for problem in problems:
        click.echo(printable(problem), err=True)
    if lacks:
        raise lacks
    ctx.exit(1 if check and problems else 0)


def _summary(probe: ProbeRef) -> str:
    return docstring_of(probe).partition("\n")[0]


def _check(probes: list[ProbeRef], rows: list[dict[str, Any]], problems: list[str]) -> NotReady | None:
    """Add each probe's status to its row. Returns what the machine lacks, if that left any unchecked."""
    from ttprobe._cli.inspection import inspector
    from ttprobe._supervisor.process import RequestFailed

    lacks = None
    with inspector() as inspect:
        for probe, row in zip(probes, rows, strict=True):
            try:
                inspect(probe)
                row |= {"status": "ok", "error": None}
            except NotReady as error:
                row |= {"status": "unchecked", "error": str(error)}
                lacks = error
            except RequestFailed as failure:
                row |= {"status": "broken", "error": failure.message}
                stop = "" if failure.message.endswith((".", "?")) else "."
                problems.append(f"{failure.message}{stop} Fix it, or uninstall {probe.package}.")
    return lacks


def _table(rows: list[dict[str, Any]]) -> str:
    if not rows:
        return "No probes are installed. `probe run FILE.py` runs one from a file."
    columns = [name for name in ("id", "package", "version", "status", "summary") if name in rows[0]]
    return with_prose(columns, [[printable(str(row[name])) for name in columns] for row in rows])
