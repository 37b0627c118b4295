"""The kernels' sources as HTML, with each line's share of its processor's cycles."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ttprobe.views import count_text, cut, printable, tag
from ttprobe_profile.attachments import Source
from ttprobe_profile.blocks import listed, percent
from ttprobe_profile.lines import MOST_PROCESSORS, mostly
from ttprobe_profile.records import Line

_MOST_FILES = 12
_SHOWN_WHOLE = 120
_MOST_MARKED = 60
"""Of a longer file's lines; each comes with those around it."""
_CONTEXT = 2
_LONGEST_LINE = 240


def listings(lines: list[Line], sources: dict[str, Source]) -> Iterator[str]:
    """In the order of the lines. The first one's file is open."""
    files: dict[str, dict[int, list[Line]]] = {}
    for line in lines:
        if place := re.fullmatch(r"(.+):([0-9]{1,9})", line.source):
            files.setdefault(place[1], {}).setdefault(int(place[2]), []).append(line)
    known = [name for name in files if name in sources]
    for at, name in enumerate(known[:_MOST_FILES]):
        yield from _listing(name, sources[name], files[name], opened=at == 0)
    if (rest := len(known) - _MOST_FILES) > 0:
        yield tag("p", f"Not shown: {count_text(rest, 'more file')}.", "note")
    if lacking := [name for name in files if name not in sources]:
        yield tag("p", cut(f"No source was kept of {listed(lacking)}."), "note")


def _listing(name: str, source: Source, costs: dict[int, list[Line]], *, opened: bool) -> Iterator[str]:
    processors = list(dict.fromkeys(line.who for each in costs.values() for line in each))
    del processors[MOST_PROCESSORS:]
    about = ", ".join(processors) + (f"; {source.path}" if source.path != name else "")
    yield f'<details class="listing"{" open" if opened else ""}>'
    yield f"<summary>{tag('b', name)} {tag('span', about)}</summary>"
    head = "".join(tag("th", title) for title in [*processors, "line", "source"])
    yield f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>'
    gap = f'<tr><td colspan="{len(processors) + 1}"></td>{tag("td", "...", "note")}</tr>'
    last = 0
    for number in _numbers(len(source.lines), costs):
        if number > last + 1:
            yield gap
        last, own = number, costs.get(number, [])
        shares = "".join(_share([line for line in own if line.who == each]) for each in processors)
        code = printable(cut(source.lines[number - 1].rstrip().lstrip("\ufeff").expandtabs(4), _LONGEST_LINE))
        top = max(own, key=lambda line: line.share or 0, default=None)
        remark = f" {tag('i', mostly(top))}" if top and (top.share or 0) >= 0.05 else ""
        yield f"<tr>{shares}{tag('td', str(number), 'number note')}<td>{tag('code', code)}{remark}</td></tr>"
    if last < len(source.lines):
        yield gap
    yield "</tbody></table></div></details>"


def _numbers(count: int, costs: dict[int, list[Line]]) -> list[int]:
    if count <= _SHOWN_WHOLE:
        return list(range(1, count + 1))
    marked = sorted(costs, key=lambda number: -max(line.share or 0 for line in costs[number]))
    near = {number + step for number in marked[:_MOST_MARKED] for step in range(-_CONTEXT, _CONTEXT + 1)}
    return sorted(number for number in near if 1 <= number <= count)


def _share(lines: list[Line]) -> str:
    if not (shares := [line.share for line in lines if line.share is not None]):
        return "<td></td>"
    share = sum(shares)
    return tag("td", percent(share), "share", css=f"--share:{min(max(share, 0), 1):.0%}")
