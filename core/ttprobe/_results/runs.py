"""Which of two runs is the later, and which results each had before it in its file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from ttprobe._results.upgrade import resumed_runs
from ttprobe.records import part


class Moment(NamedTuple):
    """Sorts runs. The later fields break ties."""

    started: float
    file_written: int
    position: int


@dataclass
class Run:
    id: str
    path: Path
    moment: Moment
    shard: dict[str, Any]
    sees: frozenset[str]
    """Its own id, and those of the runs that it resumed. Its report was given their cases."""
    repeats: bool
    """Whether it runs cases of those again on purpose, as a search does."""

    def covers(self, other: Run) -> bool:
        """Whether it was meant to do the other's part of a sweep."""
        return other.id in self.sees or _covers(self.shard, other.shard)


def run_of(record: Mapping[str, Any], path: Path, written: int, above: Iterable[Run]) -> Run:
    """`above` are the runs that come before it in the file."""
    above = list(above)
    started = _timestamp(record.get("started"))
    if started is None:
        started = above[-1].moment.started if above else 0
    shard = part(record, "shard")
    alike = [run.id for run in above if run.moment.started <= started and _covers(shard, run.shard)]
    resumes, repeats = resumed_runs(record, alike)
    resumed = [run for run in above if run.id in resumes]
    # A run that resumed another is the later, whatever its host's clock said.
    started = max([started, *(run.moment.started for run in resumed)])
    name = str(record.get("run_id"))
    sees = frozenset([name, *(run.id for run in resumed)])
    return Run(name, path, Moment(started, written, len(above)), shard, sees, repeats)


def _covers(shard: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return not shard or all(shard.get(name) == other.get(name) for name in ("index", "count"))


def _timestamp(started: Any) -> float | None:
    try:
        time = datetime.fromisoformat(str(started).replace("Z", "+00:00"))
        return time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp()
    except ValueError:
        return None
