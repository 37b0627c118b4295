"""A plugin in one file adds a section to every report."""

import re
import sys

import pytest

from authors.pages import page
from ttprobe._system.discovery import PLUGIN_GROUP, Entry
from views.samples import case, run


@pytest.fixture
def report_with(probe, write, installed, tmp_path, monkeypatch):
    def report_with(source, format):
        (tmp_path / "outside.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        installed.append(Entry("outside", "outside", "acme", "1", PLUGIN_GROUP))
        name = write("a.jsonl", run(), case({"n": 1}, 10), case({"n": "<b>"}, 20))
        return probe("report", name, "--format", format).stdout

    yield report_with
    sys.modules.pop("outside", None)


@pytest.mark.parametrize(
    ("format", "shown"),
    [
        ("table", "n=<b>"),
        ("markdown", "n=&lt;b&gt;"),
        pytest.param("html", "n=&lt;b&gt;", marks=pytest.mark.slow),
    ],
)
def test_the_manuals_example_is_drawn(report_with, format, shown):
    (source,) = re.findall(r"```python\n(.*?)```", page("reports.md"), re.DOTALL)
    assert f"The slowest is {shown}." in report_with(source, format)


@pytest.mark.parametrize(
    ("body", "said"), [("raise KeyError('x')", "KeyError"), ("return ['text']", "Sections")]
)
def test_one_that_fails_is_named_and_costs_no_result(report_with, body, said):
    shown = report_with(f"from ttprobe import hookimpl\n@hookimpl\ndef sections():\n    {body}\n", "table")
    assert [text in shown for text in ("of package acme could not add", said, "2 pass")] == [True] * 3
