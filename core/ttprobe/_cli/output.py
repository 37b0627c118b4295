"""Standard output, which may be a file on a full disk."""

from __future__ import annotations

import os
import sys

import click

from ttprobe._contract.errors import UsageError
from ttprobe.views.blocks import Section


def show_section(section: Section) -> None:
    """After a blank line."""
    from ttprobe.views.table import render_section
    from ttprobe.views.terminal import terminal_style

    show(f"\n{render_section(section, *terminal_style())}\n")


def show(content: str | bytes) -> None:
    """A reader that has left, as `head` does, is no fault and changes no exit status."""
    try:
        click.echo(content, nl=False)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit
        if not isinstance(error, BrokenPipeError):
            raise UsageError(f"Cannot write the output: {error.strerror}.") from None
