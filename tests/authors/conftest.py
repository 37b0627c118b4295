import sys
import zipfile
from pathlib import Path

import pytest

from authors.pages import ROOT


@pytest.fixture
def python(probe):
    """Runs this Python with the folders and environment of the `probe` fixture."""

    def run(*words, **options):
        return probe.finish(probe.start(*words, command=[sys.executable], **options), timeout=600)

    return run


@pytest.fixture
def install(probe):
    """Builds a project's wheel and unpacks it where only this test's commands look. It needs no network."""
    from hatchling.builders.wheel import WheelBuilder

    def unpack(project):
        builder = WheelBuilder(str(probe.folder / project))
        (wheel,) = builder.build(directory=str(probe.root / "wheels"), versions=["standard"])
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(probe.site)
        return Path(wheel)

    return unpack


@pytest.fixture
def example(install, probe):
    """The package in examples/, installed."""
    install(ROOT / "examples")
    probe.environment["PYTHONDONTWRITEBYTECODE"] = "1"
    return ROOT / "examples"


@pytest.fixture
def adder():
    """The source of a probe for the `host` device. Its parameter `act` picks what becomes of a case."""
    return """
        import os
        import numpy as np
        from ttprobe import Skip, Variant, hookimpl

        @hookimpl
        def parameters():
            return {"rows": [32, 64], "act": "pass"}

        @hookimpl
        def setup_tensors(case):
            if case.act == "skip":
                raise Skip("it does not fit")
            if case.act == "crash":
                os._exit(3)
            return np.arange(1.0, case.rows + 1)

        @hookimpl
        def build_op(case, tensors):
            factor = 3 if case.act in ("fail", "xfail") else 2
            fault = "a bad bias" if case.act in ("xfail", "xpass") else None
            return Variant(lambda: factor * tensors, known_fault=fault, checked=case.act != "unchecked")

        @hookimpl
        def reference(tensors):
            return tensors + tensors

        @hookimpl
        def report(results):
            assert results[0]["params"]["act"] != "bad_report", "no conclusion"
    """
