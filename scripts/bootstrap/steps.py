"""Runs the installers: one line on stderr for each step, and their own output only when they fail."""

from __future__ import annotations

import fcntl
import os
import subprocess
import sys
import time
from pathlib import Path

# These would make pip install elsewhere, or take the user's packages for the environment's.
_MISLEADING = ("PYTHONPATH", "PYTHONHOME", "PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_PYTHON")


class Failed(Exception):
    """A step failed. The message says which, and why."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Steps:
    """Holds the lock on one checkout's environments for as long as this process or an installer lives."""

    def __init__(self, cache: Path, lock: Path) -> None:
        self.cache = cache
        lock.parent.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(lock, os.O_CREAT | os.O_RDWR, 0o666)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Waiting for another set-up of ttprobe to finish")
            fcntl.flock(self._lock, fcntl.LOCK_EX)

    def run(self, doing: str, *command: str | Path) -> None:
        print(f"  {doing} ... ", end="", file=sys.stderr, flush=True)
        started = time.monotonic()
        try:
            done = subprocess.run(
                command,
                cwd=self.cache,
                env=self._environment(),
                pass_fds=[self._lock],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
            status, output = done.returncode, done.stdout
        except OSError as error:
            status, output = 1, str(error)
        say("failed" if status else f"{time.monotonic() - started:.0f} s")
        if status:
            last = [f"    {line.strip()}" for line in output.splitlines() if line.strip()][-6:]
            raise Failed("\n".join([f"{doing} failed with status {status}:", *last]))

    def pip_install(self, doing: str, env: Path, *arguments: str | Path) -> None:
        # Bytecode is left to the first import, which compiles a tenth as much.
        options = ["--no-user", "--no-compile", "--no-input", "--disable-pip-version-check"]
        self.run(doing, env / "bin" / "python", "-m", "pip", "install", *options, *arguments)

    def _environment(self) -> dict[str, str]:
        downloads = self.cache / "downloads"
        defaults = {
            "CONDA_PKGS_DIRS": str(downloads / "conda"),
            "MAMBA_ROOT_PREFIX": str(downloads / "mamba"),
            "PIP_CACHE_DIR": str(downloads / "pip"),
            "UV_CACHE_DIR": str(downloads / "uv"),
            "UV_PYTHON_INSTALL_DIR": str(self.cache / "pythons"),
            "CONDA_REGISTER_ENVS": "false",
            # Left alone, each tool spends minutes on a silent host.
            "CONDA_REMOTE_MAX_RETRIES": "1",
            "MAMBA_REMOTE_MAX_RETRIES": "1",
            "PIP_DEFAULT_TIMEOUT": "10",
            "PIP_RETRIES": "1",
            "UV_HTTP_RETRIES": "1",
        }
        inherited = {name: value for name, value in os.environ.items() if name not in _MISLEADING}
        return {**defaults, **inherited, "PIP_REQUIRE_VIRTUALENV": "0"}
