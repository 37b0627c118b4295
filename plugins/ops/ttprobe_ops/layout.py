"""Writes text as Python literals, and breaks long expressions into lines as a formatter would."""

from __future__ import annotations

import ast
import re
import textwrap

from ttprobe.views import printable

WIDTH = 88
INDENT = "    "


def literal(text: str) -> str:
    written = repr(str.__str__(text))
    return f'"{written[1:-1]}"' if '"' not in text else written


def tuple_code(members: list[str]) -> str:
    return f"({members[0]},)" if len(members) == 1 else f"({', '.join(members)})"


def docstring(*paragraphs: str) -> str:
    """The first paragraph stays on one line."""
    first, *rest = (printable(each).replace("\\", "\\\\").replace('"', '\\"') for each in paragraphs)
    wrapped = [textwrap.fill(each, WIDTH, break_long_words=False, break_on_hyphens=False) for each in rest]
    return '"""{}{}"""'.format("\n\n".join([first, *wrapped]), "\n" if rest else "")


def lines(code: str, before: str = "", depth: int = 0) -> list[str]:
    """An expression that is on one line, after `before`."""
    return _Breaker(code).lines(ast.parse(code, mode="eval").body, before, "", depth)


def _pieces(text: str, width: int) -> list[str]:
    """Each fits the width as a literal, and ends at a space where it can."""
    pieces = [""]
    for word in re.findall(r"[^ ]{1,30} ?| ", text):
        if pieces[-1] and len(literal(pieces[-1] + word).encode()) > width:
            pieces.append("")
        pieces[-1] += word
    return pieces


class _Breaker:
    def __init__(self, code: str) -> None:
        self._code = code.encode()

    def _text(self, node: ast.expr) -> str:
        return self._code[node.col_offset : node.end_col_offset].decode()

    def lines(self, node: ast.expr, before: str, after: str, depth: int) -> list[str]:
        margin = INDENT * depth
        whole = f"{margin}{before}{self._text(node)}{after}"
        if len(whole) <= WIDTH:
            return [whole]
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            pieces = _pieces(node.value, WIDTH - len(margin + INDENT))
            inner = [f"{margin}{INDENT}{literal(piece)}" for piece in pieces]
            return [f"{margin}{before}(", *inner, f"{margin}){after}"] if len(inner) > 1 else [whole]
        opening, members, closing = self._parts(node)
        if not members:
            return [whole]
        inner = [line for label, member in members for line in self.lines(member, label, ",", depth + 1)]
        return [f"{margin}{before}{opening}", *inner, f"{margin}{closing}{after}"]

    def _parts(self, node: ast.expr) -> tuple[str, list[tuple[str, ast.expr]], str]:
        if isinstance(node, ast.Call):
            named = [(f"{keyword.arg}=", keyword.value) for keyword in node.keywords]
            return f"{self._text(node.func)}(", [*(("", each) for each in node.args), *named], ")"
        if isinstance(node, (ast.List, ast.Tuple)):
            brackets = "[]" if isinstance(node, ast.List) else "()"
            return brackets[0], [("", each) for each in node.elts], brackets[1]
        if isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            return "{", [(f"{self._text(key)}: ", value) for key, value in pairs if key], "}"
        return "", [], ""
