"""`probe report`."""

from __future__ import annotations

from pathlib import Path

import click

from ttprobe import Results, UsageError
from ttprobe.commands import Destination, Plugins, show
from ttprobe.plugin import Format, suggest
from ttprobe.views import printable
from ttprobe.views.table import render_with_summary
from ttprobe.views.terminal import terminal_style
from ttprobe_report.parts import read_parts
from ttprobe_report.shards import sweep_reports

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
@click.option("--overwrite", is_flag=True, help="Replace an --out file that is not an earlier report.")
def command(files: tuple[str, ...], name: str | None, out: Path | None, overwrite: bool) -> None:
    """Show results as a table, Markdown, CSV, JUnit XML or an HTML page.

    Each FILE is a result file, a folder of them, or a glob. The shards of a sweep are read as one.
    """
    destination = None if out is None else Destination(out, "--out", overwrite=overwrite)
    chosen = _choose(Plugins().formats, name, out)
    results = read_parts(files)
    results.reports = sweep_reports(results)
    for warning in results.warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)
    rendered = _table(results, out is None) if chosen.name == "table" else _render(chosen, results)
    content = rendered if rendered.endswith("\n") else rendered + "\n"
    if destination is None:
        # Other formats are files, whose encoding must not depend on the terminal's.
        show(content if chosen.name == "table" else content.encode(errors="backslashreplace"))
        return
    destination.write(content.encode(errors="backslashreplace"))
    click.echo(printable(f"Wrote {destination.path}."), err=True)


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
    width, colour = terminal_style() if to_stdout else (100, False)
    return render_with_summary(results, width=width, colour=colour)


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
