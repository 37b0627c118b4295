"""Finds the parameters that change the problem, and that a probe has not marked."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ttprobe.records import number, part
from ttprobe.views import CaseRecord
from ttprobe_tune.ranking import candidates, key_of, passing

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


class _Size(NamedTuple):
    """Not the declared bytes, nor the order of the axes: a config's dtype or layout changes those."""

    outputs: float | None
    flops: float | None
    inputs: float | None
    reference: float | None

    @classmethod
    def of(cls, record: CaseRecord) -> _Size:
        return cls(
            sum(math.prod(output["shape"]) for output in record.get("outputs") or ()),
            number(part(record, "work").get("flops")),
            number(record.get("input_elements")),
            number(record.get("reference_norm")),
        )


def _are_alike(sizes: list[_Size]) -> bool:
    """A config may pad the inputs or round the reference, but one that does both is another problem."""
    outputs, flops, inputs, reference = map(_agree, zip(*sizes, strict=True))
    return outputs and flops and (inputs or reference)


def _agree(values: Iterable[float | None]) -> bool:
    known = [value for value in values if value]
    return not known or math.isclose(min(known), max(known), rel_tol=1e-7)


def _explains(records: Sequence[CaseRecord], names: Sequence[str]) -> bool:
    groups: dict[tuple[str, str | None], list[_Size]] = {}
    for record in records:
        groups.setdefault((key_of(record["params"], names), record["variant"]), []).append(_Size.of(record))
    return all(map(_are_alike, groups.values()))
