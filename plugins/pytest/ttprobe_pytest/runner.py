"""Runs a probe, and turns its statuses into the outcome of a test."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any

import pytest

from ttprobe import Results, UsageError, run
from ttprobe.views import printable, succeeded
from ttprobe.views.table import render_table, summary

_REASONS_SHOWN = 3
_OPTIONS = ("device", "timeout", "python", "quick", "repeat", "strict")


class ProbeRunner:
    def __init__(self, config: pytest.Config) -> None:
        self._options = {
            **{name: config.getoption(f"probe_{name}") for name in _OPTIONS},
            "quiet": config.getoption("capture", None) != "no",
        }

    def __call__(
        self, probe: str | os.PathLike[str], *words: str, check: bool = True, **options: Any
    ) -> Results:
        """Takes the arguments of `ttprobe.run`. With `check=False`, any results come back."""
        __tracebackhide__ = True
        options = {**self._options, **options}
        try:
            results = run(probe, *words, **options)
        except UsageError as error:  # NotReady too: a skip would let CI pass on a machine that ran nothing
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if check and (complaint := self._complaint(results, strict=options["strict"])):
            pytest.fail(f"{complaint}\n\n{_table(results)}", pytrace=False)
        print(_table(results))
        statuses = {record["status"] for record in results.cases}
        if check and statuses == {"skip"}:
            pytest.skip(_reasons(results, "skip"))
        if check and "unchecked" in statuses and statuses <= {"unchecked", "skip"}:
            pytest.skip(f"no output was checked: {_reasons(results, 'unchecked')}")
        if check and statuses <= {"xfail", "skip", "unchecked"}:
            pytest.xfail(_reasons(results, "xfail"))
        return results

    def _complaint(self, results: Results, *, strict: bool) -> str | None:
        statuses = Counter(record["status"] for record in results.cases)
        is_skipped = statuses.keys() == {"skip"} and not strict
        if not (is_skipped or succeeded(statuses, strict=strict)):
            return summary(statuses) + (" (with --probe-strict)" if strict else "")
        if any(report.get("error") for report in results.reports):
            return "the report hook failed"
        return None


def _table(results: Results) -> str:
    return f"{render_table(results)}\n\nResults: {results.paths[0]}"


def _reasons(results: Results, status: str) -> str:
    messages = dict.fromkeys(r["message"] or status for r in results.cases if r["status"] == status)
    return printable("; ".join(list(messages)[:_REASONS_SHOWN]))
