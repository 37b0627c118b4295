"""What there is to say about each probe of a result file, before any format lays it out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product, takewhile
from typing import Any

from ttprobe import Results
from ttprobe.plugin import Plugins
from ttprobe.records import (
    distinct,
    figure_text,
    in_order,
    interval,
    items,
    label,
    names_in,
    part,
    revision,
    split_params,
    text,
    time_of,
    unit_text,
    words,
)
from ttprobe.views import (
    Block,
    CaseRecord,
    Message,
    ReportRecord,
    RunRecord,
    Section,
    Text,
    count_text,
    printable,
)
from ttprobe.views.columns import Column, Table, is_simulated, marks
from ttprobe_report.columns import MARKS, MOST_METRICS, case_columns, data_column, split_metrics
from ttprobe_report.failure import render_failure
from ttprobe_report.findings import (
    Series,
    attachment_messages,
    hazard_messages,
    measurement_columns,
    series_of,
)
from ttprobe_report.shards import current_reports

_REPORT_FIELDS = ("type", "run_id", "probe", "findings", "tables", "figures", "error")
_MOST_TABLES = 50
_MOST_ROWS = 500
_MOST_COLUMNS = 50
_MOST_FINDINGS = 200


@dataclass
class Report:
    """What a probe's `report` hook returned."""

    caveat: str
    tables: list[Table]
    findings: list[str]


@dataclass
class Overview:
    """One probe on one kind of device and revision of its costs. All text in it is safe to print."""

    probe: str
    records: list[CaseRecord]
    swept: list[str]
    device: str
    time_caveat: str
    constants: list[tuple[str, str]]
    table: Table
    measured: list[Series]
    legend: list[str]
    messages: list[Message]
    reports: list[Report] = field(default_factory=list)
    details: list[Section] = field(default_factory=list)
    conclusions: list[Section] = field(default_factory=list)
    """These and the details are the plugins' sections."""

    @property
    def failures(self) -> list[tuple[str, CaseRecord]]:
        """A heading for each record that says where its output is wrong; unexpected faults first."""
        wrong = [r for r in self.records if part(r, "failure") and r["status"] in ("fail", "xfail")]
        wrong.sort(key=lambda record: record["status"] != "fail")
        return [
            (Message(record["status"], "", [label(record, self.swept)]).heading, record) for record in wrong
        ]


def overviews(results: Results, format: str | None = None, canvas: Any = None) -> list[Overview]:
    """With a `format`, the plugins are asked for their sections in it."""
    groups: dict[tuple[str, str, str], list[CaseRecord]] = {}
    for record in in_order(results.cases):
        kind = text(part(record, "device").get("kind"))
        groups.setdefault((record["probe"], kind, revision(record)), []).append(record)
    found = {key: _overview(records, results) for key, records in groups.items()}
    for (_, kind, own), overview in found.items():
        if any(other_kind == kind and other != own for _, other_kind, other in found):
            overview.device += f", cost model revision {own}"
    last_of_probe = {probe: overview for (probe, *_), overview in found.items()}
    for probe, overview in last_of_probe.items():
        overview.reports = _reports(results, probe, split_params(overview.records)[0])
    hooks = Plugins().implementing("sections") if format else {}
    arguments = {"results": results, "format": format, "canvas": canvas}
    for overview, (plugin, hook) in product(found.values(), hooks.items()):
        for section in _sections(plugin.label, hook, records=overview.records, **arguments):
            (overview.conclusions if section.conclusion else overview.details).append(section)
    return list(found.values())


def _sections(plugin: str, hook: Callable[..., Any], **arguments: Any) -> list[Section]:
    """A plugin that fails costs only its own."""
    try:
        found = [section for sections in hook(**arguments) for section in sections]
        for each in found:
            if not (isinstance(each, Section) and all(isinstance(block, Block) for block in each.blocks)):
                raise TypeError(f"sections() must give Sections of ttprobe.views's blocks, not {each!r:.80}")
    except (Exception, SystemExit) as error:
        why = f"{plugin} could not add to this report: {type(error).__name__}: {error}"
        return [Section("", [Text([printable(why)], "caveat")])]
    return found


