"""Pairs the measurements of one variant, and judges each pair."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ttprobe.records import failed_instruments, measurements, part, rests_on_a_clock, text
from ttprobe.views import CaseRecord, MeasurementRecord
from ttprobe_report.compare import rules


@dataclass
class MeasurementChange:
    old: MeasurementRecord | None
    new: MeasurementRecord | None
    verdict: str
    detail: str = ""
    shift: rules.Shift | None = None

    @property
    def latest(self) -> MeasurementRecord:
        latest = self.new or self.old
        assert latest is not None
        return latest


@dataclass(frozen=True)
class Side:
    """A variant's record, and the instruments that were on in its run."""

    record: CaseRecord
    instruments: frozenset[str]

    def instrument_of(self, name: str) -> str | None:
        owner = part(self.record, "measured_by").get(name)
        return None if owner is None else text(owner)


def measurement_changes(
    old: Side | None, new: Side, threshold: float, *, times: bool
) -> Iterator[MeasurementChange]:
    before, after = (_measured(side, times) if side else {} for side in (old, new))
    if old:
        before = {_name_in_new(name, old, new): measurement for name, measurement in before.items()}
    for name in {**before, **after}:
        if old is None or name not in before:
            yield MeasurementChange(None, after[name], "new")
        elif name in after:
            yield _judge(before[name], after[name], threshold)
        else:
            yield _missing(before[name], old, new)


def _measured(side: Side, times: bool) -> dict[str, MeasurementRecord]:
    every = measurements(side.record).items()
    return {name: each for name, each in every if times or not rests_on_a_clock(each["unit"])}


def _name_in_new(name: str, old: Side, new: Side) -> str:
    """A name that two instruments share has a prefix for the second, so it depends on which are on."""
    owner = old.instrument_of(name)
    if owner is None or new.instrument_of(name) == owner:
        return name
    bare, prefixed = name.removeprefix(f"{owner}."), f"{owner}.{name}"
    if new.instrument_of(bare) == owner and old.instrument_of(bare) != owner:
        return bare
    return name if new.instrument_of(name) is None else prefixed


def _judge(old: MeasurementRecord, new: MeasurementRecord, threshold: float) -> MeasurementChange:
    if mismatch := rules.mismatch(old, new):
        return MeasurementChange(old, new, *mismatch)
    if shift := rules.shift(old, new, threshold):
        verdict = rules.verdict(shift.direction, new["unit"], new["better"])
        return MeasurementChange(old, new, verdict, rules.assumption(old, new), shift)
    return MeasurementChange(old, new, "same" if new["value"] is None else "changed")


def _missing(measurement: MeasurementRecord, old: Side, new: Side) -> MeasurementChange:
    owner = old.instrument_of(measurement["name"])
    # Where the record does not say whose it was, it may be that of any instrument that was on.
    suspects = {owner} if owner else old.instruments
    failed = [name for name in failed_instruments(new.record) if name in suspects or not suspects]
    if not failed and (off := sorted(suspects - new.instruments)):
        return MeasurementChange(measurement, None, "absent", f"NEW ran without {', '.join(off)}")
    gated = measurement["better"] and measurement["value"] is not None
    detail = f"{', '.join(failed)} failed" if failed else "no longer measured"
    return MeasurementChange(measurement, None, "vanished" if gated else "absent", detail)
