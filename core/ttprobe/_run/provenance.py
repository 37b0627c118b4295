"""The run record: what was run, where, and with which versions."""

from __future__ import annotations

import os
import platform
import secrets
import subprocess
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ttprobe._device import Device
from ttprobe._results import FORMAT, Record
from ttprobe._run.options import Options
from ttprobe._version import __version__

_INSTRUMENTS = ("TT_METAL_DEVICE_PROFILER", "TT_METAL_DPRINT_CORES", "TT_METAL_WATCHER")
"""Each compiles code of its own into every kernel."""


def new_run_id() -> str:
    return f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def run_record(
    run_id: str, options: Options, device: Device, facts: dict[str, Any], root: Path | None
) -> Record:
    """`facts` are what the device's `prepare` returned; `root` is the probe's folder."""
    return {
        "type": "run",
        "format": FORMAT,
        "run_id": run_id,
        "started": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "host": platform.node(),
        "command": options.command,
        "note": options.note,
        "seed": options.seed,
        "tolerance": options.tolerance,
        "variants": options.variants,
        "quick": options.quick,
        "instruments": _instruments(options) or None,
        "device": {"kind": device.name, "simulated": device.simulated},
        "ttnn": None,
        **facts,
        "versions": {
            "ttprobe": __version__,
            "python": platform.python_version(),
            **facts.get("versions", {}),
        },
        "git": _git_state(root) if root else None,
    }


def _instruments(options: Options) -> list[str]:
    values = {name: os.environ.get(name, "") for name in _INSTRUMENTS}
    named = [name for name, value in values.items() if value not in ("", "0")]
    return ["--kernel-time"] * options.kernel_time + named


def _git_state(folder: Path) -> dict[str, Any] | None:
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=5, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    lines = done.stdout.splitlines()
    commit = lines[0].removeprefix("# branch.oid ") if lines else ""
    return {"commit": commit, "dirty": any(line[0] != "#" for line in lines)} if commit.isalnum() else None
