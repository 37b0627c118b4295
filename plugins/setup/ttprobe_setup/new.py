"""`probe new`."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import shlex
import shutil
import sys
from pathlib import Path

import click

from ttprobe import UsageError
from ttprobe.commands import installed_probes, program
from ttprobe.views import printable
from ttprobe_setup.templates import Name, lone_files, package_files


@click.command("new")
@click.argument("text", metavar="NAME")
@click.option(
    "--package", is_flag=True, help="Write an installable package, with its entry point and a test."
)
@click.option("--kernel", is_flag=True, help="Probe custom kernels, in .cpp files, and not a ttnn op.")
def command(text: str, package: bool, kernel: bool) -> None:
    """Write a working probe to start from. Nothing is overwritten.

    \b
      probe new my-op
      probe new team.my_op --package --kernel
    """
    name = Name.parse(text)
    files = (package_files if package else lone_files)(name, kernel=kernel)
    if taken := [path for path in files if os.path.lexists(path)]:
        raise UsageError(printable(f"{taken[0]} already exists. Choose another name, or move it away."))
    name.refuse_shadowing(package=package)
    if package:
        _refuse_taken_id(name.id)
    _write(files)
    steps = _package_steps(name) if package else _file_steps(name)
    for line in ("Wrote:", *(f"  {path}" for path in files), "", "Next:", *(f"  {step}" for step in steps)):
        click.echo(printable(line))


def _refuse_taken_id(probe_id: str) -> None:
    for probe in installed_probes()[0]:
        if probe.id == probe_id:
            raise UsageError(
                f"Package {probe.package} already has a probe {probe_id!r}. Choose another name."
            )


def _write(files: dict[Path, str]) -> None:
    """All of them or none, so that the same command can be given again."""
    with contextlib.ExitStack() as undo:
        for path, content in files.items():
            try:
                for folder in reversed(path.parents):
                    if not folder.is_dir():
                        folder.mkdir()
                        undo.callback(folder.rmdir)
                with path.open("x", encoding="utf-8") as file:
                    undo.callback(path.unlink)
                    file.write(content)
            except OSError as error:
                cause = f"Cannot create {error.filename or path}: {error.strerror}."
                raise UsageError(printable(f"{cause} Choose another name or folder.")) from None
        undo.pop_all()


def _file_steps(name: Name) -> list[str]:
    return [f"{program()} {verb} {shlex.quote(str(name.file))}" for verb in ("show", "run")]


def _package_steps(name: Name) -> list[str]:
    # pip takes a bare name for a package on PyPI, and the `python` on PATH may be another environment's.
    folder = shlex.quote(os.path.join(".", name.project))
    is_on_path = shutil.which("python") == os.path.join(os.path.dirname(sys.executable), "python")
    python = "python" if is_on_path else shlex.quote(sys.executable)
    has_pip = importlib.util.find_spec("pip")
    install = f"{python} -m pip install" if has_pip else f"uv pip install --python {python}"
    return [
        f"{install} -e {folder}{'' if importlib.util.find_spec('pytest') else ' pytest'}",
        f"{program()} run {name.id}",
        f"{python} -m pytest {folder}",
    ]
