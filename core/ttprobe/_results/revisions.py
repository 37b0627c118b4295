"""The revision of a simulator's cost model. Times of two revisions are as unlike as those of two devices."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ttprobe._results.fields import part, text

_FIRST = "1"
_FIRST_REVISION_JITTER = 40


def revision(record: Mapping[str, Any]) -> str:
    """Of a run or a case. One that names none has the first."""
    named = part(record, "device").get("cost_model_revision")
    return _FIRST if named is None else text(named)


def cycle_jitter(record: Mapping[str, Any]) -> int:
    """How far repeats of its op differ. In wolfpine's first revision, cycles depended on what ran before."""
    return _FIRST_REVISION_JITTER if revision(record) == _FIRST else 0
