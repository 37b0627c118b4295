"""Reads result files. The format is in docs/results.md."""

from __future__ import annotations

import contextlib
import json
import os
import re
import stat
import sys
import weakref
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

from ttprobe._contract.errors import UsageError
from ttprobe._contract.records import (
    FORMAT,
    AnyRecord,
    CaseRecord,
    ReportRecord,
    RunRecord,
    SourcesRecord,
)
from ttprobe._contract.statuses import FATAL, succeeded
from ttprobe._results.lines import BOM, RUN_START, PastLimit, Span, read_lines
from ttprobe._results.runs import Run, run_of
from ttprobe._results.upgrade import upgrade

Self = TypeVar("Self", bound="ResultSet")

_START_BYTES = 1 << 16
_MOST_LINES_BEFORE_A_RECORD = 1000
_OTHER_FORMS = (
    ((b"\xff\xfe", b"\xfe\xff"), "was saved as UTF-16. Save it as UTF-8."),
    ((b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"), "is compressed. Unpack it first."),
    ((b"[{", b"[\n", b"[\r", b"[ "), "is a JSON array, not one record a line. `jq -c '.[]'` converts it."),
    ((b"{\n", b"{\r"), "is indented JSON, not one record a line. `jq -c .` converts it."),
)
_CASE_FIELDS = {"run_id": str, "case_id": str, "probe": str, "params": dict, "status": str, "variants": list}


@dataclass(repr=False)
class ResultSet:
    """What result files hold. `ttprobe.Results` is the same, with its records untyped."""

    runs: list[RunRecord] = field(default_factory=list)
    cases: list[CaseRecord] = field(default_factory=list)
    """One record for each variant of each case: the last complete attempt."""
    reports: list[ReportRecord] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    by_id: dict[str, Run] = field(default_factory=dict, compare=False)
    sources: list[SourcesRecord] = field(default_factory=list, compare=False)
    """From the earliest run."""
    replaced: dict[tuple[str, str], set[str]] = field(default_factory=dict, compare=False)
    """(A run, an earlier one) -> the cases that both hold."""
    extras: list[dict[str, Any]] = field(default_factory=list, compare=False)
    """The records of plugins' own types, from the earliest run."""

    @classmethod
    def read(cls: type[Self], *paths: str | os.PathLike[str]) -> Self:
        """Read files as one, such as the shards of a sweep. Where two runs hold a case, the later wins."""
        results = cls()
        files = [ResultFile(Path(path)) for path in paths]
        attempts: dict[str, tuple[Run, list[CaseRecord]]] = {}
        for file in files:
            results.paths.append(file.path)
            results.runs += file.runs
            for name, run in file.by_id.items():  # a copy of a file holds the same runs
                results.by_id[name] = max(run, results.by_id.get(name, run), key=lambda each: each.moment)
            for pair, case_ids in file.replaced.items():
                results.replaced.setdefault(pair, set()).update(case_ids)
            results.warnings += file.warnings
            for attempt in file.attempts():
                case_id, run = attempt[0]["case_id"], file.by_id[attempt[0]["run_id"]]
                if case_id not in attempts or _wins(run, attempts[case_id][0], case_id, results.replaced):
                    attempts[case_id] = run, attempt
        sources = [(file.run(record), record) for file in files for record in file.sources]
        results.sources = [record for _, record in sorted(sources, key=lambda pair: pair[0].moment)]
        extras = [(file.run(record), record) for file in files for record in file.extras]
        results.extras = [record for _, record in sorted(extras, key=lambda pair: pair[0].moment)]
        for run, attempt in attempts.values():
            if not (_is_unplanned(attempt[0]) and _planned_since(run, attempt[0]["probe"], sources)):
                results.cases += attempt
        reports = [(file.run(report), report) for file in files for report in file.reports.values()]
        standing = {(record["probe"], record["run_id"]) for record in results.cases}
        results.reports = list(_standing_reports(reports, standing).values())
        return results

    @property
    def ok(self) -> bool:
        """Whether at least one case ran, and no case or report went wrong."""
        reports_hold = not any(isinstance(report.get("error"), str) for report in self.reports)
        return reports_hold and succeeded(record["status"] for record in self.cases)

    def folder_of(self, record: Mapping[str, Any]) -> Path:
        """That of the record's file, where its attachments' paths start."""
        if run := self.by_id.get(record["run_id"]):
            return run.path.parent
        return self.paths[0].parent if self.paths else Path()


class ResultFile:
    """An index of one file. Case records stay on disk until asked for, to keep memory flat."""

    def __init__(self, path: Path, *, may_be_torn: bool = False) -> None:
        """`may_be_torn` is for a file to be resumed. It may have been cut off within its first record."""
        self.path = path
        self.runs: list[RunRecord] = []
        self.by_id: dict[str, Run] = {}
        self.reports: dict[tuple[str, str], ReportRecord] = {}
        """(Probe, run id) -> a report that no later run has outdated."""
        self.sources: list[SourcesRecord] = []
        self.extras: list[dict[str, Any]] = []
        self.warnings: list[str] = []
        self.complete: dict[str, tuple[Span, ...]] = {}
        """Case id -> the lines of its latest complete attempt."""
        self.replaced: dict[tuple[str, str], set[str]] = {}
        """(A run, an earlier one) -> the cases that both hold, as after `cat`."""
        self.torn: list[int] = []
        """The numbers of the lines that are not JSON."""
        # Dropping torn lines puts another file at the path, and this index is of the present one.
        self._held = self._open() if may_be_torn else None
        if self._held:
            weakref.finalize(self, self._held.close)
        with self._indexed() as stream:
            start = stream.read(_START_BYTES).removeprefix(BOM)
            stream.seek(0)
            self._written = os.fstat(stream.fileno()).st_mtime_ns
            try:
                self._index(stream)
            except PastLimit as error:
                form = None if self.runs else _other_form(start)
                raise (UsageError(f"{path} {form}") if form else error) from None
            except MemoryError:
                raise UsageError(f"There is not enough memory to read {path}.") from None
        if not self.runs and not (may_be_torn and _is_torn_start(start)):
            otherwise = "is not a result file: it has no run record. `probe run --out` writes one."
            raise UsageError(f"{path} {_other_form(start) or otherwise}")

    def run(self, record: Mapping[str, Any]) -> Run:
        """The run that wrote it. Where that one's own record is lost, its place in the file must do."""
        if (name := str(record.get("run_id"))) not in self.by_id:
            self.by_id[name] = run_of({"run_id": name}, self.path, self._written, self.by_id.values())
        return self.by_id[name]

    def attempts(self) -> Iterator[list[CaseRecord]]:
        with self._indexed() as stream:
            for spans in self.complete.values():
                yield _attempt_at(stream, spans)

    def fatal_records(self, case_id: str) -> list[CaseRecord]:
        """The crashes and hangs in a case's last attempt, if that was cut short."""
        if case_id not in self._unfinished:
            return []
        with self._indexed() as stream:
            attempt = _attempt_at(stream, self._unfinished[case_id])
        return [record for record in attempt if record["status"] in FATAL]

    def replaced_passes(self, case_ids: Container[str]) -> list[list[CaseRecord]]:
        """For each of those cases, the last record of each variant that passed before its latest attempt."""
        found: dict[str, dict[str | None, CaseRecord]] = {}
        with self._indexed() as stream:
            stream.seek(0)
            for span, value in (pair for line in read_lines(stream) for pair in line.values):
                record = _as_record(value)
                if not (record and record["type"] == "case" and record["case_id"] in case_ids):
                    continue
                variants = found.setdefault(record["case_id"], {})
                if span in self.complete[record["case_id"]]:
                    continue
                if record["status"] == "pass":
                    variants[record["variant"]] = record
                elif record["status"] == "fail":
                    variants.pop(record["variant"], None)
        return [list(variants.values()) for variants in found.values() if variants]

    def records(self, case_ids: Container[str] | None = None) -> Iterator[CaseRecord]:
        """Of those cases, or of all."""
        for attempt in self.attempts():
            if case_ids is None or attempt[0]["case_id"] in case_ids:
                yield from attempt

    def _indexed(self) -> contextlib.AbstractContextManager[BinaryIO]:
        return contextlib.nullcontext(self._held) if self._held else self._open()

    def _open(self) -> BinaryIO:
        try:
            if stat.S_ISFIFO(mode := self.path.stat().st_mode) or stat.S_ISCHR(mode):
                raise UsageError(
                    f"{self.path} is a pipe or a device, and results are read twice. Save it to a file first."
                )
            return self.path.open("rb")
        except OSError as error:
            raise UsageError(f"Cannot read {self.path}: {error.strerror}.") from None

    def _index(self, stream: BinaryIO) -> None:
        unfinished: dict[tuple[str, str], dict[str | None, Span]] = {}
        holders: dict[str, tuple[Run, str]] = {}
        unplanned = set()
        for span, record in self._records(stream):
            if record["type"] != "case":
                own_cases = (case for case, (run, _) in holders.items() if run.id == record.get("run_id"))
                upgrade(cast(dict[str, Any], record), own_cases)
                self._keep(record)
                continue
            run, case_id = self.run(record), record["case_id"]
            lines = unfinished.setdefault((run.id, case_id), {})
            lines[record["variant"]] = span
            if lines.keys() >= set(record["variants"]):
                del unfinished[run.id, case_id]
                if case_id not in holders or _wins(run, holders[case_id][0], case_id, self.replaced):
                    holders[case_id] = run, sys.intern(record["probe"])
                    self.complete[case_id] = tuple(lines.values())
            if _is_unplanned(record):
                unplanned.add(case_id)
        self._unfinished = {case: tuple(lines.values()) for (_, case), lines in unfinished.items()}
        sources = [(self.run(record), record) for record in self.sources]
        for case_id in unplanned & holders.keys():
            if _planned_since(*holders[case_id], sources):
                del self.complete[case_id], holders[case_id]
        reports = [(self.run(report), report) for report in self.reports.values()]
        self.reports = _standing_reports(reports, {(probe, run.id) for run, probe in holders.values()})

    def _records(self, stream: BinaryIO) -> Iterator[tuple[Span, AnyRecord]]:
        damaged, count, any_record = [], 0, False
        for line in read_lines(stream):
            records = [(span, record) for span, value in line.values if (record := _as_record(value))]
            yield from records
            any_record |= bool(records)
            if not any_record and line.number > _MOST_LINES_BEFORE_A_RECORD:
                break
            if line.torn:
                self.torn.append(line.number)
            if (line.torn or len(records) < len(line.values)) and (count := count + 1) <= 6:
                damaged.append(line.number)
        if damaged:
            self.warnings.append(
                f"{self.path}: passed over a torn or damaged record at {lines_text(damaged)}."
            )

    def _keep(self, record: AnyRecord) -> None:
        if record["type"] == "run":
            self._check_format(record.get("format"))
            self.runs.append(record)
            above = self.by_id.pop(name := str(record.get("run_id")), None)
            run = run_of(record, self.path, self._written, self.by_id.values())
            self.by_id[name] = above or run
            vars(self.by_id[name]).update(vars(run))  # its cases may have come first, as after `sort`
        elif record["type"] == "report":
            self.reports[str(record.get("probe")), self.run(record).id] = record
        elif record["type"] == "sources":
            self.sources.append(record)
        else:
            self.extras.append(dict(record))

    def _check_format(self, number: object) -> None:
        if type(number) is not int or number < 1:
            raise UsageError(
                f"{self.path} gives its format as {json.dumps(number)}, where ttprobe writes a number such "
                f"as {FORMAT}. Another program has changed the file: use the original."
            )
        if number > FORMAT:
            raise UsageError(
                f"{self.path} is in result format {number}, and this ttprobe reads up to {FORMAT}. "
                "Upgrade ttprobe."
            )


def lines_text(numbers: list[int]) -> str:
    return f"line {', '.join(map(str, numbers[:5]))}{', ...' if len(numbers) > 5 else ''}"


def _wins(run: Run, holder: Run, case_id: str, replaced: dict[tuple[str, str], set[str]]) -> bool:
    """Whether a run's attempt at a case replaces the one read before it. Notes the loser in `replaced`."""
    wins = run.moment >= holder.moment
    later, earlier = (run, holder) if wins else (holder, run)
    if later.path != earlier.path or not (later is earlier or (later.repeats and earlier.id in later.sees)):
        replaced.setdefault((later.id, earlier.id), set()).add(case_id)
    return wins


def _is_unplanned(record: CaseRecord) -> bool:
    return not record["params"] and record["variant"] is None


def _planned_since(failed: Run, probe: str, sources: Iterable[tuple[Run, SourcesRecord]]) -> bool:
    """If so, the fault that once prevented it is history."""
    return any(
        record["probe"] == probe and run.id != failed.id and run.moment > failed.moment and run.covers(failed)
        for run, record in sources
    )


def _standing_reports(
    reports: list[tuple[Run, ReportRecord]], standing: set[tuple[str, str]]
) -> dict[tuple[str, str], ReportRecord]:
    """From the earliest. `standing` has the probe and the run of each case that no later one replaced."""
    probes = {probe for probe, _ in standing}
    kept: dict[tuple[str, str], ReportRecord] = {}
    for run, report in sorted(reports, key=lambda pair: pair[0].moment):
        probe = str(report.get("probe"))
        for name in run.sees:
            kept.pop((probe, name), None)
        if probe not in probes or any((probe, name) in standing for name in run.sees):
            kept[probe, run.id] = report
    return kept


def _is_torn_start(start: bytes) -> bool:
    """Whether a file holds only attempts at its first record."""
    pieces = re.split(rb"[\0\n]+", start)
    return len(start) < _START_BYTES - len(BOM) and all(
        RUN_START.startswith(piece[: len(RUN_START)]) and b"\r" not in piece for piece in pieces
    )


def _other_form(start: bytes) -> str | None:
    """Why a file that begins so has no run record, if its start shows that."""
    for beginnings, cause in _OTHER_FORMS:
        if start.startswith(beginnings):
            return cause
    return "has lines that end in CR alone. Save it with LF or CRLF line ends." if b"}\r{" in start else None


def _attempt_at(stream: BinaryIO, spans: tuple[Span, ...]) -> list[CaseRecord]:
    """In the probe's order of variants, though a crash is written before the others have run."""
    lines = (os.pread(stream.fileno(), size, start).decode("utf-8-sig") for start, size in spans)
    records = [cast(CaseRecord, _as_record(json.loads(line))) for line in lines]
    order: dict[str | None, int] = {name: index for index, name in enumerate(records[0]["variants"])}
    return sorted(records, key=lambda record: order.get(record["variant"], 0))


def _as_record(record: Any) -> AnyRecord | None:
    """Only what identifies a record is checked. Read the rest through `ttprobe.records`."""
    if not isinstance(record, dict) or "type" not in record:
        return None
    if record["type"] == "case":
        if not all(isinstance(record.get(name), kind) for name, kind in _CASE_FIELDS.items()):
            return None
        for optional in ("variant", "accuracy", "time", "message"):
            record.setdefault(optional, None)
        names = [*record["variants"], "" if record["variant"] is None else record["variant"]]
        if not all(isinstance(name, str) for name in names):
            return None
        upgrade(record)
    if record["type"] == "sources" and not (
        isinstance(record.get("probe"), str) and isinstance(record.get("files"), dict)
    ):
        return None
    return cast(AnyRecord, record)
