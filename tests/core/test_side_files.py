"""The files beside a result file are whole or absent, also on a full disk."""

import contextlib
import resource
from types import SimpleNamespace

import numpy as np
import pytest

from support.probes import source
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


NOTES = """
    import os
    from ttprobe import hookimpl
    from ttprobe.plugin import Attachment, Instrument

    class Notes(Instrument):
        name = "notes"
        def inspect(self, device, call): yield Attachment("note", os.environ["NOTE"])

    @hookimpl
    def instruments(): return [Notes]
    """


@pytest.mark.slow
def test_a_second_run_keeps_the_files_of_the_first(probe):
    probe.install("notes", {"notes": NOTES}, plugins={"notes": "notes"})
    name = probe.write("p.py", source(build_op="return lambda: len(os.environ['NOTE']) * tensors"))
    words = name, "n=1", "--with", "notes", "--save-failures", "--overwrite", "--out"
    runs = {"first": "r.jsonl", "the second": "r.json", "a third": "r.jsonl"}
    records = {note: probe.run(*words, out, env={"NOTE": note}).cases[0] for note, out in runs.items()}
    for note, record in records.items():
        assert (probe.folder / record["attachments"][0]["path"]).read_text() == note
        with np.load(probe.folder / record["saved"]) as arrays:
            assert arrays["output"][0] == len(note)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["run", "tune", "profile"])
def test_overwrite_replaces_results_and_nothing_else(probe, command):
    name = probe.write("p.py", source())
    done = probe(command, name, "--device", "host", "--out", name, "--overwrite")
    assert (done.code, "p.py is not a result file" in done.stderr) == (2, True)
    assert (probe.folder / name).read_text() == source()
