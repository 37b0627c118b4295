"""A probe's case records as the experiment that made them: cases, each with its variants."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ttprobe._contract.errors import suggest
from ttprobe._results.combine import divide
from ttprobe.records import identity, lacks_dispatch, revision, split_params, text, time_of, words


class CaseResult:
    """What became of one case."""

    def __init__(self, records: list[dict[str, Any]], telling: list[str], grouped: Iterable[str]) -> None:
        self.params: dict[str, Any] = records[0]["params"]
        self.variants: dict[str, dict[str, Any]] = {
            record["variant"]: record for record in records if record["variant"] is not None
        }
        """Name -> record, of every status. Empty where the case ended before it had variants."""
        self.times: dict[str, dict[str, Any]] = {
            name: record["time"]
            for name, record in self.variants.items()
            if record["status"] == "pass" and time_of(record) is not None
        }
        """Name -> time, of the variants that passed and were timed."""
        self._records, self._telling, self._grouped = records, telling, set(grouped)

    def label(self, *names: str) -> str:
        """The parameters that tell it from the other cases, and those of `names` that are set."""
        _require(names, self.params)
        own = {name: value for name, value in self.params.items() if name not in self._grouped}
        shown = [
            text(name) if value is True else words({name: value})
            for name, value in self.params.items()
            if value not in (None, "", [], ())
            and ((name in self._telling and name in own) or (name in names and value is not False))
        ]
        return " ".join(shown) or words(own or self.params)

    def ratio(self, variant: str, baseline: str) -> dict[str, Any] | None:
        """One variant's time over another's, as the fields of a figure. None where that means nothing."""
        if variant not in self.times or baseline not in self.times:
            return None
        quotient = divide(self.times[variant], self.times[baseline])
        case_id = self._records[0]["case_id"]
        sources = [{"case_id": case_id, "variant": name} for name in (variant, baseline)]
        return None if quotient is None else {**quotient, "of": sources}

    def __repr__(self) -> str:
        return f"<case {self.label()}>"


class Experiment:
    """The cases in one probe's records, in the order first seen. See docs/hooks.md."""

    def __init__(self, results: Iterable[dict[str, Any]]) -> None:
        records = list(results)
        if len(probes := {record["probe"] for record in records if "probe" in record}) > 1:
            raise ValueError(f"An Experiment takes the records of one probe, not of {sorted(probes)}.")
        self.params: dict[str, Any] = {}
        """Of a group, the values that it was grouped by."""
        by_id: dict[str, list[dict[str, Any]]] = {}
        for record in records:
            by_id.setdefault(record["case_id"], []).append(record)
        swept = split_params(records)[1] if records else []
        self._cases = [CaseResult(own, swept, ()) for own in by_id.values()]

    def __iter__(self) -> Iterator[CaseResult]:
        return iter(self._cases)

    def __len__(self) -> int:
        return len(self._cases)

    def by(self, *names: str) -> list[Experiment]:
        """A group for each combination of these parameters' values."""
        if self._cases:
            _require(names, {name for case in self for name in case.params})
        groups: dict[str, Experiment] = {}
        for case in self:
            values = {**self.params, **{name: case.params.get(name) for name in names}}
            group = groups.setdefault(identity(values), Experiment([]))
            group.params = values
            group._cases.append(CaseResult(case._records, case._telling, values))
        return list(groups.values())

    def best(self, variant: str) -> CaseResult | None:
        """The case where that variant passed in the least time. None if it passed and was timed in none."""
        timed = [case for case in self if variant in case.times]
        if len(units := {case.times[variant]["unit"] for case in timed}) > 1:
            raise ValueError(f"best() needs times in one unit, not {sorted(units)}.")
        if len(revisions := {revision(case._records[0]) for case in timed}) > 1:
            raise ValueError(f"best() needs times of one cost model, not of revisions {sorted(revisions)}.")
        timed = [case for case in timed if not lacks_dispatch(case.times[variant])] or timed
        return min(timed, key=lambda case: case.times[variant]["value"], default=None)


def _require(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"There is no parameter {name!r}. {suggest(name, known)}")
