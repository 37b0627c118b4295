"""The files beside a result file are whole or absent, also on a full disk."""

import contextlib
import resource
from types import SimpleNamespace

import numpy as np
import pytest

from ttprobe._worker.findings import Findings
from ttprobe._worker.outcome import _save
from ttprobe.plugin import Attachment


@contextlib.contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_an_attachment_that_does_not_fit_leaves_the_recorded_one(tmp_path):
    findings = Findings()
    findings.add("trace", Attachment("timeline", "first"), tmp_path / "case")
    with pytest.raises(OSError, match="too large"), full_disk():
        findings.add("trace", Attachment("timeline", bytes(5000)), tmp_path / "case")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["first"]


def test_a_failure_that_does_not_fit_leaves_no_stump(tmp_path):
    values, remarks, path = np.random.default_rng(0).random(1000), [], tmp_path / "case.npz"
    trial = SimpleNamespace(
        outputs=[SimpleNamespace(values=values, spread=None)], expected=[-values], remark=remarks.append
    )
    with full_disk():
        saved = _save(trial, path)
    assert (saved, list(tmp_path.iterdir())) == (None, [])
    assert remarks == [f"could not save {path}: File too large"]
    with np.load(_save(trial, path)) as arrays:
        assert np.array_equal(arrays["output"], values)
        assert np.array_equal(arrays["reference"], -values)