def device_text(records: list[CaseRecord]) -> str:
    def only(name: str) -> Any:
        values = distinct(part(record, "device").get(name) for record in records)
        known = [value for value in values if value is not None]
        return known[0] if len(known) == 1 else None

    kind, arch, grid = only("kind"), only("arch"), only("grid")
    name = (
        f"card {text(only('id'))}" if kind == "card" and only("id") is not None else text(kind or "a device")
    )
    details = ([text(arch)] if arch else []) + ([f"{text(grid)} cores"] if grid else [])
    if len(distinct(part(record, "device").get("mesh") for record in records)) == 1 and only("mesh"):
        details.append(f"{text(only('mesh'))} chips")
    return f"{name} ({', '.join(details)})" if details else name


def _time_caveat(records: list[CaseRecord]) -> str:
    if any(time_of(record) is not None for record in records):
        return (
            "Cycles are a simulator's estimate, not a measurement of silicon."
            if is_simulated(records)
            else ""
        )
    statuses = {record["status"] for record in records}
    if "compiled" in statuses:
        return "Compiled only: nothing ran, so there is no accuracy and no time."
    if is_simulated(records) and statuses & {"pass", "fail", "xfail", "xpass", "unchecked"}:
        return "This simulator checks results and gives no time."
    return "Nothing was timed."


def _instruments_caveat(records: list[CaseRecord], runs: list[RunRecord]) -> str:
    timed = {record["run_id"] for record in records if time_of(record) is not None}
    used = {
        text(name) for run in runs if text(run.get("run_id")) in timed for name in items(run, "instruments")
    }
    return f"Times include the cost of {' and '.join(sorted(used))}." if used else ""


def _measurements_caveat(measured: list[Series]) -> str:
    names = distinct(series.name for series in measured if series.simulated_time)
    return f"From a simulator, not silicon: {', '.join(names)}." if names else ""


def _overview(records: list[CaseRecord], results: Results) -> Overview:
    params, swept = split_params(records)
    metrics, varying = split_metrics(records)
    figures = " ".join(f"{text(name)}={figure_text(value)}" for name, value in metrics.items())
    constants = [("parameters", words(params)), ("metrics", figures)]
    more_metrics = len(names_in(part(record, "metrics") for record in records)) - MOST_METRICS
    used = {mark for record in records for mark in marks(record)}
    columns, measured = case_columns(records, swept, varying), series_of(records)
    other_names = [*(column.name for column in columns), *map(text, (*params, *metrics))]
    measured_columns = measurement_columns(measured, other_names)
    caveats = [
        _time_caveat(records),
        _instruments_caveat(records, results.runs),
        _measurements_caveat(measured),
    ]
    return Overview(
        probe=text(records[0]["probe"]),
        records=records,
        swept=swept,
        device=device_text(records),
        time_caveat=" ".join(filter(None, caveats)),
        constants=[(name, line) for name, line in constants if line],
        table=Table("", [column for column in (*columns, *measured_columns) if any(column.cells)]),
        measured=measured,
        legend=[f"{mark}: {meaning}." for mark, meaning in MARKS.items() if mark in used]
        + _not_shown(more_metrics, "metric"),
        messages=[
            *_messages(records, swept),
            *hazard_messages(records, swept),
            *attachment_messages(records, swept, results),
        ],
    )


def files_of(record: CaseRecord) -> list[str]:
    return [f"{name}: {text(record[name])}" for name in ("log", "saved") if record.get(name)]


def failure_lines(record: CaseRecord, *, with_map: bool = True) -> list[str]:
    """Where a record's output is wrong, and a map of that in characters."""
    if not (failure := part(record, "failure")):
        return []
    try:
        lines = [printable(line) for line in render_failure(failure)]
    except (AttributeError, LookupError, TypeError, ValueError):
        return ["The record of this failure is damaged."]
    return lines if with_map else list(takewhile(lambda line: not line.startswith("map "), lines))


