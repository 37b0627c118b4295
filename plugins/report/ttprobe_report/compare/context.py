"""What else differs between two sets of results, and so might explain a change."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ttprobe import Results
from ttprobe.records import natural, part, revision, text
from ttprobe.views import RECORDED_SETTINGS, Column, Table

_RUN_FIELDS = ("note", "host", *RECORDED_SETTINGS, "instruments", "environment", "versions", "ttnn", "git")
_DEVICE_FIELDS = ("kind", "arch", "id", "grid", "dram_banks", "mesh", "fabric")
_CARD_FIELDS = {
    "device": ("board", "firmware", "driver", "pcie", "power_limit"),
    "time": ("throttled", "realtime_profiler"),
}
_HASH_LENGTH = 12


def differences(old: Results, new: Results) -> Table:
    before, after = _facts(old), _facts(new)
    rows = [
        (name, before.get(name, "none"), after.get(name, "none"))
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    ]
    old_hashes, new_hashes = _source_hashes(old), _source_hashes(new)
    rows += [
        (" ".join(key), digest[:_HASH_LENGTH], new_hashes[key][:_HASH_LENGTH])
        for key, digest in old_hashes.items()
        if new_hashes.get(key, digest) != digest
    ]
    columns = [
        Column(name, [row[at] for row in rows], key=at == 0) for at, name in enumerate(("", "OLD", "NEW"))
    ]
    return Table("What else differs", columns)


def _facts(results: Results) -> dict[str, str]:
    found: dict[str, set[str]] = {}
    for name, value in _each_fact(results):
        if value is not None:
            found.setdefault(text(name), set()).add(text(value))
    return {name: ", ".join(sorted(values, key=natural)) for name, values in found.items()}


def _each_fact(results: Results) -> Iterator[tuple[str, Any]]:
    counted = {record["run_id"] for record in results.cases}
    for run in results.runs:
        if text(run.get("run_id")) not in counted:
            continue
        for name in _RUN_FIELDS:
            if isinstance(run.get(name), dict):
                yield from ((f"{name}.{key}", value) for key, value in part(run, name).items())
            else:
                yield name, run.get(name)
    for record in results.cases:
        yield from ((f"device.{name}", part(record, "device").get(name)) for name in _DEVICE_FIELDS)
        for group, names in _CARD_FIELDS.items():
            yield from ((f"{group}.{name}", part(record, group).get(name)) for name in names)
        if "cost_model_revision" in part(record, "device") or part(record, "time").get("unit") == "cycles":
            yield "device.cost_model_revision", revision(record)


def _source_hashes(results: Results) -> dict[tuple[str, str], str]:
    """(Probe, path) -> SHA-256 of each source file behind the results."""
    counted = {record["run_id"] for record in results.cases}
    return {
        (text(record.get("probe")), text(name)): text(digest)
        for record in results.sources
        if text(record.get("run_id")) in counted
        for name, digest in part(record, "files").items()
    }
