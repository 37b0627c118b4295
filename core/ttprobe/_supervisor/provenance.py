"""The run record: what was run, where, and with which versions."""

from __future__ import annotations

import os
import platform
import secrets
import subprocess
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, cast

from ttprobe._contract.device import Device
from ttprobe._contract.nouns import Target
from ttprobe._contract.records import FORMAT, DeviceRecord, RunRecord
from ttprobe._contract.version import __version__
from ttprobe._supervisor.runner import Runner

_COMPILED_INTO_KERNELS = (
    "TT_METAL_DEVICE_PROFILER",
    "TT_METAL_DPRINT_CORES",
    "TT_METAL_WATCHER",
    "TT_METAL_LIGHTWEIGHT_KERNEL_ASSERTS",
    "TT_METAL_LLK_ASSERTS",
)
_CHANGE_A_CARDS_TIMES = (
    "TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE",
    "TT_METAL_DISABLE_SFPLOADMACRO",
    "TT_METAL_LIGHTWEIGHT_KERNEL_ASSERTS",  # ttnn may take any value of these two for on, even 0
    "TT_METAL_LLK_ASSERTS",
    "TT_METAL_SLOW_DISPATCH_MODE",
    "TT_METAL_TDP_LIMIT_WATTS",
    "TT_MM_THROTTLE_PERF",
)


def new_run_id() -> str:
    return f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def run_record(run_id: str, runner: Runner, facts: dict[str, Any], root: Path | None) -> RunRecord:
    """`facts` are what the device's `prepare` returned; `root` is the probe's folder."""
    options, device = runner.options, runner.device
    switched_on = [name for name in _COMPILED_INTO_KERNELS if os.environ.get(name, "") not in ("", "0")]
    own = RunRecord(
        type="run",
        format=FORMAT,
        run_id=run_id,
        started=datetime.now(timezone.utc).isoformat(timespec="microseconds"),
        host=platform.node(),
        command=options.command,
        note=options.note,
        instruments=[*runner.instruments.time_costs(), *switched_on] or None,
        device=described(device, None),
        versions={"ttprobe": __version__, "python": platform.python_version(), **facts.get("versions", {})},
        ttnn=None,
        git=_git_state(root) if root else None,
        planned={},
        shard=None,
    )
    if device.is_silicon():
        chosen = {name: os.environ[name] for name in _CHANGE_A_CARDS_TIMES if name in os.environ}
        facts = {"environment": chosen, **facts}
    return cast(RunRecord, {**own, **options.settings.recorded(), **facts, "versions": own["versions"]})


def device_fields(device: Device) -> DeviceRecord:
    fields = DeviceRecord(kind=device.name, simulated=device.simulated)
    if device.cost_model_revision is not None:
        fields["cost_model_revision"] = device.cost_model_revision
    return fields


def described(device: Device, target: Target | None) -> DeviceRecord:
    """With all that is known of it now."""
    chip = target and {"arch": target.arch, "grid": list(target.grid), "dram_banks": target.dram_banks}
    return cast(DeviceRecord, {**device_fields(device), **(chip or {}), **device.record_fields()})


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
