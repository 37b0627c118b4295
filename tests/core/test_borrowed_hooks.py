"""A probe may build on the hooks of another."""

import sys

import pytest

from ttprobe import UsageError

OTHER = """
from ttprobe import hookimpl
@hookimpl
def report(results): return "theirs"
@hookimpl
def devices(): return []
@hookimpl(specname="report")
def summary(results): return "by specname"
"""


@pytest.fixture(autouse=True)
def other(tmp_path):
    (tmp_path / "other.py").write_text(OTHER)
    yield
    sys.modules.pop("other", None)


@pytest.mark.parametrize(
    ("top", "own", "result"),
    [
        ("from other import report as _report", None, None),
        ("from other import report as _report", "return _report(results) + '!'", "theirs!"),
        ("from other import report as _report", "return None", None),
        ("from other import report as base_report", "return base_report(results) + '!'", "theirs!"),
        ("from other import report as report0", "return report0(results) + '!'", "theirs!"),
        ("from other import report", None, "theirs"),
        ("from other import report, devices\nalias = report", None, "theirs"),
        ("from other import summary as _summary", None, "by specname"),
        ("def _make(results): return 'made'\nreport = hookimpl(_make)", None, "made"),
    ],
)
def test_a_hook_counts_under_a_hooks_name_or_its_specname_alone(load, top, own, result):
    assert load(top, report=own).call("report", results=[]) == result


@pytest.mark.parametrize("top", ["from other import report as reports", "@hookimpl\ndef _report(): pass"])
def test_a_misnamed_hook_is_still_refused(load, top):
    with pytest.raises(UsageError, match=r"no such hook\. Did you mean 'report'"):
        load(top)
