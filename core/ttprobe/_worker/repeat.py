"""`--repeat`: counts the calls of a variant that were wrong, or differed from its first."""

from __future__ import annotations

import copy
from typing import Any

from ttprobe._contract.records import RepeatRecord
from ttprobe._measure.verdict import Output, differences
from ttprobe._worker import outputs
from ttprobe._worker.trial import FIRST_CALL, Trial


class Tally:
    """It keeps the first call's output and three counts, however many calls there are."""

    def __init__(self, trial: Trial) -> None:
        self._trial = self._unjudged = trial
        self._first: list[Output] = []
        self._calls = self._wrong = self._differed = 0

    def check(self, result: Any, *, had_hazard: bool) -> Any:
        """As `Trial.check`, for the next call."""
        self._calls += 1
        judge, stage = self._trial, stage_of(self._calls)
        if self._calls == 1:
            self._unjudged = copy.copy(judge)
        elif judge.wrongness():  # a trial keeps its first failure, and judges no more
            judge, stage = copy.copy(self._unjudged), FIRST_CALL
        on_host = judge.check(result, stage)
        self._wrong += had_hazard or judge.wrongness() is not None
        if self._trial.outputs:
            found = [outputs.as_output(tensor, tensor) for tensor in outputs.leaves(on_host)]
            self._first = self._first or found
            self._differed += differences(found, self._first) is not None
        return on_host

    def record(self) -> RepeatRecord:
        is_judged = self._trial.expected is not None or self._wrong
        return RepeatRecord(
            calls=self._calls,
            wrong=self._wrong if is_judged else None,
            differed=self._differed if self._first else None,
        )


def tally_text(record: RepeatRecord) -> str:
    counts = [
        f"{count:,} {what}"
        for count, what in ((record["wrong"], "wrong"), (record["differed"], "differed from the first"))
        if count is not None
    ]
    return f"of {record['calls']:,} calls, {' and '.join(counts) or 'none gave a tensor to compare'}"


def stage_of(number: int) -> str:
    if number <= 2:
        return FIRST_CALL if number == 1 else "second call"
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{ending} call"
