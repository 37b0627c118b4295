"""Unpacks one hash-pinned wheel through pip or uv, so that the user's index settings apply."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from ttprobe import NotReady

# Left alone, each tool spends minutes on a silent host.
_PATIENCE = {"PIP_DEFAULT_TIMEOUT": "10", "PIP_RETRIES": "1", "UV_HTTP_RETRIES": "1"}


def unpack_wheel(requirement: str, sha256: str, scratch: Path) -> Path:
    """Returns the folder with the wheel's files. It joins no environment, and none of its code runs."""
    pinned, unpacked = scratch / "requirement.txt", scratch / "wheel"
    pinned.write_text(f"{requirement} --hash=sha256:{sha256}\n")
    options = ["--quiet", "--no-deps", "--only-binary=:all:", "--require-hashes", "--target", str(unpacked)]
    done = subprocess.run(
        [*_installer(), *options, "-r", str(pinned)],
        env={**_PATIENCE, **os.environ, "PIP_REQUIRE_VIRTUALENV": "0", "TMPDIR": str(scratch)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        said = "\n".join(f"  {line.strip()}" for line in done.stderr.strip().splitlines()[-6:])
        raise NotReady(f"Cannot get {requirement} from the package index:\n{said}")
    return unpacked


def _installer() -> list[str]:
    pip = ["install", "--no-user", "--no-compile", "--no-cache-dir", "--no-input", "--ignore-requires-python"]
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", *pip]
    if uv := shutil.which("uv"):  # An environment without pip is most often uv's, and so are its settings.
        return [uv, "pip", "install", "--no-cache", "--python", sys.executable, "--python-version", "3.12"]
    if bundled := sorted(Path(sysconfig.get_path("stdlib")).glob("ensurepip/_bundled/pip-*.whl")):
        return [sys.executable, str(bundled[-1] / "pip"), *pip]
    if other := shutil.which("pip3") or shutil.which("pip"):
        return [other, *pip]
    raise NotReady("Downloading from PyPI needs pip or uv, and neither is installed. Install one of them.")
