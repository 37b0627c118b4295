"""Brings an environment up to date with the checkout, redoing no more than has changed.

An environment cannot be moved, so it is built in place. Two stamps, copies of the lock and of
pyproject.toml, are each removed before their stage and written after it; an unstamped stage is redone.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pythons
from steps import Failed, Steps, say

CHECKOUT = Path(__file__).resolve().parents[2]
LOCK = CHECKOUT / "scripts" / "requirements.lock"
PYPROJECT = CHECKOUT / "pyproject.toml"
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def update_full(steps: Steps, env: Path) -> None:
    """The environment with ttnn, the simulator and the development tools."""
    lock, installed = LOCK.read_text(), _stamp(env, "installed.lock")
    if installed is None or _torch_version(installed) != _torch_version(lock):
        say(f"Setting ttprobe up in {env}. This happens once, and takes a minute or two.")
        with _from_nothing(env), _stamped(env, "installed.lock", lock):
            pythons.make_for_ttnn(steps, env, _torch_version(lock))
            _install_torch(steps, env, _torch_version(lock))
            _install_locked(steps, env)
    elif installed != lock:  # In place, to keep the packages that the user has added.
        say("The locked versions have changed.")
        try:
            with _stamped(env, "installed.lock", lock):
                _install_locked(steps, env)
        except Failed:  # pip undoes a failed install, and being offline should not cost the environment.
            (env / "installed.lock").write_text(installed)
            raise
    _install_checkout(steps, env, "--no-build-isolation", "--editable", f"{CHECKOUT}[dev]")


def update_light(steps: Steps, env: Path) -> None:
    """The environment without ttnn: enough to list probes and read result files."""
    lock = LOCK.read_text()
    if _stamp(env, "installed.lock") != lock:
        with _from_nothing(env), _stamped(env, "installed.lock", lock):
            pythons.make_light(steps, env)
    _install_checkout(steps, env, "--editable", str(CHECKOUT))


def _install_torch(steps: Steps, env: Path, version: str) -> None:
    if any(env.glob("lib/python*/site-packages/torch")):
        return
    index = os.environ.get("TTPROBE_TORCH_INDEX") or TORCH_CPU_INDEX
    options = ["--no-deps", "--retries=0", "--timeout=8", "--index-url", index]
    try:
        steps.pip_install(f"Installing torch {version} (CPU)", env, *options, f"torch=={version}+cpu")
    except Failed:
        say(
            "  No CPU build of torch is within reach, so the next step takes PyPI's: a CUDA build, about "
            "3 GB to download. To avoid that, press Ctrl-C, then install micromamba or set "
            f"TTPROBE_TORCH_INDEX to a mirror of {TORCH_CPU_INDEX}."
        )


def _install_locked(steps: Steps, env: Path) -> None:
    steps.pip_install("Installing ttnn, the simulator and the tools", env, "--requirement", LOCK)
    steps.run("Loading torch and ttnn for the first time", env / "bin" / "python", "-c", "import torch, ttnn")


def _install_checkout(steps: Steps, env: Path, *arguments: str) -> None:
    pyproject = PYPROJECT.read_text()
    if _stamp(env, "installed.toml") != pyproject:
        with _stamped(env, "installed.toml", pyproject):
            steps.pip_install("Installing ttprobe from the checkout", env, "--constraint", LOCK, *arguments)


def _torch_version(lock: str) -> str:
    pinned = re.search(r"^torch==([\d.]+)", lock, re.MULTILINE)
    return pinned[1] if pinned else ""


def _stamp(env: Path, name: str) -> str | None:
    """None too when the Python that the environment was made from has gone."""
    stamp = env / name
    return stamp.read_text() if stamp.exists() and (env / "bin" / "python").exists() else None


@contextmanager
def _stamped(env: Path, name: str, text: str) -> Iterator[None]:
    (env / name).unlink(missing_ok=True)
    yield
    (env / name).write_text(text)


@contextmanager
def _from_nothing(env: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        shutil.rmtree(env, ignore_errors=True)
        raise
