"""`ttprobe.run` and `ttprobe.Results`, for scripts and notebooks."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ttprobe._contract.errors import NotReady, UsageError
from ttprobe._contract.settings import Settings
from ttprobe._results.reading import ResultSet


@dataclass(repr=False)
class Results(ResultSet):
    """What result files hold, as the plain records that docs/results.md describes."""

    runs: list[Any] = field(default_factory=list)
    cases: list[Any] = field(default_factory=list)
    """One record for each variant of each case: the last complete attempt."""
    reports: list[Any] = field(default_factory=list)

    def __repr__(self) -> str:
        """The table of `probe run`, which is what a notebook should show."""
        from ttprobe._views.table import render_summary, render_table

        return f"{render_table(self).rstrip()}\n\n{render_summary(Counter(r['status'] for r in self.cases))}"


def run(
    probe: str | os.PathLike[str],
    *words: str,
    params: Mapping[str, Any] | None = None,
    cases: Sequence[str] = (),
    device: str | None = None,
    variants: Sequence[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    timeout: float | None = None,
    tolerance: str | float | None = None,
    seed: int = 0,
    note: str | None = None,
    quick: bool = False,
    reset: bool = False,
    python: str | None = None,
    jobs: int = 1,
    save_failures: bool = False,
    live: bool = False,
    quiet: bool = False,
    instruments: Sequence[str] = (),
    without: Sequence[str] = (),
    repeat: int | None = None,
    strict: bool = False,
    sanitize: bool = False,
) -> Results:
    """Do what `probe run` does, and return the results. The probe runs in a worker, never in this process.

    `words` are those of the command line (`"rows=32,64"`); `params` gives the same as Python values
    (`{"rows": [32, 64]}`). A case that goes wrong is a result: see `Results.ok`. A wrong call raises
    `UsageError`, and a machine or card that cannot go on raises `NotReady`.
    """
    from ttprobe._supervisor.options import Options
    from ttprobe._supervisor.supervisor import Supervisor
    from ttprobe._system.progress import StderrProgress

    options = Options(
        probe=os.fspath(probe),
        words=list(words),
        values={name: _sweep(name, value) for name, value in (params or {}).items()},
        singles=_listed(cases),
        device=device,
        out=None if out is None else Path(out),
        resume=resume,
        overwrite=overwrite,
        timeout=timeout,
        settings=Settings(
            seed=seed,
            tolerance=None if tolerance is None else str(tolerance),
            variants=_listed(variants or ()) or None,
            quick=quick,
            with_=_listed(instruments) + ["watcher"] * bool(sanitize),
            strict=bool(strict),
            repeat=repeat,
        ),
        without=_listed(without),
        note=note,
        reset=reset,
        python=python,
        jobs=jobs,
        save_failures=save_failures,
        live=live,
        command=["ttprobe.run", os.fspath(probe), *words],
    )
    with Supervisor(options, StderrProgress(quiet=quiet)) as supervisor:
        supervisor.run()
    if supervisor.wrong_call:
        raise UsageError(supervisor.wrong_call)
    if supervisor.stopped:
        raise NotReady(f"{' '.join(supervisor.stopped)} What is done is in {supervisor.recorder.path}.")
    return Results.read(supervisor.recorder.path)


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _sweep(name: str, value: Any) -> Any:
    """A tuple is one value and a list is a sweep; JSON could not tell them apart."""
    from ttprobe._contract.plain import plain
    from ttprobe._worker.axis import MOST_CASES, is_sweep

    values = value if is_sweep(value) else [value]
    if not 0 < len(values) <= MOST_CASES:
        raise UsageError(f"params gives {name} {len(values):,} values. Give it from 1 to {MOST_CASES:,}.")
    return plain(values)
