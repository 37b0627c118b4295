"""Fills the page's templates, which escape all text."""

from __future__ import annotations

import base64
import shlex
from collections import Counter
from collections.abc import Iterator

import jinja2

from ttprobe import Results
from ttprobe.records import distinct, items, part, text, words
from ttprobe.views import Chart, Code, Html, RunRecord, Table, Text, count_text, printable
from ttprobe.views.columns import tone
from ttprobe.views.table import summary
from ttprobe_report.charts import canvas
from ttprobe_report.charts.error_map import error_map
from ttprobe_report.charts.heat_map import heat_maps
from ttprobe_report.charts.roofline import roofline_charts
from ttprobe_report.charts.sweep import measurement_charts, sweep_charts
from ttprobe_report.overview import Overview, failure_lines, more_failures_text, overviews

_FAILURES_SHOWN = 100


def page(results: Results) -> str:
    with canvas.page_style():
        found = overviews(results, "html", canvas)
        probes = distinct(overview.probe for overview in found)
        statuses = Counter(record["status"] for record in results.cases)
        return TEMPLATES.get_template("page.html").render(
            title=probes[0] if len(probes) == 1 else count_text(len(probes), "probe"),
            styles=distinct(each.css for one in found for each in (*one.details, *one.conclusions)),
            statuses={name: summary({name: count}) for name, count in statuses.most_common()},
            notes=distinct(text(run["note"]) for run in results.runs if run.get("note")),
            warnings=map(printable, results.warnings),
            overviews=found,
            charts_of=_charts,
            failures_of=_failures,
            more_failures_of=_more_failures,
            runs=[list(_facts(run)) for run in results.runs],
            runs_text=count_text(len(results.runs), "run"),
        )


def _charts(overview: Overview) -> list[Chart]:
    records = overview.records
    return [
        *sweep_charts(records),
        *heat_maps(records),
        *roofline_charts(records, overview.swept),
        *measurement_charts(records, overview.measured),
    ]


def _failures(overview: Overview) -> Iterator[tuple[str, Chart | None, str]]:
    for title, record in overview.failures[:_FAILURES_SHOWN]:
        chart = error_map(part(record, "failure"))
        yield title, chart, "\n".join(failure_lines(record, with_map=chart is None))


def _more_failures(overview: Overview) -> str:
    rest = len(overview.failures) - _FAILURES_SHOWN
    return more_failures_text(rest) if rest > 0 else ""


def _facts(run: RunRecord) -> Iterator[tuple[str, str]]:
    yield "command", shlex.join(map(text, items(run, "command")))
    for name in ("started", "host", "seed", "with"):
        if run.get(name) is not None:
            yield name, text(run.get(name))
    for name in ("shard", "versions", "ttnn", "git"):
        yield name, words(part(run, name))


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ttprobe_report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.tests["a"] = isinstance
TEMPLATES.globals |= {kind.__name__: kind for kind in (Table, Text, Code, Chart, Html)}
TEMPLATES.filters |= {
    "tone": tone,
    "base64": lambda svg: base64.b64encode(svg.encode()).decode(),
}
