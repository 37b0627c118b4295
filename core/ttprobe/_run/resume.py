"""Decides whether a result file may be continued."""

from __future__ import annotations

from collections.abc import Sequence

from ttprobe._digest import file_digest
from ttprobe._discovery import ProbeRef, probe_root
from ttprobe._errors import UsageError
from ttprobe._results import Record, ResultFile


def check_same_experiment(file: ResultFile, run: Record, probes: Sequence[ProbeRef]) -> None:
    """Refuse to mix results that would not be comparable."""
    earlier = file.runs[-1]
    if (old := _field(earlier, "device", "kind")) != (new := _field(run, "device", "kind")):
        raise _refusal(file, f"it was run on {old}, not {new}")
    for name in ("arch", "grid"):
        old, new = _field(earlier, "device", name), _field(run, "device", name)
        if old and new and old != new:
            raise _refusal(file, f"its device had the {name} {old}, and this one has {new}")
    if _field(earlier, "ttnn", "build") != _field(run, "ttnn", "build"):
        raise _refusal(
            file,
            f"it was run with another ttnn build ({_field(earlier, 'ttnn', 'path')})",
        )
    for option in ("seed", "tolerance", "variants", "quick"):
        if earlier.get(option) != run[option]:
            raise _refusal(file, f"its --{option} was {earlier.get(option)}, and is now {run[option]}")
    roots = {probe.id: probe_root(probe) for probe in probes}
    for record in file.sources:
        if root := roots.get(record["probe"]):
            for name, digest in record["files"].items():
                if not (root / name).is_file() or file_digest(root / name) != digest:
                    raise _refusal(file, f"{root / name} has changed since")


def _field(run: Record, group: str, name: str) -> object:
    return (run.get(group) or {}).get(name)


def _refusal(file: ResultFile, cause: str) -> UsageError:
    return UsageError(f"Cannot resume {file.path}: {cause}. Undo that, or start afresh with another --out.")
