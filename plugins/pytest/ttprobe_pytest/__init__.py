"""Runs probes as pytest tests. See docs/plugins.md.

Every pytest run in the environment loads this module, so the rest is imported only when it is asked for.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ttprobe_pytest.runner import ProbeRunner


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("ttprobe", "probes as tests").addoption
    add(
        "--probes",
        action="append",
        default=[],
        metavar="PATTERN",
        help="Add a test for each probe that an id, glob, .py file or package names. May be repeated.",
    )
    add("--probe-device", metavar="D", help="As `probe run --device`. `mock` only compiles.")
    add("--probe-words", default="", metavar="'N=V ...'", help="Parameters for the tests of --probes.")
    add("--probe-timeout", type=float, metavar="S", help="A case's time limit, compiling aside.")
    add("--probe-python", metavar="PATH", help="Run the worker in this environment, with its ttnn.")
    add("--probe-quick", action="store_true", help="On a card, trade precision for time.")
    add("--probe-repeat", type=int, metavar="N", help="Check N calls of each variant.")
    add("--probe-strict", action="store_true", help="Count skip and unchecked as failures.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "probes(*patterns): run the test for each probe that they name, passed as `probe_id`"
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if marker := metafunc.definition.get_closest_marker("probes"):
        from ttprobe_pytest.collection import parametrize

        parametrize(metafunc, marker)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if isinstance(collector, pytest.Session) and collector.config.getoption("probes") and report.passed:
        from ttprobe_pytest.collection import items

        report.result += items(collector)
    return report


@pytest.fixture(scope="session")
def run_probe(pytestconfig: pytest.Config) -> ProbeRunner:
    """`ttprobe.run` with the --probe-* options. It fails the test, with the table, if a case goes wrong."""
    from ttprobe_pytest.runner import ProbeRunner

    return ProbeRunner(pytestconfig)
