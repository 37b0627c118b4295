"""What a plugin adds to a report, before a format lays it out. Its text must be safe to print."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Literal

from ttprobe.views.columns import Table


@dataclass(frozen=True)
class Text:
    lines: Sequence[str]
    kind: Literal["remark", "finding", "caveat"] = "remark"
    """How the page sets it off."""
    wrap: bool = True
    """Whether a terminal breaks its long lines."""


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Chart:
    """Only the page shows it."""

    title: str
    caption: str
    svg: str


@dataclass(frozen=True)
class Html:
    """Markup that the page takes as it is. Other formats leave it out."""

    markup: str


Block = Table | Text | Code | Chart | Html


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: Sequence[Block]
    conclusion: bool = False
    """It then stands where the eye falls first: at the top of a page, and at the end in a terminal."""
    css: str = ""
    """Rules that its `Html` needs."""


def tag(name: str, content: str, style: str = "", *, css: str = "") -> str:
    """An element that holds plain text, for an `Html` block."""
    attributes = (f' class="{style}"' if style else "") + (f' style="{escape(css)}"' if css else "")
    return f"<{name}{attributes}>{escape(content)}</{name}>"
