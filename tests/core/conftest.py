import itertools
import sys

import pytest

from support.probes import source
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._worker.probe import Probe

_numbers = itertools.count()


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Import a probe in this process, as a worker would. It takes what `support.probes.source` takes."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    paths = []

    def load(top="", **bodies):
        paths.append(path := tmp_path / f"loaded_{next(_numbers)}.py")
        path.write_text(source(top, **bodies))
        return Probe(ProbeRef(path.name, file=str(path)))

    yield load
    for path in paths:
        sys.modules.pop(path.stem, None)
