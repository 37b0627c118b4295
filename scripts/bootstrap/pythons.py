"""Makes an environment around a suitable Python, found on the machine or downloaded."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from steps import Failed, Steps

TTNN_PYTHONS = ("3.12", "3.10")
LIGHT_PYTHONS = tuple(f"3.{minor}" for minor in range(10, 20))
TTNN_GLIBC = (2, 34)


def make_for_ttnn(steps: Steps, env: Path, torch: str) -> None:
    """conda-forge comes first, because it has a CPU build of `torch`, which is a version."""
    _require_platform()

    def ways() -> Iterator[Callable[[], None]]:
        if conda := shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda"):
            yield partial(_from_conda, steps, env, conda, torch)
        for python in _installed(TTNN_PYTHONS):
            yield partial(_from_installed, steps, env, python)
        yield partial(_from_uv, steps, env)

    _first_that_works(
        ways(),
        env,
        f"ttnn has wheels for Python {' and '.join(TTNN_PYTHONS)} only, and neither could be had. Install "
        "one with its venv module (on Debian and Ubuntu, python3-venv), or install micromamba or uv.",
    )


def make_light(steps: Steps, env: Path) -> None:
    ways = (partial(_from_installed, steps, env, python) for python in _installed(LIGHT_PYTHONS))
    _first_that_works(ways, env, "ttprobe needs Python 3.10 or newer, with its venv module. Install it.")


def _require_platform() -> None:
    if platform.system() != "Linux":
        raise Failed(f"ttnn runs on Linux only, and this is {platform.system()}.")
    name, version = platform.libc_ver()
    if name != "glibc" or tuple(map(int, version.split(".")[:2])) < TTNN_GLIBC:
        here = f"glibc {version}" if name == "glibc" else "another C library"
        raise Failed(f"ttnn's wheel needs glibc 2.34 or newer, as in Ubuntu 22.04. This system has {here}.")


def _first_that_works(ways: Iterator[Callable[[], None]], env: Path, advice: str) -> None:
    failures = []
    for way in ways:
        shutil.rmtree(env, ignore_errors=True)
        try:
            return way()
        except Failed as failure:
            failures.append(str(failure))
    raise Failed("\n".join([*failures, advice]))


def _from_conda(steps: Steps, env: Path, conda: str, torch: str) -> None:
    options = ["--yes", "--quiet", "--prefix", str(env), "--override-channels", "--channel", "conda-forge"]
    packages = [f"python={TTNN_PYTHONS[0]}", f"pytorch-cpu={torch}", "numpy<2", "pip"]
    doing = f"Installing Python {TTNN_PYTHONS[0]} and torch {torch} (CPU) from conda-forge"
    steps.run(doing, conda, "create", *options, *packages)


def _from_installed(steps: Steps, env: Path, python: str) -> None:
    steps.run(f"Making an environment with {python}", python, "-m", "venv", env)


def _from_uv(steps: Steps, env: Path) -> None:
    """uv finds or downloads a Python, and needs no venv module in it."""
    tools = env.with_name(f"{env.name}-uv")
    try:
        if not (uv := shutil.which("uv")):
            pip = [sys.executable, "-m", "pip", "install", "--no-user", "--upgrade", "--only-binary=:all:"]
            steps.run("Downloading uv, to get a Python", *pip, "--target", tools, "uv")
            uv = str(tools / "bin" / "uv")
        python = next(_installed(TTNN_PYTHONS), TTNN_PYTHONS[0])
        options = ["--no-project", "--seed", "--python", python]
        steps.run(f"Getting Python {python} with uv", uv, "venv", *options, env)
    finally:
        shutil.rmtree(tools, ignore_errors=True)


def _installed(versions: tuple[str, ...]) -> Iterator[str]:
    """Each working interpreter of those versions, once. A pyenv shim can exist and yet refuse to run."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
    seen = set()
    for version in versions:
        on_path = [Path(folder, f"python{version}") for folder in os.get_exec_path()]
        for candidate in [*on_path, *sorted(pyenv.glob(f"{version}.*/bin/python"), reverse=True)]:
            if (real := _real_interpreter(candidate)) and real not in seen:
                seen.add(real)
                yield real


def _real_interpreter(candidate: Path) -> str | None:
    ask = [str(candidate), "-I", "-c", "import os, sys; print(os.path.realpath(sys.executable))"]
    try:
        return subprocess.run(ask, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
