"""Which shard a run was, and so which reports count."""

from __future__ import annotations

from typing import Any

from ttprobe._contract.records import ReportRecord
from ttprobe._results.fields import part, text
from ttprobe._results.reading import ResultSet


def shards_by_run(results: ResultSet) -> dict[str, dict[str, Any]]:
    """Run id -> its `shard`, which is empty for a whole sweep."""
    return {text(run.get("run_id")): part(run, "shard") for run in results.runs}


def current_reports(results: ResultSet, probe: str) -> list[tuple[ReportRecord, dict[str, Any]]]:
    """A probe's last report, or that of each shard, with the `shard` of the run that made it."""
    shards = shards_by_run(results)
    latest = {}
    for report in results.reports:
        if report.get("probe") == probe:
            shard = shards.get(text(report.get("run_id")), {})
            # Separate files that are not shards hold separate sweeps, each with its own report.
            key = (
                (text(shard.get("sweep")), text(shard.get("index"))) if shard else text(report.get("run_id"))
            )
            latest[key] = report, shard
    return sorted(latest.values(), key=lambda pair: text(pair[1].get("index", "")).zfill(9))
