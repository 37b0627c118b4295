"""`probe report`."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path

import click

from ttprobe._api import Results
from ttprobe._cli.destination import refuse_result_file, write
from ttprobe._cli.output import show
from ttprobe._contract.errors import UsageError, suggest
from ttprobe._contract.format import Format
from ttprobe._contract.text import printable
from ttprobe._system.plugins import Plugins

_ALIASES = {"md": "markdown", "xml": "junit", ".htm": ".html", ".markdown": ".md"}


@click.command("report")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False))
@click.option(
    "--format",
    "name",
    metavar="FORMAT",
    help="table, markdown, csv, junit, html or a plugin's.  [default: by the ending of --out, else table]",
)
@click.option("--out", type=click.Path(readable=False, path_type=Path), help="Write here, not to stdout.")
def command(files: tuple[str, ...], name: str | None, out: Path | None) -> None:
    """Show results as a table, Markdown, CSV, JUnit XML or an HTML page.

    Each FILE is a result file, a folder of them, or a glob. The shards of a sweep are read as one.
    """
    from ttprobe._results.parts import read_parts
    from ttprobe._results.shards import sweep_reports

    plugins = Plugins()
    _warn(plugins.problems)
    if out is not None:
        out = Path(os.path.expanduser(out))
        refuse_result_file(out, "--out", "report")
    chosen = _choose(plugins.formats, name, out)
    results = Results(**vars(read_parts(files)))
    results.reports = sweep_reports(results)
    _warn(results.warnings)
    rendered = _table(results, out is None) if chosen.name == "table" else _render(chosen, results)
    content = rendered if rendered.endswith("\n") else rendered + "\n"
    if out is None:
        # Other formats are files, whose encoding must not depend on the terminal's.
        show(content if chosen.name == "table" else content.encode(errors="backslashreplace"))
        return
    write(out, content.encode(errors="backslashreplace"), "--out")
    click.echo(printable(f"Wrote {out}."), err=True)


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)


def _choose(formats: dict[str, Format], name: str | None, out: Path | None) -> Format:
    if name is None and out is not None:
        suffix = out.suffix.lower()
        for format in formats.values():
            if format.suffix in (suffix, _ALIASES.get(suffix)):
                return format
        endings = ", ".join(format.suffix for format in formats.values())
        raise UsageError(f"The ending of {out} names no format. Use one of {endings}, or pass --format.")
    wanted = "table" if name is None else name
    for spelling in (wanted, wanted.lower(), _ALIASES.get(wanted.lower())):
        if spelling in formats:
            return formats[spelling]
    raise UsageError(f"There is no format {wanted!r}. {suggest(wanted, formats)}")


def _table(results: Results, to_stdout: bool) -> str:
    from ttprobe._views.layout import terminal_style
    from ttprobe._views.table import render_summary, render_table

    width, colour = terminal_style() if to_stdout else (100, False)
    summary = render_summary(Counter(record["status"] for record in results.cases))
    return f"{render_table(results, width=width, colour=colour)}\n\n{summary}".lstrip("\n")


def _render(format: Format, results: Results) -> str:
    try:
        rendered: object = format.render(results)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(
            f"The format {format.name!r} failed: {type(error).__name__}: {error}. Choose another --format."
        ) from None
    if not isinstance(rendered, str):
        raise UsageError(
            f"The format {format.name!r} gave {type(rendered).__name__}. Its plugin must return text."
        )
    return rendered
