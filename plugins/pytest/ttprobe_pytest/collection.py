"""Makes a test of each probe that `--probes` or the `probes` marker names. No probe is imported."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytest

from ttprobe import UsageError
from ttprobe.commands import ProbeRef, installed_probes, select_probes
from ttprobe_pytest.runner import ProbeRunner


class ProbeItem(pytest.Item):
    def __init__(self, *, probe: ProbeRef, words: list[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._probe = probe
        self._words = words
        self.add_marker("probes")

    def runtest(self) -> None:
        ProbeRunner(self.config)(_address(self._probe), *self._words)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"probe {self.name}"


def items(session: pytest.Session) -> list[pytest.Item]:
    try:
        words = shlex.split(session.config.getoption("probe_words"))
    except ValueError as error:
        raise pytest.UsageError(f"--probe-words: {error}.") from None
    try:
        probes = _select(session.config.getoption("probes"))
    except UsageError as error:
        raise pytest.UsageError(f"--probes: {error}") from None
    names = [os.path.relpath(probe.file) if probe.file else probe.id for probe in probes]
    return [
        ProbeItem.from_parent(session, name=name, nodeid=f"probes::{name}", probe=probe, words=words)
        for name, probe in zip(names, probes, strict=True)
    ]


def parametrize(metafunc: pytest.Metafunc, marker: pytest.Mark) -> None:
    try:
        if not marker.args or "probe_id" not in metafunc.fixturenames:
            raise UsageError('Write @pytest.mark.probes("team.*"), and give the test an argument probe_id.')
        probes = _select(map(os.fspath, marker.args))
    except UsageError as error:
        raise pytest.fail.Exception(f"{metafunc.definition.name}: {error}", pytrace=False) from None
    metafunc.parametrize("probe_id", list(map(_address, probes)), ids=[probe.id for probe in probes])


def _select(patterns: Iterable[str]) -> list[ProbeRef]:
    installed = installed_probes()[0]
    chosen = []
    for pattern in patterns:
        of_package = [
            probe for probe in installed if _normalised(probe.package or "") == _normalised(pattern)
        ]
        try:
            chosen += select_probes(pattern, installed)
        except UsageError as error:
            if pattern.endswith(".py"):
                raise
            if not of_package:
                raise UsageError(
                    f"{error} If it is a package, or in one, install that first: pip install -e FOLDER"
                ) from None
            chosen += of_package
    return list(dict.fromkeys(chosen))


def _normalised(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def _address(probe: ProbeRef) -> str:
    return probe.file or probe.id
