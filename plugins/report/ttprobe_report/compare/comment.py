"""A comparison as a comment for a pull request: regressions first, and within GitHub's size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from ttprobe.views import Table, count_text, cut
from ttprobe_report.compare.context import differences
from ttprobe_report.compare.matching import Comparison
from ttprobe_report.compare.rules import REGRESSIONS
from ttprobe_report.compare.table import notes, outcome, probe_tables
from ttprobe_report.markdown import bullets, escaped

_MOST_BYTES = 60_000  # GitHub takes 65,536 characters, and a workflow may add a few lines.
_MOST_NOTE_BYTES = 10_000
_MOST_CELL = 300

_Group = tuple[str, list[tuple[str, Table]]]


def render_comment(comparison: Comparison) -> str:
    verdict, tallies = outcome(comparison)
    head = f"**{verdict}** {tallies}"
    foot = _notes(list(notes(comparison)))
    room = _MOST_BYTES - _size(head) - _size(foot) - 200
    lines, left_out = [head], 0
    for title, tables in _groups(comparison):
        pending = ["", f"### {title}"]
        for heading, table in tables:
            pending += ["", escaped(cut(heading, _MOST_CELL))] if heading else []
            pending += ["", _row([column.name for column in table.columns])]
            pending.append("|" + "".join("--:|" if column.numeric else ":--|" for column in table.columns))
            for row in table.rows:
                if not left_out and (room := room - sum(map(_size, [*pending, _row(list(row))]))) >= 0:
                    lines += [*pending, _row(list(row))]
                else:
                    left_out += 1
                pending = []
    if left_out:
        rest = count_text(left_out, "more row")
        lines += ["", f"Cut to fit a comment: {rest}. `probe compare` without `--format` shows more."]
    return "\n".join([*lines, "", foot]).rstrip()


def _groups(comparison: Comparison) -> Iterator[_Group]:
    probes = list(probe_tables(comparison))

    def having(wanted: Callable[[str], bool]) -> list[tuple[str, Table]]:
        found = []
        for heading, constants, tables in probes:
            kept = [table for table in (_only(table, wanted) for table in tables) if table.columns]
            caption = f"{heading}; {constants}" if constants else heading
            found += [("" if at else caption, table) for at, table in enumerate(kept)]
        return found

    context = differences(comparison.old, comparison.new)
    yield "Regressions", having(lambda verdict: verdict in REGRESSIONS)
    yield "Other changes", having(lambda verdict: verdict not in (*REGRESSIONS, "same"))
    yield context.title, [("", context)] if context.rows else []
    yield "Unchanged", having(lambda verdict: verdict == "same")


def _only(table: Table, wanted: Callable[[str], bool]) -> Table:
    verdicts = next(column.cells for column in table.columns if column.verdict)
    rows = [at for at, verdict in enumerate(verdicts) if wanted(verdict)]
    columns = (replace(column, cells=[column.cells[at] for at in rows]) for column in table.columns)
    return Table(table.title, [column for column in columns if any(column.cells)])


def _notes(lines: list[str]) -> str:
    """The last ones are kept, since they say what the figures are."""
    kept: list[str] = []
    for line in reversed(lines):
        more = [bullets([cut(line, 500)]), *kept]
        if sum(map(_size, more)) > _MOST_NOTE_BYTES:
            return "\n".join([f"- Not shown: {count_text(len(lines) - len(kept), 'more note')}.", *kept])
        kept = more
    return "\n".join(kept)


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(escaped(cut(cell, _MOST_CELL)) for cell in cells)} |"


def _size(line: str) -> int:
    return len(line.encode()) + 1
