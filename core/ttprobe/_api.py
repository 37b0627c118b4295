"""`ttprobe.run`, for scripts and notebooks."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ttprobe._errors import NotReady, UsageError
from ttprobe._results import Results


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
) -> Results:
    """Do what `probe run` does, and return the results. The probe runs in a worker, never in this process.

    `words` are those of the command line (`"rows=32,64"`); `params` gives the same as Python values
    (`{"rows": [32, 64]}`). A case that goes wrong is a result: see `Results.ok`. A wrong call raises
    `UsageError`, and a machine or card that cannot go on raises `NotReady`.
    """
    from ttprobe._progress import Progress
    from ttprobe._run.options import Options
    from ttprobe._run.supervisor import Supervisor

    options = Options(
        probe=os.fspath(probe),
        words=list(words),
        values={name: _sweep(name, value) for name, value in (params or {}).items()},
        singles=[cases] if isinstance(cases, str) else list(cases),
        device=device,
        variants=[variants] if isinstance(variants, str) else list(variants) if variants else None,
        out=None if out is None else Path(out),
        resume=resume,
        overwrite=overwrite,
        timeout=timeout,
        tolerance=None if tolerance is None else str(tolerance),
        seed=seed,
        note=note,
        quick=quick,
        reset=reset,
        python=python,
        jobs=jobs,
        save_failures=save_failures,
        live=live,
        command=["ttprobe.run", os.fspath(probe), *words],
    )
    with Supervisor(options, Progress(quiet=quiet)) as supervisor:
        supervisor.run()
    if supervisor.wrong_call:
        raise UsageError(supervisor.wrong_call)
    if supervisor.stopped:
        raise NotReady(f"{' '.join(supervisor.stopped)} What is done is in {supervisor.recorder.path}.")
    return Results.read(supervisor.recorder.path)


def _sweep(name: str, value: Any) -> Any:
    """A tuple is one value and a list is a sweep; JSON could not tell them apart."""
    from ttprobe._worker.parameter import MOST_CASES, is_sweep
    from ttprobe._worker.plain import plain

    values = value if is_sweep(value) else [value]
    if not 0 < len(values) <= MOST_CASES:
        raise UsageError(f"params gives {name} {len(values):,} values. Give it from 1 to {MOST_CASES:,}.")
    return plain(values)
