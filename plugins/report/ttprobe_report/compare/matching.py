"""Pairs the cases and figures of two sets of results, and judges each pair."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ttprobe import Results, UsageError
from ttprobe.records import (
    distinct,
    hazard_line,
    hazards,
    identity,
    in_order,
    items,
    label,
    lacks_dispatch,
    measurements,
    part,
    rests_on_a_clock,
    revision,
    text,
    time_of,
)
from ttprobe.views import WENT_WRONG, CaseRecord, HazardRecord
from ttprobe_report.compare import rules
from ttprobe_report.compare.figures import FigureChange, figure_changes
from ttprobe_report.compare.measurements import MeasurementChange, Side, measurement_changes
from ttprobe_report.parts import Parts

_CHECKED_AND_RIGHT = ("pass", "xpass")
_HAZARDS_NAMED = 3


@dataclass
class CaseChange:
    """One variant of one case."""

    record: CaseRecord
    """The new record, or the old one where it vanished."""
    time: rules.Shift | None = None
    verdicts: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    measurements: list[MeasurementChange] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        """The gravest of what was found."""
        order = ("vanished", "worse", "slower", "inconclusive", "better", "faster", "changed", "new")
        return next((verdict for verdict in order if verdict in self.verdicts), "same")

    def add(self, verdict: str, detail: str) -> None:
        self.verdicts.append(verdict)
        self.details.append(detail)


@dataclass
class Comparison:
    old: Results
    new: Results
    threshold: float
    cases: list[CaseChange]
    figures: list[FigureChange]

    @property
    def measurements(self) -> list[MeasurementChange]:
        return [change for case in self.cases for change in case.measurements]

    @property
    def lacks_baseline(self) -> bool:
        """Whether cases may have gone unjudged only because a part of OLD is missing."""
        is_partial = isinstance(self.old, Parts) and not self.old.is_whole
        return is_partial and any(case.verdict == "new" for case in self.cases)

    @property
    def regressed(self) -> bool:
        verdicts = [
            *(case.verdict for case in self.cases),
            *(measurement.verdict for measurement in self.measurements),
            *(figure.verdict for figure in self.figures),
        ]
        return any(verdict in rules.REGRESSIONS for verdict in verdicts)


def compare(
    old: Results, new: Results, threshold: float = rules.DEFAULT_THRESHOLD, *, times: bool = True
) -> Comparison:
    """Without `times`, figures and whatever rests on a clock are left out."""
    if not old.cases:
        raise UsageError("OLD holds no complete case, so there is nothing to compare with. Run it again.")
    if times:
        _refuse_other_devices(old, new)
    seeds = {text(run.get("run_id")): run.get("seed") for run in (*old.runs, *new.runs)}
    new_params = {(record["probe"], identity(record["params"])): record["case_id"] for record in new.cases}
    old_side, new_side = _sides(old), _sides(new)
    changes = {}
    for before, after in _pairs(old.cases, new.cases):
        if after is None:
            change = CaseChange(before)
            other_inputs = new_params.get((before["probe"], identity(before["params"])), before["case_id"])
            change.add("vanished", "an input file differs" if other_inputs != before["case_id"] else "")
        else:
            same_seed = seeds.get(before["run_id"]) == seeds.get(after["run_id"])
            change = _judge(before, after, threshold if times else None, same_seed)
            change.measurements += measurement_changes(
                old_side(before), new_side(after), threshold, times=times
            )
        changes[_key(change.record)] = change
    known = {record["case_id"] for record in old.cases}
    loaded = {record["probe"] for record in old.cases if record["params"]}
    for record in new.cases:
        stood_for_variants = record["variant"] is None and record["case_id"] in known
        if _key(record) not in changes and not stood_for_variants:
            notes = [text(record["status"]), *_hazard_notes([], hazards(record))]
            measured = list(measurement_changes(None, new_side(record), threshold, times=times))
            changes[_key(record)] = CaseChange(record, verdicts=["new"], details=notes, measurements=measured)
            if not record["params"] and record["status"] in WENT_WRONG and record["probe"] in loaded:
                # An earlier run on NEW's side may hold the cases, so that none has vanished.
                changes[_key(record)].add("worse", "the probe no longer loads")
    ordered = [changes[_key(record)] for record in in_order([change.record for change in changes.values()])]
    moved = {identity(key): change.time.direction for key, change in changes.items() if change.time}
    figures = figure_changes(old, new, threshold, moved) if times else []
    return Comparison(old, new, threshold, ordered, figures)


def _sides(results: Results) -> Callable[[CaseRecord], Side]:
    on = {text(run.get("run_id")): frozenset(map(text, items(run, "with"))) for run in results.runs}
    return lambda record: Side(record, on.get(text(record["run_id"]), frozenset()))


def _key(record: CaseRecord) -> tuple[str, str | None]:
    return record["case_id"], record["variant"]


def _pairs(old: list[CaseRecord], new: list[CaseRecord]) -> Iterator[tuple[CaseRecord, CaseRecord | None]]:
    """Each old record with its successor. A record without a variant stands for all of its case's."""
    cases: dict[str, dict[str | None, CaseRecord]] = {}
    for record in new:
        cases.setdefault(record["case_id"], {})[record["variant"]] = record
    for record in old:
        variants = cases.get(record["case_id"], {})
        if record["variant"] in variants:
            yield record, variants[record["variant"]]
        elif None in variants:
            yield record, {**variants[None], "variant": record["variant"], "variants": record["variants"]}
        elif record["variant"] is None and variants:
            yield from ((record, successor) for successor in variants.values())
        else:
            yield record, None


