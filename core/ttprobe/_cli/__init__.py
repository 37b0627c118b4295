"""The `probe` command. Each subcommand is imported when it is called, so that `probe list` starts at once."""

from __future__ import annotations

import importlib
import os
import sys

import click

from ttprobe._errors import UsageError, suggest
from ttprobe._version import __version__

_MODULES = {
    "list": "listing",
    "show": "show",
    "new": "new",
    "run": "run",
    "check": "check",
    "tune": "tune",
    "report": "report",
    "compare": "compare",
    "setup": "setup",
    "doctor": "doctor",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"There is no command {cmd_name!r}. {suggest(cmd_name, _MODULES)}")
        command: click.Command = importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}").command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.NoSuchOption as error:
            if ctx.invoked_subcommand not in ("run", "check", "tune"):
                raise
            form = f"A probe's own parameter is written {error.option_name.lstrip('-')}=VALUE."
            raise click.UsageError(f"{error.format_message()} {form}", error.ctx) from None
        except UsageError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="ttprobe")
def cli() -> None:
    """Sweep, check and time ttnn ops and custom kernels on Tenstorrent cards and simulators."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    cli(prog_name=os.path.basename(sys.argv[0]) if not sys.argv[0].endswith(".py") else "probe")
