"""Results as JUnit XML: a suite for each probe, a test for each variant."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ttprobe._contract.records import CaseRecord
from ttprobe._contract.text import printable
from ttprobe._results.fields import label, part, text
from ttprobe._results.findings import hazard_line, hazards
from ttprobe._results.reading import ResultSet, folders_by_run
from ttprobe._views.columns import MOST_METRICS
from ttprobe._views.csv import flattened, flattened_findings, measurement_names
from ttprobe._views.sections import Section, failure_lines, files_of, sections

_OUTCOMES = {
    **dict.fromkeys(("fail", "xpass"), "failure"),
    **dict.fromkeys(("error", "crash", "hang"), "error"),
    **dict.fromkeys(("skip", "xfail"), "skipped"),
}
_PROPERTIES = ("status", "device.", "accuracy.", "time.", "roofline.", "metrics.", "cut")


def render_junit(results: ResultSet) -> str:
    root = Element("testsuites", name="ttprobe")
    folders = folders_by_run(results)
    root.extend([_suite(section, results.warnings, folders) for section in sections(results)])
    _count(root)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _suite(section: Section, warnings: list[str], folders: dict[str, Path]) -> Element:
    suite = Element("testsuite", name=f"{section.probe} on {section.device}")
    suite.extend([_test(record, folders) for record in section.records])
    reports = [line for report in section.reports for line in (report.caveat, *report.findings)]
    for tag, lines in ("system-out", [section.time_caveat, *reports]), ("system-err", warnings):
        if any(lines):
            SubElement(suite, tag).text = "\n".join(printable(line) for line in lines if line)
    _count(suite)
    return suite


def _test(record: CaseRecord, folders: dict[str, Path]) -> Element:
    # Every parameter is in the name, so that a test keeps it when the sweep around it changes.
    name = label(record, record["params"]) or "case"
    test = Element("testcase", classname=text(record["probe"]), name=name)
    properties = SubElement(test, "properties")
    fields = {
        key: value
        for key, value in flattened(record, list(part(record, "metrics"))[:MOST_METRICS]).items()
        if key.startswith(_PROPERTIES) and value is not None
    }
    for key, value in (fields | flattened_findings(record, measurement_names([record]), folders)).items():
        SubElement(properties, "property", name=text(key), value=text(value))
    if tag := _OUTCOMES.get(record["status"]):
        message = text(record["message"] or record["status"])
        outcome = SubElement(test, tag, type=record["status"], message=message)
        found = [f"hazard {hazard_line(hazard)}" for hazard in hazards(record)]
        outcome.text = "\n".join([message, *found, *failure_lines(record), *files_of(record)])
    return test


def _count(element: Element) -> None:
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in totals.items():
        element.set(attribute, str(sum(1 for _ in element.iter(tag))))
