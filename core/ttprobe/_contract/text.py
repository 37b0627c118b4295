"""Values written as they are typed on the command line."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any

MOST_CHARACTERS = 2000
"""Of one piece of text that people read."""


def value_text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "none"
    if isinstance(value, (list, tuple)):
        dimensions = len(value) > 1 and all(type(item) is int for item in value)
        return ("x" if dimensions else ",").join(value_text(item) for item in value)
    return str(value)


def params_text(params: Mapping[str, Any]) -> str:
    """Parameters as words that a shell would hand back to `probe run`."""
    return " ".join(shlex.quote(f"{name}={value_text(value)}") for name, value in params.items())


def printable(text: str) -> str:
    """Text with control characters spelt out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cut(text: str, most: int = MOST_CHARACTERS) -> str:
    """The text, or its start and a note of its length."""
    return text if len(text) <= most else f"{text[:most]}... (cut: {len(text):,} characters in all)"
