"""Finds the ttnn that an interpreter would import, without importing it."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ttprobe._contract.errors import NotReady

OLDEST_TTNN, _ITS_SFPI = "0.75.0", "7.67.0"
"""The oldest that has been run. Some older ones read a PCI address as the number 0, and open that card."""
PYTHONS_WITH_WHEELS = ("3.10", "3.12")
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


@dataclass(frozen=True)
class TtnnInstall:
    """The ttnn of the worker's Python."""

    package: Path
    root: Path  # Where ttnn looks for kernels, descriptors and runtime/sfpi.
    version: str
    build: str  # Changes with a rebuild; equal for the same wheel on two hosts.
    python_version: str
    versions: dict[str, str]  # Of torch, numpy and the device's `packages`, where installed.
    folders: dict[str, Path]  # Of the same.


@dataclass(frozen=True)
class Sfpi:
    """The compiler of kernels."""

    path: Path
    version: str
    origin: str
    environment: dict[str, str]  # What the worker needs for ttnn to find it.


def find_ttnn(python: str = sys.executable, others: Mapping[str, str] | None = None) -> TtnnInstall:
    """Raises NotReady when `python` lacks ttnn or torch. `others` maps packages to their modules."""
    facts = _ask(python, {"ttnn": "ttnn", "torch": "torch", "numpy": "numpy", **(others or {})})
    packages = facts["packages"]
    if "ttnn" not in packages:
        raise NotReady(_how_to_get_ttnn(python, facts["system"], facts["python_version"]))
    _refuse_if_too_old(python, packages["ttnn"])
    if "torch" not in packages:
        raise NotReady(
            f"Running a probe needs torch, which {python} does not have. The CPU build is enough:\n"
            f"  {shlex.quote(python)} -m pip install torch --index-url {TORCH_CPU_INDEX}"
        )
    ttnn = packages.pop("ttnn")
    package = Path(ttnn["folder"])
    return TtnnInstall(
        package=package,
        root=_chosen_root() or own_root(package),
        version=ttnn["version"],
        build=_fingerprint(package, ttnn.get("record")),
        python_version=facts["python_version"],
        versions={name: found["version"] for name, found in packages.items()},
        folders={name: Path(found["folder"]) for name, found in packages.items()},
    )


def _refuse_if_too_old(python: str, ttnn: Mapping[str, Any]) -> None:
    package, version = Path(ttnn["folder"]), ttnn["version"]
    root = own_root(package)
    # A source build's version is that of its last `pip install`, or none at all. The SFPI that its tree pins
    # dates it better, and a tree from before that file has a script in its place.
    is_release = ttnn.get("record") and re.fullmatch(r"[\d.]+", version)
    if not is_release and (pinned := sfpi_pin(root).get("version")):
        too_old = is_older(pinned, _ITS_SFPI)
    else:
        too_old = is_older(version, OLDEST_TTNN) or (root / "tt_metal/sfpi-version.sh").exists()
    if too_old:
        upgrade = f"{shlex.quote(python)} -m pip install --upgrade 'ttnn>={OLDEST_TTNN}'"
        raise NotReady(
            f"ttprobe needs ttnn {OLDEST_TTNN} or newer, and the one at {package} is older "
            f"(version {version}). "
            + (f"Upgrade it:\n  {upgrade}" if root == package else "Update tt-metal, and build it again.")
        )


def _ask(python: str, modules: Mapping[str, str]) -> Any:
    script = Path(__file__).with_name("interpreter_facts.py")
    try:
        done = subprocess.run(
            [python, str(script), json.dumps(modules)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise NotReady(f"Cannot run the Python {python}: {error.strerror}.") from None
    try:
        return json.loads(done.stdout.splitlines()[-1])  # A site hook may have printed first.
    except (IndexError, ValueError):
        said = "".join(done.stderr.strip().splitlines()[-1:]) or f"exit status {done.returncode}"
        raise NotReady(f"{python} is not a working Python 3.10 or newer: {said}") from None


def _chosen_root() -> Path | None:
    if not (chosen := os.environ.get("TT_METAL_RUNTIME_ROOT")):
        return None
    if not Path(chosen, "tt_metal").is_dir():
        raise NotReady(
            f"TT_METAL_RUNTIME_ROOT is {chosen}, which has no tt_metal folder. "
            "Point it at the top of a tt-metal tree, or unset it."
        )
    return Path(chosen).absolute()


def own_root(package: Path) -> Path:
    """The rule at the end of ttnn/__init__.py: a wheel is its own root, a source tree is two levels up."""
    installed = "site-packages" in str(package) or "dist-packages" in str(package)
    return package if installed else package.parent.parent


def _fingerprint(package: Path, record: str | None) -> str:
    libraries = own_root(package) / "build" / "lib"
    binaries = [*package.glob("_ttnn*.so"), libraries / "_ttnncpp.so", libraries / "libtt_metal.so"]
    stats = {path.name: path.stat() for path in sorted(binaries) if path.exists()}
    # A wheel's RECORD has hashed its binaries already. Reading 100 MB of them on each run would show.
    hashed = sorted(line for line in (record or "").splitlines() if ".so,sha256=" in line)
    parts = [f"{name} {stat.st_size} {'' if hashed else stat.st_mtime_ns}" for name, stat in stats.items()]
    return hashlib.sha256("\n".join(hashed + parts).encode()).hexdigest()[:12]


def _how_to_get_ttnn(python: str, system: str, python_version: str) -> str:
    lack = f"Running a probe needs ttnn, which {python} does not have."
    if system != "Linux":
        return (
            f"{lack} ttnn runs on Linux only, and this is {system}. Use a Linux machine, container or "
            "virtual machine. Listing probes and reading result files work here."
        )
    install = f"-m pip install {shlex.quote(f'{_checkout()}[sim]')}"
    own_build = "With a tt-metal build of your own, install ttprobe into that build's environment instead."
    if ".".join(python_version.split(".")[:2]) not in PYTHONS_WITH_WHEELS:
        return (
            f"{lack} ttnn has wheels for Python {' and '.join(PYTHONS_WITH_WHEELS)} only, and this is "
            f"{python_version}. Use scripts/probe in ttprobe's checkout, which looks for one, or:\n"
            f"  python3.12 -m venv ttprobe-env && ttprobe-env/bin/python {install}\n{own_build}"
        )
    return (
        f"{lack} Install it, with the simulator (the wheel needs glibc 2.34 or newer):\n"
        f"  {shlex.quote(python)} {install}\n{own_build}"
    )


def _checkout() -> str:
    """ttprobe is not on PyPI, so an install command must name a path."""
    top = Path(__file__).resolve().parents[3]
    return str(top) if (top / "core" / "ttprobe").is_dir() else "/path/to/ttprobe-checkout"


def is_older(version: str | None, than: str) -> bool:
    """By their leading numbers, so 0.74.0rc1 is not older than 0.74.0. False where either has none."""
    one, other = (re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", text or "") for text in (version, than))
    if not one or not other:
        return False
    return [*map(int, one.groups("0"))] < [*map(int, other.groups("0"))]


def sfpi_pin(root: Path) -> dict[str, str]:
    """The fields of its tt_metal/sfpi-version, if it has that file."""
    try:
        text = (root / "tt_metal" / "sfpi-version").read_text()
    except OSError:
        return {}
    return dict(re.findall(r"""^sfpi_(\w+)=['"]?([^'"\s]*)""", text, re.MULTILINE))
