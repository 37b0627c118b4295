"""Results as JUnit XML: a suite for each probe, a test for each variant."""

from __future__ import annotations

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ttprobe import Results
from ttprobe.records import hazard_line, hazards, label, part, text
from ttprobe.views import CaseRecord, printable
from ttprobe_report.columns import MOST_METRICS
from ttprobe_report.csv import flattened, flattened_findings, measurement_names
from ttprobe_report.overview import Overview, failure_lines, files_of, overviews
from ttprobe_report.parts import Parts

_OUTCOMES = {
    **dict.fromkeys(("pass", "compiled"), None),
    **dict.fromkeys(("fail", "xpass"), "failure"),
    **dict.fromkeys(("skip", "xfail", "unchecked"), "skipped"),
}
"""Any other status is an error."""
_PROPERTIES = ("status", "device.", "accuracy.", "time.", "roofline.", "metrics.", "cut")


def render_junit(results: Results) -> str:
    root = Element("testsuites", name="ttprobe")
    root.extend([_suite(overview, results) for overview in overviews(results)])
    root.extend(_faults(results))
    _count(root)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _suite(overview: Overview, results: Results) -> Element:
    suite = Element("testsuite", name=f"{overview.probe} on {overview.device}")
    suite.extend([_test(record, results) for record in overview.records])
    reports = [line for report in overview.reports for line in (report.caveat, *report.findings)]
    for tag, lines in ("system-out", [overview.time_caveat, *reports]), ("system-err", results.warnings):
        if any(lines):
            SubElement(suite, tag).text = "\n".join(printable(line) for line in lines if line)
    _count(suite)
    return suite


def _faults(results: Results) -> list[Element]:
    """A suite for what went wrong outside any case, so that it does not pass unseen."""
    faults = [
        (text(report.get("probe")), "report", text(report["error"]))
        for report in results.reports
        if report.get("error")
    ]
    unfinished = results.unfinished if isinstance(results, Parts) else []
    faults += [("ttprobe", f"complete {at}", printable(gap)) for at, gap in enumerate(unfinished, 1)]
    suite = Element("testsuite", name="the run")
    for owner, name, message in faults:
        SubElement(SubElement(suite, "testcase", classname=owner, name=name), "error", message=message)
    _count(suite)
    return [suite] if faults else []


def _test(record: CaseRecord, results: Results) -> Element:
    # Every parameter is in the name, so that a test keeps it when the sweep around it changes.
    name = label(record, record["params"]) or "case"
    test = Element("testcase", classname=text(record["probe"]), name=name)
    properties = SubElement(test, "properties")
    fields = {
        key: value
        for key, value in flattened(record, list(part(record, "metrics"))[:MOST_METRICS]).items()
        if key.startswith(_PROPERTIES) and value is not None
    }
    for key, value in (fields | flattened_findings(record, measurement_names([record]), results)).items():
        SubElement(properties, "property", name=text(key), value=text(value))
    if tag := _OUTCOMES.get(record["status"], "error"):
        message = text(record["message"] or record["status"])
        outcome = SubElement(test, tag, type=text(record["status"]), message=message)
        found = [f"hazard {hazard_line(hazard)}" for hazard in hazards(record)]
        outcome.text = "\n".join([message, *found, *failure_lines(record), *files_of(record)])
    return test


def _count(element: Element) -> None:
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in totals.items():
        element.set(attribute, str(sum(1 for _ in element.iter(tag))))
