"""Sorts the cores of a launch by the job that one of their kernels does."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy.typing as npt

_APART = 1 / 3
"""Of a kernel's cycles. Less, on lines of its own, is a detail of the same job, such as an edge's padding."""


@dataclass(frozen=True)
class Work:
    """What one core's reader, writer or compute kernel did."""

    core: str
    traffic: frozenset[str]
    cycles: npt.NDArray[Any]
    """At each of the launch's lines, as are the next."""
    busy: npt.NDArray[Any]


def jobs_among(works: list[Work], *, is_compute: bool) -> list[list[str]]:
    """The cores of each job."""
    jobs: list[list[Work]] = []
    for work in works:
        if job := next((job for job in jobs if _is_alike(job[0], work, is_compute)), None):
            job.append(work)
        else:
            jobs.append([work])
    return [[work.core for work in job] for job in jobs]


def _is_alike(first: Work, second: Work, is_compute: bool) -> bool:
    # A compute processor that need not wait at a line may pass it unseen, while the engines work.
    return first.traffic == second.traffic and all(
        spent[other.cycles == 0].sum() <= _APART * spent.sum()
        for one, other in ((first, second), (second, first))
        for spent in ((one.busy,) if is_compute else (one.busy, one.cycles))
    )
