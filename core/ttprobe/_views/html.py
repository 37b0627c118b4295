"""Results as one HTML page that needs no network and runs no script."""

from __future__ import annotations

import base64
import importlib.util
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from html import escape
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from ttprobe._contract.errors import NotReady
from ttprobe._contract.records import RunRecord
from ttprobe._contract.text import count_text, printable
from ttprobe._results.fields import distinct, items, part, text, words
from ttprobe._results.reading import ResultSet, folders_by_run
from ttprobe._views.columns import tone
from ttprobe._views.elements import table_element, tag
from ttprobe._views.sections import Section, failure_lines, more_failures_text, sections, summary

if TYPE_CHECKING:
    from ttprobe._views.charts.canvas import Chart
    from ttprobe._views.tuning import Tuning

_FAILURES_SHOWN = 100
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def render_html(results: ResultSet) -> str:
    if importlib.util.find_spec("matplotlib") is None:
        raise NotReady("The HTML page needs matplotlib. Install it with: pip install 'ttprobe[html]'")
    from ttprobe._views.charts.canvas import house_style

    found, folders = sections(results), folders_by_run(results)
    probes = distinct(section.probe for section in found)
    title = probes[0] if len(probes) == 1 else count_text(len(probes), "probe")
    with house_style():
        body = [
            *_header(results, found),
            *(line for number, section in enumerate(found) for line in _section(section, number, folders)),
            *_runs(results.runs),
        ]
    head = [
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        tag("title", f"ttprobe: {title}"),
        f"<style>\n{resources.files('ttprobe._views').joinpath('page.css').read_text('utf-8')}</style>",
    ]
    lines = ["<!doctype html>", '<html lang="en">', "<head>", *head, "</head>", "<body>", *body, "</body>"]
    return "\n".join([*lines, "</html>\n"])


def _definitions(pairs: Iterable[tuple[str, str]]) -> str:
    return f"<dl>{''.join(tag('dt', name) + tag('dd', value) for name, value in pairs if value)}</dl>"


def _header(results: ResultSet, found: list[Section]) -> Iterator[str]:
    yield "<h1>Probe results</h1>"
    statuses = Counter(record["status"] for record in results.cases)
    badges = [tag("span", summary({name: n}), f"badge {tone(name)}") for name, n in statuses.most_common()]
    notes = distinct(text(run["note"]) for run in results.runs if run.get("note"))
    yield f"<p>{' '.join([*badges, *(tag('span', note, 'note') for note in notes)]) or 'No cases.'}</p>"
    if len(found) > 1:
        links = (f'<a href="#s{number}">{tag("span", one.probe)}</a>' for number, one in enumerate(found))
        yield f"<nav>{' '.join(links)}</nav>"
    yield from (tag("p", printable(warning), "caveat") for warning in results.warnings)


def _section(section: Section, number: int, folders: dict[str, Path]) -> Iterator[str]:
    from ttprobe._views.charts.heat_map import heat_maps
    from ttprobe._views.charts.roofline import roofline_charts
    from ttprobe._views.charts.sweep import measurement_charts, sweep_charts
    from ttprobe._views.profile.page import profile_elements

    yield f'<section id="s{number}">'
    yield f"<h2>{tag('span', section.probe)} {tag('small', f'on {section.device}')}</h2>"
    yield _definitions(section.constants)
    if section.time_caveat:
        yield tag("p", section.time_caveat, "caveat")
    for report in section.reports:
        if report.findings:
            caveat = [tag("p", report.caveat, "note")] if report.caveat else []
            findings = [tag("p", line) for line in report.findings]
            yield f'<div class="findings">{"".join(caveat + findings)}</div>'
    yield from (line for tuned in section.tunings for line in _tuning(tuned))
    records = section.records
    charts = [
        *sweep_charts(records),
        *heat_maps(records),
        *roofline_charts(records, section.swept),
        *measurement_charts(records, section.measured),
    ]
    if charts:
        yield f'<div class="charts">{"".join(map(_figure, charts))}</div>'
    yield table_element(section.table)
    yield from (tag("p", line, "note") for line in section.legend)
    if section.messages:
        yield "<h3>Messages</h3><ul>"
        for message in section.messages:
            files = "".join(tag("div", file, "note") for file in message.files)
            yield f"<li>{tag('b', message.heading)} {tag('span', message.text)}{files}</li>"
        yield "</ul>"
    yield from _failures(section)
    yield from profile_elements(records, section.swept, folders)
    for report in section.reports:
        if report.tables:
            yield "<h3>Report</h3>" + (tag("p", report.caveat, "note") if report.caveat else "")
            yield from map(table_element, report.tables)
    yield "</section>"


def _tuning(tuned: Tuning) -> Iterator[str]:
    from ttprobe._views.charts.front import front_chart

    yield tag("h3", f"Tuning {tuned.title}".strip())
    yield f'<div class="findings">{"".join(tag("p", line) for line in tuned.verdict())}</div>'
    yield from (tag("p", line, "caveat") for line in tuned.cautions())
    if code := tuned.python():
        yield tag("pre", code)
    if chart := front_chart(tuned):
        yield f'<div class="charts">{_figure(chart)}</div>'
    if table := tuned.front_table():
        yield table_element(table)


def _failures(section: Section) -> Iterator[str]:
    from ttprobe._views.charts.error_map import error_map

    failures = section.failures
    for title, record in failures[:_FAILURES_SHOWN]:
        chart = error_map(part(record, "failure"))
        lines = "\n".join(failure_lines(record, with_map=chart is None))
        yield tag("h3", f"Where it is wrong: {title}")
        yield f'<div class="failure">{_figure(chart) if chart else ""}{tag("pre", lines)}</div>'
    if len(failures) > _FAILURES_SHOWN:
        yield tag("p", more_failures_text(len(failures) - _FAILURES_SHOWN), "note")


def _figure(chart: Chart) -> str:
    # As an image, an SVG keeps its ids and styles to itself.
    source = f"data:image/svg+xml;base64,{base64.b64encode(chart.svg.encode()).decode()}"
    caption = tag("p", chart.caption, "note") if chart.caption else ""
    image = f'<img alt="{escape(chart.title)}" src="{source}">'
    return f"<figure>{tag('figcaption', chart.title)}{image}{caption}</figure>"


def _runs(runs: list[RunRecord]) -> Iterator[str]:
    yield f"<section><details{' open' * (len(runs) == 1)}>{tag('summary', count_text(len(runs), 'run'))}"
    for run in runs:
        yield _definitions(
            [
                ("command", shlex.join(map(text, items(run, "command")))),
                *(
                    (name, text(run.get(name)))
                    for name in ("started", "host", "seed", "with")
                    if run.get(name) is not None
                ),
                *((name, words(part(run, name))) for name in ("shard", "versions", "ttnn", "git")),
            ]
        )
    yield "</details></section>"
