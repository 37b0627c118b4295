"""What a run is asked to do, and the defaults that a team sets."""

from __future__ import annotations

import math
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ttprobe._contract.errors import UsageError, suggest
from ttprobe._contract.settings import Settings

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_TEAM_SETTINGS = ("device", "dispatch", "timeout")
_MOST_PYPROJECT_CHARACTERS = 4_000_000
_MISNAMED_TABLE = re.compile(r"^[ \t]*(\[\[?(?:tools?\.)?ttprobe\]\]?)", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Options:
    probe: str
    words: list[str] = field(default_factory=list)
    values: Mapping[str, Any] = field(default_factory=dict)
    singles: list[str] = field(default_factory=list)
    device: str | None = None
    out: Path | None = None
    overwrite: bool = False
    resume: bool = False
    timeout: float | None = None
    settings: Settings = field(default_factory=Settings)
    without: list[str] | None = None
    """Instruments to leave off."""
    profile: bool = False
    """Turn on the instruments that profile on the device."""
    note: str | None = None
    save_failures: bool = False
    reset: bool = False
    wait: float = 300.0
    fresh_device: bool = False
    python: str | None = None
    jobs: int = 1
    compile_ahead: int | None = None
    shard: tuple[int, int] | None = None
    live: bool = False
    debug: bool = False
    command: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TeamDefaults:
    device: str | None = None
    dispatch: str = "worker"
    timeout: float | None = None

    @classmethod
    def read(cls) -> TeamDefaults:
        """From `[tool.ttprobe]` of the nearest pyproject.toml that has it; TTPROBE_* variables win."""
        settings = _from_pyproject()
        for name in _TEAM_SETTINGS:
            if value := os.environ.get(variable := f"TTPROBE_{name.upper()}", "").strip():
                settings[name] = value, variable
        dispatch, origin = settings.get("dispatch", ("worker", ""))
        if str(dispatch).lower() not in ("worker", "eth"):
            raise UsageError(
                f"{origin} sets dispatch to {dispatch!r}. {suggest(str(dispatch), ('worker', 'eth'))}"
            )
        device, origin = settings.get("device", ("", ""))
        if not isinstance(device, str):
            raise UsageError(
                f'{origin} sets device to {device!r}. Give one name in quotes, such as "card:0,1".'
            )
        return cls(
            device=device or None,
            dispatch=dispatch.lower(),
            timeout=seconds(*settings["timeout"]) if "timeout" in settings else None,
        )


def seconds(value: Any, origin: str) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not number > 0:
        raise UsageError(f"{origin} sets the timeout to {value!r}. Give seconds, as a number above 0.")
    return number


def _from_pyproject() -> dict[str, tuple[Any, str]]:
    for folder in (Path.cwd(), *Path.cwd().parents):
        path = folder / "pyproject.toml"
        if (table := _team_table(path)) is None:
            continue
        for name in table.keys() - _TEAM_SETTINGS:
            raise UsageError(
                f"[tool.ttprobe] in {path} has no setting {name!r}. {suggest(name, _TEAM_SETTINGS)}"
            )
        return {name: (value, f"[tool.ttprobe] in {path}") for name, value in table.items()}
    return {}


def _team_table(path: Path) -> dict[str, Any] | None:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MOST_PYPROJECT_CHARACTERS + 1)
    except OSError:
        return None
    if len(text) > _MOST_PYPROJECT_CHARACTERS:
        raise UsageError(f"{path} is over the limit of {_MOST_PYPROJECT_CHARACTERS:,} characters.")
    if "ttprobe" not in text.replace("\0", "").casefold():
        return None
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8, which TOML requires. Save it as UTF-8.")
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    tools = document.get("tool")
    if isinstance(tools, dict) and isinstance(table := tools.get("ttprobe"), dict):
        return table
    if slip := _MISNAMED_TABLE.search(text):
        raise UsageError(f"{path} has the table {slip[1]}. Write [tool.ttprobe].")
    return None
