"""`probe list`."""

from __future__ import annotations

import json
import textwrap
from typing import Any

import click

from ttprobe._discovery import ProbeRef, installed_probes
from ttprobe._errors import NotReady
from ttprobe._text import printable
from ttprobe._views.layout import terminal_style


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")
@click.option("--check", is_flag=True, help="Load every probe and plugin, and exit 1 if one is broken.")
@click.pass_context
def command(ctx: click.Context, as_json: bool, check: bool) -> None:
    """List the installed probes."""
    if check:
        from ttprobe._plugins import discover

        probes, plugins = discover()
        problems = plugins.problems
    else:
        probes, problems = installed_probes()
    rows: list[dict[str, Any]] = [
        {"id": probe.id, "package": probe.package, "version": probe.version, "summary": probe.summary()}
        for probe in probes
    ]
    lacks = _check(probes, rows, problems) if check else None
    click.echo(json.dumps(rows, indent=2) if as_json else _table(rows))
    for problem in problems:
        click.echo(printable(problem), err=True)
    if lacks:
        raise lacks
    ctx.exit(1 if check and problems else 0)


def _check(probes: list[ProbeRef], rows: list[dict[str, Any]], problems: list[str]) -> NotReady | None:
    """Add each probe's status to its row. Returns what the machine lacks, if that left any unchecked."""
    from ttprobe._run.inspection import inspector
    from ttprobe._run.process import Fault

    lacks = None
    with inspector() as inspect:
        for probe, row in zip(probes, rows, strict=True):
            try:
                inspect(probe)
                row |= {"status": "ok", "error": None}
            except NotReady as error:
                row |= {"status": "unchecked", "error": str(error)}
                lacks = error
            except Fault as fault:
                row |= {"status": "broken", "error": fault.message}
                stop = "" if fault.message.endswith((".", "?")) else "."
                problems.append(f"{fault.message}{stop} Mend it, or uninstall {probe.package}.")
    return lacks


def _table(rows: list[dict[str, Any]]) -> str:
    from tabulate import tabulate

    if not rows:
        return "No probes are installed. `probe run FILE.py` runs one from a file."
    columns = [name for name in ("id", "package", "version", "status") if name in rows[0]]
    cells = [[printable(str(row[name])) for name in columns] for row in rows]
    taken = sum(max(len(name) + 2, *(len(line[i]) for line in cells)) + 2 for i, name in enumerate(columns))
    room = max(terminal_style()[0] - taken, 24)
    for line, row in zip(cells, rows, strict=True):
        summary = printable(row["summary"])
        line.append(summary if len(summary) <= room else textwrap.fill(summary, room))
    return tabulate(cells, [*columns, "summary"], disable_numparse=True)
