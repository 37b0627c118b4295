"""`probe setup`."""

from __future__ import annotations

import click

from ttprobe._errors import NotReady
from ttprobe._progress import Progress
from ttprobe._setup.sfpi import ensure_sfpi
from ttprobe._setup.ttnn_install import find_ttnn
from ttprobe._setup.ttsim import download_ttsim


@click.command()
@click.option(
    "--ttsim/--no-ttsim",
    default=None,
    help="Insist on ttsim, or leave it out. By default it is fetched if its host can be reached.",
)
def command(ttsim: bool | None) -> None:
    """Fetch the SFPI compiler and the ttsim simulator."""
    progress = Progress()
    try:
        sfpi = ensure_sfpi(find_ttnn(), progress, retry_release=True)
        click.echo(f"SFPI {sfpi.version} ({sfpi.origin}): {sfpi.path}")
        if ttsim is False:
            return
        try:
            library = download_ttsim(progress)
        except NotReady as error:
            if ttsim:
                raise
            progress.notice(f"ttsim was left out; the other devices do not need it. {error}")
        else:
            progress.clear()
            click.echo(f"ttsim: {library}")
    finally:
        progress.clear()
