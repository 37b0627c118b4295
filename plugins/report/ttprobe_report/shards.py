"""Which cases each report saw, and which reports stand for a sweep that was run in parts."""

from __future__ import annotations

from dataclasses import dataclass

from ttprobe import Results
from ttprobe.records import identity, part, text
from ttprobe.views import CaseRecord, ReportRecord


@dataclass
class Scope:
    report: ReportRecord
    shard: str
    """Such as "2/3". Empty where the report is not that of a part."""
    seen: list[CaseRecord]
    whole: bool
    """Whether it saw all of the probe's cases that stand, and the sweep has no others."""


def current_reports(results: Results, probe: str) -> list[Scope]:
    """Shards in their order, and other reports from the earliest."""
    records = [record for record in results.cases if record["probe"] == probe]
    shards = {str(run.get("run_id")): part(run, "shard") for run in results.runs}
    scopes = []
    for report in results.reports:
        if report.get("probe") != probe:
            continue
        run_id = str(report.get("run_id"))
        sees = run.sees if (run := results.by_id.get(run_id)) else None
        seen = [record for record in records if sees is None or record["run_id"] in sees]
        shard = shards.get(run_id, {})
        parts = {identity(shards.get(name)) for name in sees or [run_id] if _same_sweep(shards, name, run_id)}
        name = f"{text(shard.get('index'))}/{text(shard.get('count'))}"
        name = name if shard and shard.get("count") != len(parts) else ""
        scopes.append(Scope(report, name, seen, whole=not name and len(seen) == len(records)))
    return sorted(scopes, key=lambda scope: scope.shard.zfill(20))


def _same_sweep(shards: dict[str, dict[str, object]], one: str, other: str) -> bool:
    return all(shards.get(one, {}).get(key) == shards.get(other, {}).get(key) for key in ("sweep", "count"))


def sweep_reports(results: Results) -> list[ReportRecord]:
    """The reports to show. All shards together stand for the sweep, so a note replaces what each found."""
    shards = {str(run.get("run_id")): part(run, "shard") for run in results.runs}
    present: dict[str, set[str]] = {}
    for shard in shards.values():
        present.setdefault(identity([shard.get("sweep"), shard.get("count")]), set()).add(identity(shard))
    reports = []
    for probe in dict.fromkeys(str(report.get("probe")) for report in results.reports):
        withheld = False
        for scope in current_reports(results, probe):
            shard = shards.get(str(scope.report.get("run_id")), {})
            count = len(present.get(identity([shard.get("sweep"), shard.get("count")]), ()))
            if scope.shard and shard.get("count") == count and not scope.report.get("error"):
                withheld = True
            else:
                reports.append(scope.report)
        if withheld:
            note = (
                "Each shard's report saw only that shard's cases, so none is shown. For the whole sweep's, "
                "join the parts with `cat`, and run the same command on that file with --resume in place of "
                "--shard. No case runs again."
            )
            reports.append(ReportRecord(type="report", run_id="", probe=probe, findings=[note]))
    return reports
