"""`probe doctor`."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import click

from ttprobe import NotReady, UsageError, __version__
from ttprobe.commands import (
    Destination,
    Plugins,
    choose_devices,
    default_device,
    discover,
    find_python,
    state_dir,
)
from ttprobe.plugin import cache_dir, find_ttnn
from ttprobe.views import count_text
from ttprobe.views.terminal import terminal_style
from ttprobe_setup.checkup import Finding, report_text, run_checkup
from ttprobe_setup.sfpi.choice import find_sfpi, why_absent

_SHOWN = "ttprobe.doctor.lines"


@click.command("doctor")
@click.option("--python", metavar="PATH", help="Examine this environment's ttnn.")
@click.option("--card", is_flag=True, help="Also run on the card, and write a file for a bug report.")
@click.option("--device", metavar="NAME", help="With --card: the card to check, such as card:1.")
@click.option("--out", metavar="FILE", help="With --card: where to write the file.")
@click.pass_context
def command(ctx: click.Context, python: str | None, card: bool, device: str | None, out: str | None) -> None:
    """Say what this machine has and lacks. Exits 2 if the default device cannot run."""
    if not card and (device or out):
        raise UsageError("--device and --out go with --card. Add it.")
    path = Path(out or f"ttprobe-doctor-{datetime.now():%Y%m%d-%H%M%S}.json").expanduser()
    if card and (os.path.lexists(path) or not os.access(path.parent, os.W_OK)):
        raise UsageError(f"Cannot make the new file {path}. Choose another with --out.")
    ctx.meta[_SHOWN] = []
    interpreter = find_python(python)
    probes, plugins = discover()
    _line(
        "ttprobe", True, f"{__version__}, with {count_text(len(probes), 'probe')}; workers run {interpreter}"
    )
    _line("folders", True, f"cache {cache_dir()}, results {state_dir() / 'runs'}")
    if _examine("ttnn", lambda: _ttnn(interpreter)):
        _examine("SFPI", lambda: _compiler(interpreter))
        for name, kind in plugins.devices.items():
            _examine(name, lambda: kind().status_line(interpreter))  # noqa: B023 (called at once)
    _line("instruments", True, ", ".join(plugins.instruments) or "none")
    for problem in plugins.problems:
        _line("plugin", False, problem)

    if card:
        ctx.exit(_check_card(device or "card", interpreter, path, list(ctx.meta[_SHOWN])))

    default, why = default_device(plugins)

    def readiness() -> str:
        choose_devices(plugins, default, 1)[0].status_line(interpreter)
        return f"{default}, because {why}"

    ctx.exit(0 if _examine("default", readiness) else 2)


def _check_card(device: str, python: str, path: Path, machine: list[Finding]) -> int:
    checkup = run_checkup(device, python)
    click.echo()
    for finding in checkup.findings:
        _line(finding.name, finding.ok, finding.text)
    Destination(path, "--out").write(report_text(machine, checkup, Plugins().devices.values()).encode())
    click.echo(f"\nFor a bug report, with no host name or home path in it: {path}")
    if not checkup.findings[0].ok:
        return 2
    return 1 if any(finding.ok is False for finding in checkup.findings) else 0


def _ttnn(python: str) -> str:
    install = find_ttnn(python)
    others = ", ".join(f"{name} {version}" for name, version in install.versions.items())
    return f"{install.version} at {install.package} (Python {install.python_version}, {others})"


def _compiler(python: str) -> str:
    if (sfpi := find_sfpi(install := find_ttnn(python))) is None:
        raise NotReady(why_absent(install))
    return f"{sfpi.version} at {sfpi.path} ({sfpi.origin})"


def _examine(name: str, status: Callable[[], str]) -> bool:
    try:
        _line(name, True, status())
    except UsageError as error:
        _line(name, False, str(error))
        return False
    return True


def _line(name: str, ready: bool | None, text: str) -> None:
    click.get_current_context().meta[_SHOWN].append(Finding(name, ready, text))
    head = f"{name:<12} {'-' if ready is None else 'ok' if ready else 'no':<3} "
    room = max(terminal_style()[0] - len(head), 20)
    wrapped = []
    for line in text.splitlines():
        is_command = line.startswith("  ")  # it must stay on one line, to be pasted
        wrapped += (
            [line]
            if is_command
            else textwrap.wrap(line, room, break_long_words=False, break_on_hyphens=False)
        )
    click.echo(head + f"\n{' ' * len(head)}".join(wrapped))
