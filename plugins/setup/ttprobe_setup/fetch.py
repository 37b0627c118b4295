"""`probe setup`."""

from __future__ import annotations

import click

from ttprobe import NotReady
from ttprobe.commands import Plugins, StderrProgress
from ttprobe.plugin import Device, Progress, find_ttnn
from ttprobe_setup.sfpi.choice import ensure_sfpi


@click.command("setup")
@click.option(
    "--ttsim/--no-ttsim",
    default=None,
    help="Insist on ttsim, or leave it out. By default it is fetched if its host can be reached.",
)
def command(ttsim: bool | None) -> None:
    """Fetch the SFPI compiler and what devices need, such as the ttsim simulator."""
    progress = StderrProgress()
    try:
        sfpi = ensure_sfpi(find_ttnn(), progress, retry_release=True)
        click.echo(f"SFPI {sfpi.version} ({sfpi.origin}): {sfpi.path}")
        # Devices that share a `fetch` share its download.
        for kind in {kind.fetch: kind for kind in reversed(Plugins().devices.values())}.values():
            wanted = ttsim if kind.name == "ttsim" else None
            if wanted is not False and kind.fetch is not Device.fetch:
                _fetch(kind, progress, insist=bool(wanted))
    finally:
        progress.clear()


def _fetch(kind: type[Device], progress: Progress, *, insist: bool) -> None:
    try:
        place = kind().fetch(progress)
    except NotReady as error:
        if insist:
            raise
        progress.notice(f"{kind.name} was left out; the other devices do not need it. {error}")
    else:
        progress.clear()
        click.echo(f"{kind.name}: {place}")
