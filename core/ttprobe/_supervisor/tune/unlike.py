"""Finds the parameters that change the problem, for a probe that marks none, from the cases that ran."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from ttprobe._contract.records import CaseRecord
from ttprobe._results.fields import part
from ttprobe._results.tuning import candidates, passing
from ttprobe._supervisor.tune.problem import key_of

_MOST_NAMES = 4
_ENOUGH_AGREEMENTS = 3


def are_alike(cases: Sequence[list[CaseRecord]], names: Sequence[str]) -> bool:
    """Whether cases that agree in `names` do the same work."""
    return _explains(_sized(cases), names)


def telling_names(
    cases: Sequence[list[CaseRecord]], fixed: Sequence[str], swept: Sequence[str], *, more_to_come: bool
) -> list[str] | None:
    """Those of `swept` that, with `fixed`, account for the differences in the fewest problems.

    None if none do, or if that could be chance and further cases will tell.
    """
    records = _sized(cases)

    def problems(names: Sequence[str]) -> int:
        return len({key_of(record["params"], [*fixed, *names]) for record in records})

    choices = (names for count in range(1, _MOST_NAMES + 1) for names in itertools.combinations(swept, count))
    best = min((names for names in choices if _explains(records, [*fixed, *names])), key=problems, default=())
    agreements = len({record["case_id"] for record in records}) - problems(best)
    return list(best) if best and (agreements >= _ENOUGH_AGREEMENTS or not more_to_come) else None


def _sized(cases: Sequence[list[CaseRecord]]) -> list[CaseRecord]:
    return [record for case in cases for record in passing(candidates(case))]


def _explains(records: Sequence[CaseRecord], names: Sequence[str]) -> bool:
    seen: dict[tuple[str, str | None, str], float] = {}
    for record in records:
        key = key_of(record["params"], names), record["variant"]
        for what, size in _sizes(record).items():
            if size and seen.setdefault((*key, what), size) != size:
                return False
    return True


def _sizes(record: CaseRecord) -> dict[str, float]:
    """Not the declared bytes, nor the order of the axes: a config's dtype or layout changes those."""
    return {
        "elements": sum(math.prod(output["shape"]) for output in record.get("outputs") or ()),
        "flops": part(record, "work").get("flops") or 0,
    }
