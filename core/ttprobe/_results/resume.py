"""Decides whether a result file may be continued."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ttprobe._contract.errors import UsageError
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._contract.settings import RECORDED_SETTINGS
from ttprobe._contract.text import value_text
from ttprobe._results.reading import ResultFile
from ttprobe._system.discovery import probe_root
from ttprobe._system.paths import file_digest
from ttprobe.records import items, part, revision


def check_same_experiment(file: ResultFile, run: Mapping[str, Any], probes: Sequence[ProbeRef]) -> None:
    """Refuse to mix results that would not be comparable."""
    earlier: Mapping[str, Any] = max(file.runs, key=lambda record: file.run(record).moment)
    if (old := _field(earlier, "device", "kind")) != (new := _field(run, "device", "kind")):
        raise _refusal(file, f"it was run on {old}, not {new}")
    _check_revision(file, run)
    for name in ("arch", "grid"):
        old, new = _field(earlier, "device", name), _field(run, "device", name)
        if old and new and old != new:
            raise _refusal(file, f"its device had the {name} {old}, and this one has {new}")
    if _field(earlier, "ttnn", "build") != _field(run, "ttnn", "build"):
        raise _refusal(file, f"it was run with another ttnn build ({_field(earlier, 'ttnn', 'path')})")
    old, new = (" and ".join(map(str, items(each, "instruments"))) or "nothing" for each in (earlier, run))
    if old != new:
        raise _refusal(file, f"its kernels were instrumented by {old}, and would now be by {new}")
    if isinstance(before := earlier.get("environment"), dict):
        for name in {**before, **run.get("environment", {})}:
            was, now = (_field(each, "environment", name) for each in (earlier, run))
            if was != now:
                raise _refusal(file, f"its {name} was {was or 'not set'}, and is now {now or 'not set'}")
    for option in RECORDED_SETTINGS:
        old, new = _option_text(earlier.get(option)), _option_text(run.get(option))
        if old.casefold() != new.casefold():
            raise _refusal(file, f"its --{option} was {old}, and is now {new}")
    roots = {probe.id: probe_root(probe) for probe in probes}
    for record in file.sources:
        if root := roots.get(record["probe"]):
            for name, digest in record["files"].items():
                if not (root / name).is_file() or file_digest(root / name) != digest:
                    raise _refusal(file, f"{root / name} has changed since")


def _check_revision(file: ResultFile, run: Mapping[str, Any]) -> None:
    """Of every case that stands, since files joined with `cat` may be from two releases."""
    kind, present = _field(run, "device", "kind"), revision(run)
    if all(revision(earlier) == present for earlier in file.runs):
        return
    for record in file.records():
        if _field(record, "device", "kind") == kind and revision(record) != present:
            raise UsageError(
                f"Cannot resume {file.path}: it has cases from revision {revision(record)} of {kind}'s cost "
                f"model, and this is revision {present}, whose times differ. Start afresh with another "
                "--out. The file can still be read."
            )


def _option_text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(sorted(map(str, value), key=str.casefold))
    return "not given" if value is None or value is False else "given" if value is True else str(value)


def _field(run: Mapping[str, Any], group: str, name: str) -> str | None:
    value = part(run, group).get(name)
    return None if value is None else value_text(value)  # a file gives a tuple back as a list


def _refusal(file: ResultFile, cause: str) -> UsageError:
    return UsageError(f"Cannot resume {file.path}: {cause}. Undo that, or start afresh with another --out.")
