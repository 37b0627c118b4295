"""Results in Prometheus's text format, for a dashboard of nightly runs."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ttprobe import Results, hookimpl
from ttprobe.plugin import Format

_METRICS = {
    "ttprobe_status": "1 for the status of each variant.",
    "ttprobe_relative_l2_error": "The error's L2 norm over the reference's.",
    "ttprobe_call_seconds": "The time of one call on a card.",
    "ttprobe_simulated_cycles": "A simulator's estimate of one call. Not a measurement of silicon.",
}


@hookimpl
def formats() -> list[Format]:
    return [Format("prometheus", ".prom", render)]


def render(results: Results) -> str:
    samples = [sample for record in results.cases for sample in _samples(record)]
    lines = []
    for metric, meaning in _METRICS.items():
        if own := [f"{name}{{{labels}}} {value}" for name, labels, value in samples if name == metric]:
            lines += [f"# HELP {metric} {meaning}", f"# TYPE {metric} gauge", *own]
    return "\n".join(lines)


def _samples(record: dict[str, Any]) -> Iterator[tuple[str, str, float]]:
    labels = _labels(
        probe=record["probe"],
        params=json.dumps(record["params"], sort_keys=True),
        case_id=record["case_id"],
        variant=record["variant"] or "",
        device=record["device"]["kind"],
    )
    yield "ttprobe_status", f"{labels},{_labels(status=record['status'])}", 1
    if (error := (record["accuracy"] or {}).get("rel_l2")) is not None:
        yield "ttprobe_relative_l2_error", labels, error
    if (time := record["time"]) and time["unit"] == "us":
        yield "ttprobe_call_seconds", labels, time["value"] / 1e6
    elif time:
        yield "ttprobe_simulated_cycles", labels, time["value"]


def _labels(**values: str) -> str:
    return ",".join(f'{name}="{_escaped(value)}"' for name, value in values.items())


def _escaped(value: str) -> str:
    # Prometheus has no escape for most control characters, so they are spelt out.
    printable = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in value)
    return printable.replace("\\", "\\\\").replace('"', '\\"')