def _judge(old: CaseRecord, new: CaseRecord, threshold: float | None, same_seed: bool) -> CaseChange:
    change = CaseChange(new)
    statuses = text(old["status"]), text(new["status"])
    if old["status"] != new["status"]:
        change.add(rules.status_verdict(*statuses), " -> ".join(statuses))
    elif new["status"] != "pass":
        change.add("same", f"still {statuses[1]}")
    for note in _hazard_notes(hazards(old), hazards(new)):
        change.add("changed", note)
    accuracies = part(old, "accuracy"), part(new, "accuracy")
    if not all(status in _CHECKED_AND_RIGHT for status in statuses):
        # The error of an output that is wrong anyway can be any number, so it is shown and does not count.
        if moved := rules.error_change(*accuracies):
            change.add("changed", moved if same_seed else f"{moved}, with another seed")
    elif accuracy := rules.accuracy_change(*accuracies):
        verdict, detail = accuracy
        change.add(*(accuracy if same_seed else ("inconclusive", f"{detail}, {verdict} with another seed")))
    if threshold is not None and _used_a_clock(old) and _used_a_clock(new) and _clock(old) == _clock(new):
        _refuse_other_revisions(new["probe"], [old], [new])
    if threshold is None or time_of(old) is None:
        return change
    if time_of(new) is not None:
        _refuse_other_clocks(old, new)
        change.time = rules.shift(part(old, "time"), part(new, "time"), threshold)
    if change.time:
        change.verdicts.append(rules.verdict(change.time.direction, "us"))
    elif "worse" not in change.verdicts and new["status"] not in ("skip", "error", "crash", "hang"):
        change.add("worse", "no longer timed")
    return change


def _hazard_notes(old: list[HazardRecord], new: list[HazardRecord]) -> list[str]:
    known = {(hazard["kind"], hazard["source"]) for hazard in old}
    notes = [
        f"{'changed' if (hazard['kind'], hazard['source']) in known else 'new'} hazard {hazard_line(hazard)}"
        for hazard in new
        if hazard not in old
    ]
    notes.sort(key=lambda note: not note.startswith("new"))
    rest = len(notes) - _HAZARDS_NAMED
    return [*notes[:_HAZARDS_NAMED], f"and {rest:,} more"] if rest > 0 else notes


def _used_a_clock(record: CaseRecord) -> bool:
    units = (measurement["unit"] for measurement in measurements(record).values())
    return time_of(record) is not None or any(map(rests_on_a_clock, units))


def _clock(record: CaseRecord) -> str:
    device, time = part(record, "device"), part(record, "time")
    known = device.get("arch"), time.get("unit"), time.get("method"), lacks_dispatch(time) and "untraced"
    facts = ", ".join(text(fact) for fact in known if fact)
    return f"{text(device.get('kind'))} ({facts})" if facts else text(device.get("kind"))


def _refusal(what: str, old: str, new: str) -> UsageError:
    return UsageError(
        f"The times of {what} cannot be compared: OLD is from {old}, and NEW from {new}. "
        "Measure both the same way, or pass --no-times to compare all but times."
    )


def _refuse_other_clocks(old: CaseRecord, new: CaseRecord) -> None:
    if _clock(old) != _clock(new):
        raise _refusal(f"{text(new['probe'])} {label(new, new['params'])}".strip(), _clock(old), _clock(new))


def _refuse_other_devices(old: Results, new: Results) -> None:
    """For whole probes too, since another device often has other default cases, and none would pair."""
    timed = distinct(record["probe"] for record in (*old.cases, *new.cases) if _used_a_clock(record))
    for probe in timed:
        sides = [[record for record in side.cases if record["probe"] == probe] for side in (old, new)]
        for fact in ("kind", "arch"):
            before, after = (
                {text(value) for r in side if (value := part(r, "device").get(fact))} for side in sides
            )
            if before and after and before != after:
                clocks = (
                    " and ".join(distinct(map(_clock, [r for r in side if r["time"]] or side)))
                    for side in sides
                )
                raise _refusal(text(probe), *clocks)
        _refuse_other_revisions(probe, *sides)


def _refuse_other_revisions(probe: str, old: list[CaseRecord], new: list[CaseRecord]) -> None:
    before, after = (sorted({revision(record) for record in side}) for side in (old, new))
    if before and after and before != after:
        raise UsageError(
            f"The times of {text(probe)} cannot be compared: OLD is from revision {' and '.join(before)} of "
            f"{text(part(old[0], 'device').get('kind'))}'s cost model, and NEW from revision "
            f"{' and '.join(after)}. Run both with one release, or pass --no-times to compare all but times."
        )
