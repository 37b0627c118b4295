"""Refusals. Each names its cause and what to do about it."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """The call was wrong. It ends a command with its message and exit status 2."""


class NotReady(UsageError):
    """The machine lacks something. The message says what, and how to get it."""


class ContractError(Exception):
    """A probe or an instrument broke the contract of a hook."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known`, or lists them when none is near."""
    by_folded = {name.casefold(): name for name in known}
    if not by_folded:
        return "There are none."
    if near := difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.5):
        return f"Did you mean {by_folded[near[0]]!r}?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
