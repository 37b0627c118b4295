"""Weighs what the checks found in a variant's calls, and makes more calls where only a trial can tell."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence

from ttprobe.plugin import Call
from ttprobe_sim import causes
from ttprobe_sim.findings import Fault, Instruction
from ttprobe_sim.sanitizer.checked_call import CheckedCall, Found, Suspect
from ttprobe_sim.source_lines import SourceLines

_MOST_FAULTS = 1000
_MOST_TRIALS = 6
_WRONG_WHATEVER_THE_OUTPUT = ("stray_write", "misaligned")
_USUAL_IN_TTNN = ("ended_in_flight", "stale", "overlapping_reads", "unset_argument")


class Evidence:
    def __init__(self, lines: SourceLines) -> None:
        self._lines = lines
        self._launches: Sequence[Found] = ()
        self._has_faults = False
        self.risks: list[Fault] = []
        """Of ttnn's own ops, which are failed only for harm that is shown."""
        self.untried = 0
        """The possible races that got no trial."""

    def add(self, launches: Sequence[Found]) -> list[Fault]:
        """Those of one call. Returns what is a fault whatever the output."""
        self._launches, sure = launches, list[Fault]()
        for checked, is_custom in launches:
            found = checked["faults"]
            if is_custom:
                sure += causes.of_any_call(checked, self._lines)
            else:
                sure += [each for each in found if each["kind"] in _WRONG_WHATEVER_THE_OUTPUT]
                others = (*_WRONG_WHATEVER_THE_OUTPUT, *_USUAL_IN_TTNN)
                self.risks += [each for each in found if each["kind"] not in others]
        del self.risks[_MOST_FAULTS:]
        self._has_faults |= bool(sure)
        return sure[:_MOST_FAULTS]

    def decide(self, call: Call) -> list[Fault]:
        """What the output, now that it is judged, shows to be a fault."""
        if self._has_faults or not call.variant.checked:
            return []
        for checked, is_custom in self._launches if call.wrong else ():
            if is_custom and (found := causes.of_a_failure(checked, [], lambda fault: True, self._lines)):
                return found
        if found := self._races(call) or self._late_signals(call):
            return found
        harmful = [risk for risk in self.risks if risk["did_harm"]]
        if call.wrong and harmful:
            return harmful
        # Poison in an output that is checked would have shown.
        return self._unwritten(call) if call.wrong or not call.has_reference else []

    def _races(self, call: Call) -> list[Fault]:
        """The first with which the output changes when one of its two sides is slow."""
        trials: dict[object, tuple[int, Instruction, list[Fault]]] = {}
        for launch, (checked, is_custom) in enumerate(self._launches):
            risks = (
                [] if is_custom else [each for each in checked["faults"] if each in self.risks[:_MOST_TRIALS]]
            )
            for race in (*(each for each in checked["races"] if each["kind"] != causes.SLACK), *risks):
                # The second side came first in this run, or is a transfer that was not waited for.
                for instruction in race["instructions"][: -3 if call.wrong else -2 : -1]:
                    key = str(race["sites"]), *instruction[1:]
                    trials.setdefault(key, (launch, instruction, []))[2].append(race)
        self.untried = max(len(trials) - _MOST_TRIALS, 0)
        usual = self._output(call) if trials else None
        for launch, instruction, races in list(trials.values())[:_MOST_TRIALS]:
            trial = CheckedCall(call, slow=(launch, instruction))
            if _digest(call, trial) == usual:
                continue
            if self._output(call) != usual:
                return []
            checked, is_custom = self._launches[launch]
            found = self._sure(trial) or causes.of_a_trial(races, checked, trial.launches[launch].checked)
            # With no race to show and a right output, what ttnn's own op does stays a risk that is told.
            if is_custom or call.wrong or found[0]["kind"] != "timing" or races[0] not in self.risks:
                return found
        return []

    def _late_signals(self, call: Call) -> list[Fault]:
        """A wait for too little shows only when the signals that it did not ask for are late."""
        signals = {
            str(each["sites"]): (launch, each["instructions"][-1])
            for launch, (checked, is_custom) in enumerate(self._launches)
            for each in checked["races"]
            if is_custom and each["kind"] == causes.SLACK
        }
        for slow in list(signals.values())[:_MOST_TRIALS]:
            trial = CheckedCall(call, slow=slow)
            trial.make(reset=True)
            if found := self._sure(trial):
                return found
        return []

    def _sure(self, trial: CheckedCall) -> list[Fault]:
        return [
            fault
            for checked, is_custom in trial.launches
            for fault in (causes.of_any_call(checked, self._lines) if is_custom else ())
        ][:_MOST_FAULTS]

    def _unwritten(self, call: Call) -> list[Fault]:
        """Many right kernels read unwritten data and drop the result, so the output must depend on it."""
        found: dict[Suspect, list[Fault]] = {}
        for launch, (checked, is_custom) in enumerate(self._launches):
            for fault in checked["suspects"]:
                if is_custom or fault["kind"] not in _USUAL_IN_TTNN:
                    found.setdefault((launch, fault["kind"], fault["buffer"]), []).append(fault)
        if not found:
            return []
        zeros, usual = self._output(call, found), self._output(call)
        if zeros == usual or zeros != self._output(call, found):
            return []
        if len(found) == 1:
            return next(iter(found.values()))
        whole_pages_first = sorted(found, key=lambda each: " a page " not in found[each][0]["text"])
        for suspect in whole_pages_first[:_MOST_TRIALS]:
            if self._output(call, found.keys() - {suspect}) != zeros:
                return found[suspect]
        return []

    def _output(self, call: Call, zeroed: Collection[Suspect] = ()) -> bytes:
        return _digest(call, CheckedCall(call, zeroed))


def _digest(call: Call, checked: CheckedCall) -> bytes:
    result = checked.make(reset=True)
    return hashlib.sha256(b"".join(values.tobytes() for values in call.read(result))).digest()
