"""Reads the files of a sweep together, and says what is missing from them."""

from __future__ import annotations

import glob
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ttprobe import Results, UsageError
from ttprobe.records import identity, natural, part, text
from ttprobe.views import RunRecord, count_text

_PARTS_NAMED = 20


@dataclass(repr=False)
class Parts(Results):
    unfinished: list[str] = field(default_factory=list)
    """Those of the warnings that tell of a run that is unfinished."""
    is_whole: bool = True
    """Whether each run was finished, and each sweep has all its shards."""


def read_parts(arguments: Iterable[str]) -> Parts:
    """Read files, folders and globs as one. Missing shards and unfinished runs join the warnings."""
    paths = {os.path.realpath(path): path for argument in arguments for path in _expand(argument)}
    parts = Parts.read(*paths.values())
    files = [parts] if len(paths) == 1 else map(Results.read, parts.paths)
    missing = list(_missing_shards(parts.runs))
    parts.unfinished = [warning for file in files for warning in _unfinished_runs(file)]
    parts.is_whole = not (missing or parts.unfinished)
    parts.warnings += [*missing, *parts.unfinished, *_overlaps(parts)]
    return parts


def _expand(argument: str) -> list[Path]:
    if not argument:
        raise UsageError("A file's name is empty. Is a shell variable unset?")
    name = os.path.expanduser(argument)
    if os.path.lexists(name) or not any(character in name for character in "*?["):
        matches = [name]
    elif not (matches := glob.glob(name, recursive=True)):
        raise UsageError(f"No file matches {argument}.")
    paths = []
    for match in sorted(matches, key=natural):
        if os.path.exists(match) and Path(match).is_fifo():
            raise UsageError(f"{match} is a pipe, and results are read more than once. Save them to a file.")
        if not os.path.isdir(match):
            paths.append(Path(match))
        elif found := glob.glob(os.path.join(glob.escape(match), "**", "*.jsonl"), recursive=True):
            paths += map(Path, sorted(found, key=natural))
    if not paths:
        raise UsageError(f"{argument} holds no .jsonl file. Name the files that `probe run --out` wrote.")
    return paths


def _missing_shards(runs: list[RunRecord]) -> Iterator[str]:
    sweeps: dict[tuple[str, int], set[int]] = {}
    for run in runs:
        shard = part(run, "shard")
        if isinstance(shard.get("index"), int) and isinstance(shard.get("count"), int):
            sweeps.setdefault((text(shard.get("sweep")), shard["count"]), set()).add(shard["index"])
    for (sweep, count), present in sweeps.items():
        candidates = range(1, min(count, len(present) + _PARTS_NAMED) + 1)
        if missing := [f"{index}/{count}" for index in candidates if index not in present]:
            rest = count - len(present) - len(missing)
            listed = ", ".join(missing) + (f" and {rest:,} more" if rest > 0 else "")
            yield f"Sweep {sweep} lacks shard{'s' if len(missing) > 1 else ''} {listed}."


def _unfinished_runs(file: Results) -> Iterator[str]:
    """A resumed run's `planned` includes the cases done before it, so the last plan is held against all."""
    shard_of = {text(run.get("run_id")): identity(part(run, "shard")) for run in file.runs}
    cases = {record["case_id"]: record for record in file.cases}.values()
    recorded = Counter((shard_of.get(case["run_id"]), case["probe"]) for case in cases)
    whole = identity({})
    for (shard, probe), count in list(recorded.items()):
        if shard != whole:  # joined shards may be resumed as one sweep
            recorded[whole, probe] += count
    plans = {
        (identity(part(run, "shard")), probe): planned
        for run in file.runs
        for probe, planned in part(run, "planned").items()
    }
    for (shard, probe), planned in plans.items():
        if isinstance(planned, int) and (done := recorded[shard, probe]) < planned:
            yield (
                f"{file.paths[0]}: the run of {probe} is unfinished, with {done:,} of "
                f"{count_text(planned, 'case')}. `probe run --resume` continues it."
            )


def _overlaps(results: Results) -> Iterator[str]:
    """A warning for each run that replaced cases of another that it did not resume."""
    winners = {record["case_id"]: record["run_id"] for record in results.cases}
    by_winner: dict[str, tuple[set[str], set[str]]] = {}
    for (_, earlier), cases in results.replaced.items():
        for case_id in cases & winners.keys():
            held, losers = by_winner.setdefault(winners[case_id], (set(), set()))
            held.add(case_id)
            losers.add(earlier)
    for name, (held, losers) in sorted(by_winner.items()):
        run, count = results.by_id[name], count_text(len(held), "case")
        if losers == {name}:
            yield f"More than one file holds {count} of run {text(name)}; the later file wins: {run.path}."
            continue
        warning = f"More than one run holds {count}; the later run wins: {text(name)} in {run.path}."
        if any(results.by_id[other].moment.started == run.moment.started for other in losers - {name}):
            warning += " Their start times are equal, so the one written last counts as the later."
        yield warning
