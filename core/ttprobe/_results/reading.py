"""Reads result files. The format is in docs/results.md."""

from __future__ import annotations

import contextlib
import json
import os
import stat
from collections import Counter
from collections.abc import Iterator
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

Self = TypeVar("Self", bound="ResultSet")

_RUN_START = b'{"type": "run"'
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
    _run_folders: dict[str, Path] = field(default_factory=dict, compare=False)

    @classmethod
    def read(cls: type[Self], *paths: str | os.PathLike[str]) -> Self:
        """Read files as one, such as the shards of a sweep. Where two hold a case, the later one wins."""
        results = cls()
        attempts: dict[str, list[CaseRecord]] = {}
        for path in paths:
            file = ResultFile(Path(path))
            results.paths.append(file.path)
            results.runs += file.runs
            results._run_folders |= {str(run.get("run_id")): file.path.parent for run in file.runs}
            results.reports += file.reports.values()
            results.warnings += file.warnings
            attempts.update((attempt[0]["case_id"], attempt) for attempt in file.attempts())
        results.cases = [record for attempt in attempts.values() for record in attempt]
        return results

    @property
    def ok(self) -> bool:
        """Whether at least one case ran, and no case or report went wrong."""
        reports_hold = not any(isinstance(report.get("error"), str) for report in self.reports)
        return reports_hold and succeeded(record["status"] for record in self.cases)


def folders_by_run(results: ResultSet) -> dict[str, Path]:
    """The run id of each case -> the folder of its file, where its attachments' paths start."""
    first = results.paths[0].parent if results.paths else Path()
    return {record["run_id"]: results._run_folders.get(record["run_id"], first) for record in results.cases}


class ResultFile:
    """An index of one file. Case records stay on disk until asked for, to keep memory flat."""

    def __init__(self, path: Path, *, may_be_torn: bool = False) -> None:
        """`may_be_torn` accepts a file that was cut off within its first record."""
        self.path = path
        self.runs: list[RunRecord] = []
        self.reports: dict[tuple[str, str], ReportRecord] = {}
        """(Probe, shard) -> its last report. The shard of a whole sweep is ""."""
        self.sources: list[SourcesRecord] = []
        self.tunings: list[Any] = []
        self.warnings: list[str] = []
        self.complete: dict[str, tuple[int, ...]] = {}
        """Case id -> where the lines of its last complete attempt start."""
        self._unplanned: dict[str, str] = {}
        with self._open() as stream:
            self._index(stream)
            stream.seek(0)
            start = stream.read(1 << 16).removeprefix(b"\xef\xbb\xbf")
        torn = _RUN_START.startswith(start[: len(_RUN_START)].partition(b"\n")[0]) and b"\r" not in start
        if not self.runs and not (may_be_torn and torn and not start.startswith(b"{\n ")):
            raise UsageError(f"{path} {_what_it_is(start)}")

    def attempts(self) -> Iterator[list[CaseRecord]]:
        with self._open() as stream:
            for offsets in self.complete.values():
                yield _attempt_at(stream, offsets)

    def fatal_records(self, case_id: str) -> list[CaseRecord]:
        """The crashes and hangs in a case's last attempt, if that was cut short."""
        if case_id not in self._unfinished:
            return []
        with self._open() as stream:
            attempt = _attempt_at(stream, self._unfinished[case_id])
        return [record for record in attempt if record["status"] in FATAL]

    def records(self) -> Iterator[CaseRecord]:
        for attempt in self.attempts():
            yield from attempt

    def statuses(self) -> Counter[str]:
        return Counter(record["status"] for record in self.records())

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
        unfinished: dict[tuple[str, str], dict[str | None, int]] = {}
        damaged = []
        offset = 0
        for number, line in enumerate(stream, 1):
            start, offset = offset, offset + len(line)
            if not line.strip():
                continue
            try:
                record = _parse(line)
            except ValueError:
                damaged.append(number)
                if (glued := line.rfind(_RUN_START)) > 0:  # `cat` put another file after a torn line
                    with contextlib.suppress(ValueError):
                        self._keep(_parse(line[glued:]))
                continue
            if record["type"] != "case":
                self._keep(record)
                continue
            key = record["run_id"], record["case_id"]
            lines = unfinished.setdefault(key, {})
            lines[record["variant"]] = start
            if lines.keys() >= set(record["variants"]):
                self.complete[record["case_id"]] = tuple(unfinished.pop(key).values())
            if not record["params"] and record["variant"] is None:
                self._unplanned[record["probe"]] = record["case_id"]
        self._unfinished = {case: tuple(lines.values()) for (_, case), lines in unfinished.items()}
        if damaged:
            listed = ", ".join(map(str, damaged[:5])) + (", ..." if len(damaged) > 5 else "")
            self.warnings.append(f"{self.path}: passed over a torn or damaged record at line {listed}.")

    def _keep(self, record: AnyRecord) -> None:
        if record["type"] == "run":
            self._check_format(record.get("format"))
            self.runs.append(record)
        elif record["type"] == "report":
            self._keep_report(record)
        elif record["type"] == "tune":
            self.tunings.append(record)
        elif record["type"] == "sources":
            self.sources.append(record)
            # The probe has been planned since, so the fault that once prevented it is history.
            self.complete.pop(self._unplanned.pop(record["probe"], ""), None)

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

    def _keep_report(self, report: ReportRecord) -> None:
        probe = str(report.get("probe"))
        shard = next(
            (run.get("shard") for run in self.runs if run.get("run_id") == report.get("run_id")), None
        )
        if not shard:  # it saw all that the file holds
            self.reports = {key: kept for key, kept in self.reports.items() if key[0] != probe}
        self.reports[probe, json.dumps(shard, sort_keys=True) if shard else ""] = report


def _what_it_is(start: bytes) -> str:
    """Why a file that begins so has no run record."""
    for beginnings, cause in _OTHER_FORMS:
        if start.startswith(beginnings):
            return cause
    if b"}\r{" in start:
        return "has lines that end in CR alone. Save it with LF or CRLF line ends."
    return "is not a result file: it has no run record. `probe run --out` writes one."


def _attempt_at(stream: BinaryIO, offsets: tuple[int, ...]) -> list[CaseRecord]:
    """In the probe's order of variants, though a crash is written before the others have run."""
    records = []
    for offset in offsets:
        stream.seek(offset)
        records.append(cast(CaseRecord, _parse(stream.readline())))
    order: dict[str | None, int] = {name: index for index, name in enumerate(records[0]["variants"])}
    return sorted(records, key=lambda record: order.get(record["variant"], 0))


def _parse(line: bytes) -> AnyRecord:
    """Only what identifies a record is checked. Read the rest through `fields`."""
    record = json.loads(line.decode("utf-8-sig"))
    if not isinstance(record, dict) or "type" not in record:
        raise ValueError("not a record")
    if record["type"] == "case":
        if not all(isinstance(record.get(name), kind) for name, kind in _CASE_FIELDS.items()):
            raise ValueError("not a whole case record")
        for optional in ("variant", "accuracy", "time", "message"):
            record.setdefault(optional, None)
        names = [*record["variants"], "" if record["variant"] is None else record["variant"]]
        if not all(isinstance(name, str) for name in names):
            raise ValueError("a variant's name is not text")
    if record["type"] == "sources" and not (
        isinstance(record.get("probe"), str) and isinstance(record.get("files"), dict)
    ):
        raise ValueError("not a whole sources record")
    return cast(AnyRecord, record)
