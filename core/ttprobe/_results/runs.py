"""Which of two runs is the later, and which results each had before it in its file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from ttprobe._results.fields import items, part


class Moment(NamedTuple):
    """Sorts runs. A first-release run gives whole seconds, so the other fields break ties."""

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
    """Whether it runs cases of those again on purpose, as the tuner does."""

    def covers(self, other: Run) -> bool:
        """Whether it was meant to do the other's part of a sweep."""
        return not self.shard or other.id in self.sees or _place(self.shard) == _place(other.shard)


def run_of(record: Mapping[str, Any], path: Path, written: int, above: Iterable[Run]) -> Run:
    """`above` are the runs that come before it in the file."""
    above, shard, command = list(above), part(record, "shard"), items(record, "command")
    started = _timestamp(record.get("started"))
    if started is None:
        started = above[-1].moment.started if above else 0
    if stated := isinstance(record.get("resumes"), list):
        resumed = [run for run in above if run.id in record["resumes"]]
    elif command[:1] == ["probe"] and "--resume" not in command:
        resumed = []
    else:
        resumed = [
            run
            for run in above
            if run.moment.started <= started and (not shard or _place(shard) == _place(run.shard))
        ]
    # A run that resumed another is the later, whatever its host's clock said.
    started = max([started, *(run.moment.started for run in resumed)])
    name = str(record.get("run_id"))
    sees = frozenset([name, *(run.id for run in resumed)])
    return Run(name, path, Moment(started, written, len(above)), shard, sees, stated or "tune" in command[:2])


def _place(shard: Mapping[str, Any]) -> tuple[Any, Any]:
    return shard.get("index"), shard.get("count")


def _timestamp(started: Any) -> float | None:
    try:
        time = datetime.fromisoformat(str(started).replace("Z", "+00:00"))
        return time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp()
    except ValueError:
        return None
