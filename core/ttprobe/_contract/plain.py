"""Makes what a hook returned fit for strict JSON."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import islice
from typing import Any

from ttprobe._contract.errors import ContractError
from ttprobe._contract.text import cut

MOST_DEPTH = 100
"""Of a record."""
_MOST_VALUE_DEPTH = MOST_DEPTH - 10  # A record puts a few levels around a value.
_MOST_ENTRIES = 1_000_000
_MOST_CHARACTERS = 10_000_000
_MOST_BITS = 10_000  # Python refuses to read an integer of over 4,300 digits.


def plain(value: Any) -> Any:
    """A note stands in for what is too deep or too long for a record."""
    return _plain(value, ())


def _plain(value: Any, around: tuple[int, ...]) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        return f"(cut: an integer of {value.bit_length():,} bits)"
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, str):
        return cut(value, _MOST_CHARACTERS)
    if not isinstance(value, (Mapping, list, tuple, range, set)):
        return _plain(value.tolist() if hasattr(value, "tolist") else str(value), around)
    if id(value) in around:
        return "(cut: it holds itself)"
    if len(around) >= _MOST_VALUE_DEPTH:
        return f"(cut: nested over {_MOST_VALUE_DEPTH} levels deep)"
    around = (*around, id(value))
    notes = [f"(cut: {len(value):,} entries in all)"] if len(value) > _MOST_ENTRIES else []
    if isinstance(value, Mapping):
        kept = {str(key): _plain(item, around) for key, item in islice(value.items(), _MOST_ENTRIES)}
        return {**kept, "(cut)": notes[0]} if notes else kept
    return [_plain(item, around) for item in islice(value, _MOST_ENTRIES)] + notes


def report_fields(returned: Any) -> dict[str, Any]:
    """The fields of a report record. Text alone is a finding, and a list of dicts is a table."""
    report = plain(returned)
    if isinstance(report, str):
        return {"findings": [report]}
    if isinstance(report, list):
        is_table = all(isinstance(row, dict) for row in report[:_MOST_ENTRIES])
        return (
            {"tables": [{"title": "", "rows": report}]} if is_table else {"findings": list(map(str, report))}
        )
    if not isinstance(report, dict):
        raise ContractError(f"report() must return a dict of findings, tables and figures, not {returned!r}.")
    if isinstance(report.get("findings"), str):
        report["findings"] = [report["findings"]]
    return report