def _messages(records: list[CaseRecord], swept: list[str]) -> list[Message]:
    grouped: dict[tuple[str, str], Message] = {}
    for record in records:
        files = files_of(record)
        if record["message"] or files:
            key = text(record["status"]), text(record["message"] or "")
            message = grouped.setdefault(key, Message(*key))
            message.labels.append(label(record, swept))
            message.files += [file for file in files if file not in message.files]
    return list(grouped.values())


def _not_shown(count: int, noun: str) -> list[str]:
    more = count_text(count, f"more {noun}")
    return [f"Cut: {more} not shown. The result file has them."] if count > 0 else []


def _reports(results: Results, probe: str, constants: dict[str, Any]) -> list[Report]:
    reports = []
    for scope in current_reports(results, probe):
        report, caveat = scope.report, ""
        if scope.shard:
            caveat = f"Report of shard {scope.shard}: it saw that shard's cases only, not the whole sweep."
        elif not scope.whole:
            caveat = f"Report of run {text(report.get('run_id'))}: it saw only some of these results."
        reports.append(Report(caveat, _report_tables(report, constants), _findings(report)))
    return [report for report in reports if report.tables or report.findings]


def _title(title: str, rows: int, columns: int = 0) -> str:
    sizes = (rows, _MOST_ROWS, "rows"), (columns, _MOST_COLUMNS, "columns")
    cuts = [f"(cut: the first {most} of {count:,} {noun})" for count, most, noun in sizes if count > most]
    return " ".join([title, *cuts]).strip()


def _report_tables(report: ReportRecord, constants: dict[str, Any]) -> list[Table]:
    """`constants` are the parameters that the heading has shown already."""
    tables = []
    for table in items(report, "tables")[:_MOST_TABLES]:
        table = table if isinstance(table, dict) else {"rows": table}
        every = items(table, "rows")
        rows = [row if isinstance(row, dict) else {"value": row} for row in every[:_MOST_ROWS]]
        names = names_in(rows)
        columns = [
            data_column(name, [row.get(name) for row in rows], key=index == 0)
            for index, name in enumerate(names[:_MOST_COLUMNS])
        ]
        tables.append(Table(_title(text(table.get("title") or ""), len(every), len(names)), columns))
    if every := [figure for figure in items(report, "figures") if isinstance(figure, dict)]:
        figures = every[:_MOST_ROWS]
        spans = ["..".join(map(figure_text, interval(figure) or ())) for figure in figures]
        about = [
            dict(pair for pair in part(figure, "params").items() if pair not in constants.items())
            for figure in figures
        ]
        columns = [
            Column("figure", [text(figure.get("name")) for figure in figures], key=True),
            Column("for", list(map(words, about)), key=True),
            data_column("value", [figure.get("value") for figure in figures]),
            Column("unit", [unit_text(figure.get("unit")) for figure in figures]),
            Column("interval", spans, numeric=True),
        ]
        tables.append(Table(_title("", len(every)), [column for column in columns if any(column.cells)]))
    return [table for table in tables if table.columns]


def _findings(report: ReportRecord) -> list[str]:
    others = [(key, value) for key, value in report.items() if key not in _REPORT_FIELDS]
    findings = items(report, "findings")
    return [
        *(f"{text(key)}: {figure_text(value)}" for key, value in others[:_MOST_FINDINGS]),
        *_not_shown(len(others) - _MOST_FINDINGS, "field"),
        *map(text, findings[:_MOST_FINDINGS]),
        *_not_shown(len(findings) - _MOST_FINDINGS, "finding"),
        *_not_shown(len(items(report, "tables")) - _MOST_TABLES, "table"),
        *([f"The probe's report failed: {text(report['error'])}"] if report.get("error") else []),
    ]


def more_failures_text(count: int) -> str:
    return f"Not drawn: {count_text(count, 'more error map')}."
