"""The `probe` command. Each subcommand is imported when it is called, so that `probe list` starts at once."""

from __future__ import annotations

import importlib
import os
import sys

import click

from ttprobe._contract.errors import UsageError, suggest
from ttprobe._contract.text import printable
from ttprobe._contract.version import __version__

BUNDLED_COMMANDS = {"list": "listing", "show": "show", "run": "run"}
"""Name -> its module."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*BUNDLED_COMMANDS, *self._added(ctx)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if module := BUNDLED_COMMANDS.get(cmd_name):
            command: click.Command = importlib.import_module(f"{__name__}.{module}").command
            command.name = cmd_name
            return command
        if cmd_name not in self._added(ctx) and not ctx.resilient_parsing:
            ctx.fail(f"There is no command {cmd_name!r}. {suggest(cmd_name, self.list_commands(ctx))}")
        return self._added(ctx).get(cmd_name)

    def _added(self, ctx: click.Context) -> dict[str, click.Command]:
        """The plugins' commands. A bundled command starts without them."""
        if __name__ not in ctx.meta:
            from ttprobe._system.plugins import Plugins

            plugins = Plugins()
            ctx.meta[__name__] = plugins.commands(BUNDLED_COMMANDS)
            for problem in () if ctx.resilient_parsing else plugins.problems:
                click.echo(printable(problem), err=True)
        added: dict[str, click.Command] = ctx.meta[__name__]
        return added

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.NoSuchOption as error:
            if not (error.ctx and any(param.name == "words" for param in error.ctx.command.params)):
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
