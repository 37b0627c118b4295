"""Finds the `DeviceZoneScopedN` zones that a place in a kernel lies in.

The macro compiles to no instruction, so a zone is read from the source: from its line to its scope's end.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ttprobe_sim.source_lines import ADDR2LINE

_MACRO = r"\w*DeviceZoneScope(?:dN(?:If)?)?"
_STRING = r'"(?:\\.|[^"\\\n])*"'
_OPAQUE = re.compile(
    rf"""//(?:\\\n|[^\n])* | /\*.*?\*/ | \b(?:u8|[uUL])?R"([^\s()\\]*)\(.*?\)\1" | {_STRING}
    | \b[0-9][\w.]*(?:'\w+)+ | '(?:\\.|[^'\\\n])*'""",
    re.VERBOSE | re.DOTALL,
)
"""Comments and literals, in which a brace or a macro's name means nothing."""
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)((?:\\\n|.)*)", re.MULTILINE)
_WRAPPER = re.compile(rf"\s+(\w+)\([^)]*\)[\s\\]*{_MACRO}\s*\(")
_ROW = re.compile(r"^(.+?) +([0-9]+) +0x[0-9a-f]+", re.MULTILINE)


class Zone(NamedTuple):
    name: str
    path: str
    first: int
    last: int


class Zones:
    def __init__(self) -> None:
        self._zones: dict[tuple[str, str], list[Zone]] = {}
        self._texts: dict[str, str] = {}
        self._rows: dict[str, dict[str, set[int]]] = {}

    def around(self, elf: str, frames: Iterable[tuple[str, str, int]]) -> tuple[Zone, ...]:
        """The outermost first. `frames` are a site's, the innermost first."""
        found = (
            zone
            for _, path, number in reversed(list(frames))
            for zone in self._of(elf, path)
            if zone.first <= number <= zone.last
        )
        return tuple(dict.fromkeys(found))

    def _of(self, elf: str, path: str) -> list[Zone]:
        if (elf, path) not in self._zones:
            self._zones[elf, path] = zones_in(
                self._text(path), os.path.realpath(path), lambda: self._compiled(elf)[os.path.basename(path)]
            )
        return self._zones[elf, path]

    def _text(self, path: str) -> str:
        if path not in self._texts:
            try:
                self._texts[path] = Path(path).read_text("utf-8-sig", errors="replace")
            except OSError:  # the compiler's own libraries were built elsewhere
                self._texts[path] = ""
        return self._texts[path]

    def _compiled(self, elf: str) -> dict[str, set[int]]:
        """By file name. The line table has a row for each statement, even one that makes no code."""
        if elf not in self._rows:
            readelf = os.environ[ADDR2LINE].removesuffix("addr2line") + "readelf"
            said = subprocess.run([readelf, "--debug-dump=decodedline", "--wide", elf], capture_output=True)
            self._rows[elf] = defaultdict(set)
            for name, number in _ROW.findall(os.fsdecode(said.stdout)):
                self._rows[elf][os.path.basename(name)].add(int(number))
        return self._rows[elf]


def zones_in(text: str, path: str, compiled: Callable[[], Container[int]]) -> list[Zone]:
    """In the order of their starts. `compiled` gives the lines that were, and decides each `#if`."""
    if "DeviceZoneScope" not in text:
        return []
    code = _OPAQUE.sub(_blank, text)
    wrappers = [found[1] for each in _DIRECTIVE.finditer(code) if (found := _WRAPPER.match(each[2]))]
    left_out, guessed = _branches(code, compiled)
    lines = _DIRECTIVE.sub(_blank, code).split("\n")
    code = "\n".join(" " * len(line) if at in left_out else line for at, line in enumerate(lines, 1))
    scopes: list[list[tuple[int, str, int]]] = [[]]
    found_zones = []
    for token in re.finditer(rf"[{{}}]|\b(?:{'|'.join([_MACRO, *wrappers])})\s*\(([^;{{}}]*)\)", code):
        number = code.count("\n", 0, token.start()) + 1
        if token[0] == "{":
            scopes.append([])
        elif token[0] != "}":
            # As the whole body of an `if` or a loop, it ends at once.
            if number not in guessed and not re.search(r"(\)|\belse)$", code[: token.start()].rstrip()):
                scopes[-1].append((token.start(), _name(text[slice(*token.span(1))]), number))
        elif len(scopes) > 1:
            # In `} else if (...) {` or `} while (...)`, the line's code is outside.
            is_outside = re.match(r"\s*}[\s};]*[^\s};]", lines[number - 1])
            last = number - 1 if is_outside else number
            found_zones += [(at, Zone(name, path, first, last)) for at, name, first in scopes.pop()]
    return [zone for _, zone in sorted(found_zones)]


def _blank(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", found[0])


def _name(arguments: str) -> str:
    strings = [each[0][1:-1] for each in _OPAQUE.finditer(arguments) if each[0].startswith('"')]
    return re.sub(r'\\(["\\])', r"\1", "".join(strings)) if strings else " ".join(arguments.split())


@dataclass
class _Conditional:
    """An `#if` with its `#elif`s and its `#else`."""

    conditions: list[str] = field(default_factory=list)
    edges: list[int] = field(default_factory=list)

    @property
    def branches(self) -> list[range]:
        return list(map(range, self.edges, self.edges[1:]))


def _conditionals(code: str) -> Iterator[_Conditional]:
    stack: list[_Conditional] = []
    for directive in _DIRECTIVE.finditer(code):
        if directive[1] in ("if", "ifdef", "ifndef"):
            stack.append(_Conditional())
        elif not (stack and directive[1] in ("elif", "elifdef", "elifndef", "else", "endif")):
            continue
        stack[-1].edges.append(code.count("\n", 0, directive.start()) + 1)
        if directive[1] == "endif":
            yield stack.pop()
        else:
            condition = re.sub(r"[\s()\\]", "", directive[1] + directive[2])
            stack[-1].conditions.append(
                condition.replace("ifdefined", "ifdef").replace("if!defined", "ifndef")
            )


def _branches(code: str, compiled: Callable[[], Container[int]]) -> tuple[set[int], set[int]]:
    """The lines that the preprocessor left out, and those kept only so that the braces match.

    A kernel's defines are not stored with it, so a branch was taken if one of its lines was compiled.
    """
    conditionals = list(_conditionals(code))
    rows = compiled() if conditionals else ()
    taken = [
        next((at for at, branch in enumerate(each.branches) if any(line in rows for line in branch)), None)
        for each in conditionals
    ]
    held = {each.conditions[0] for each, at in zip(conditionals, taken, strict=True) if at == 0}
    left_out, guessed = set[int](), set[int]()
    for each, known in zip(conditionals, taken, strict=True):
        kept = known
        if known is None:  # a lone closing brace has no row
            guessed.update(*each.branches)
            otherwise = len(each.branches) - 1 if each.conditions[-1] == "else" else None
            kept = 0 if each.conditions[0] in held else otherwise
        left_out.update(*(branch for at, branch in enumerate(each.branches) if at != kept))
    return left_out, guessed
