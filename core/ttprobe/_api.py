"""`ttprobe.run` and `ttprobe.Results`, for scripts and notebooks."""

from __future__ import annotations

import os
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
        from ttprobe.views.table import render_with_summary

        return render_with_summary(self)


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
    **flags: bool,
) -> Results:
    """Do what `probe run` does, and return the results. The probe runs in a worker, never in this process.

    `words` are those of the command line (`"rows=32,64"`); `params` gives the same as Python values
    (`{"rows": [32, 64]}`). A case that goes wrong is a result: see `Results.ok`. A wrong call raises
    `UsageError`, and a machine or card that cannot go on raises `NotReady`. `flags` are the instruments' own.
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
            with_=_listed(instruments) + _turned_on(flags),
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
        supervisor.sweep()
    if supervisor.wrong_call:
        raise UsageError(supervisor.wrong_call)
    if supervisor.stopped:
        raise NotReady(f"{' '.join(supervisor.stopped)} What is done is in {supervisor.recorder.path}.")
    return Results.read(supervisor.recorder.path)


def _turned_on(flags: Mapping[str, bool]) -> list[str]:
    from ttprobe._system.plugins import Plugins

    kinds = Plugins().instruments.values() if flags else ()
    known = {kind.run_flag.replace("-", "_"): kind.name for kind in kinds}
    if unknown := flags.keys() - known.keys():
        raise TypeError(f"run() got an unexpected keyword argument {min(unknown)!r}")
    return [known[name] for name, on in flags.items() if on]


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
