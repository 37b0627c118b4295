"""What can become of a variant. docs/commands.md says what each status means."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

Status = Literal["pass", "fail", "xfail", "xpass", "unchecked", "compiled", "skip", "error", "crash", "hang"]

RAN_WELL: tuple[Status, ...] = ("pass", "xfail", "unchecked", "compiled")
WENT_WRONG: tuple[Status, ...] = ("fail", "xpass", "error", "crash", "hang")
FATAL: tuple[Status, ...] = ("crash", "hang")
"""These cost the worker."""


def succeeded(statuses: Iterable[str], *, strict: bool = False) -> bool:
    """Whether at least one case ran and none went wrong."""
    seen = set(statuses)
    wrong = (*WENT_WRONG, "skip", "unchecked") if strict else WENT_WRONG
    return not seen.isdisjoint(RAN_WELL) and seen.isdisjoint(wrong)
