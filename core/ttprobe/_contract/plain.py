"""Makes what a hook returned fit for strict JSON."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ttprobe._contract.errors import ContractError


def plain(value: Any) -> Any:
    if value is None or isinstance(value, (bool, int, str)):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, range, set)):
        return [plain(item) for item in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)


def report_fields(returned: Any) -> dict[str, Any]:
    """The fields of a report record. Text alone is a finding, and a list of dicts is a table."""
    report = plain(returned)
    if isinstance(report, str):
        return {"findings": [report]}
    if isinstance(report, list):
        is_table = all(isinstance(row, dict) for row in report)
        return (
            {"tables": [{"title": "", "rows": report}]} if is_table else {"findings": list(map(str, report))}
        )
    if not isinstance(report, dict):
        raise ContractError(f"report() must return a dict of findings, tables and figures, not {returned!r}.")
    if isinstance(report.get("findings"), str):
        report["findings"] = [report["findings"]]
    return report
