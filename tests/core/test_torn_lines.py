"""A run that continues a file first makes it valid JSON Lines, and loses no whole record."""

import json
import os

import pytest

from ttprobe import Results, UsageError
from ttprobe._results.reading import ResultFile
from ttprobe._results.recorder import Recorder

RUN = b'{"type": "run", "format": 1, "run_id": "r"}'
A, B = (
    b'{"type": "case", "run_id": "r", "case_id": "%s", "probe": "p", "params": {"n": 1}, '
    b'"status": "pass", "variants": []}' % name
    for name in (b"a", b"b")
)
WHOLE = b"\n".join([RUN, A, B])
MID_FILE = b"\n".join([RUN, A, B[:30], B, b""])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "r.jsonl"


def begin(path):
    recorder = Recorder(path, "s", lambda record: None)
    try:
        notice = recorder.begin({"type": "run", "format": 1, "run_id": "s"}, overwrite=False)
        with pytest.raises(UsageError, match="Another run is writing"):
            Recorder(path, "t", lambda record: None)
        return notice
    finally:
        recorder.close()


@pytest.mark.parametrize(
    ("data", "line"),
    [
        (WHOLE, None),
        (WHOLE + b"\n" + B[:30], 4),
        (WHOLE + b"\n" + b"\0" * 4096, 4),
        (WHOLE + b"\0" * 4096, 3),
        (MID_FILE, 3),
        (RUN + b"\n" + A[:30] + b"\0" * 99 + A + b"\n" + B, 2),
        (RUN + b"\n" + A + RUN + b"\n" + B, 2),
    ],
    ids=["no newline", "torn", "NULs", "NULs for the newline", "mid-file", "NULs mid-file", "cat"],
)
def test_torn_lines_are_dropped_and_whole_records_kept(path, data, line):
    path.write_bytes(data)
    assert len(Results.read(path).cases) == 2
    notice = begin(path)
    assert notice is None if line is None else f"Dropped a torn record at line {line} of" in notice
    records = [json.loads(each) for each in path.read_bytes().splitlines()]
    assert [record["case_id"] for record in records if "case_id" in record] == ["a", "b"]
    assert (records[-1]["resumes"], os.listdir(path.parent)) == (["r"], [path.name])


@pytest.mark.parametrize("data", [RUN[:20], b"\0" * 4096])
def test_a_file_torn_in_its_first_record_starts_afresh(path, data):
    path.write_bytes(data)
    begin(path)
    assert json.loads(path.read_bytes())["run_id"] == "s"


def test_what_was_indexed_before_the_repair_can_be_read_after_it(path):
    crash = A.replace(b'"a"', b'"c"').replace(
        b'"pass", "variants": []', b'"crash", "variant": "x", "variants": ["x", "y"]'
    )
    path.write_bytes(MID_FILE + crash + b"\n")
    earlier = ResultFile(path, may_be_torn=True)
    begin(path)
    assert [record["case_id"] for record in (*earlier.records(), *earlier.fatal_records("c"))] == [
        "a",
        "b",
        "c",
    ]


def test_someone_elses_text_is_never_destroyed(path):
    path.write_bytes(b"\nimport ttnn\n")
    with pytest.raises(UsageError, match="not a result file"):
        begin(path)
    assert path.read_bytes() == b"\nimport ttnn\n"
    path.write_bytes(WHOLE + b"\n# my note\n" + A + b",\n")
    assert "r.jsonl.dropped" in begin(path)
    assert path.with_name("r.jsonl.dropped").read_bytes() == b"# my note\n" + A + b",\n"


def test_a_repair_that_is_cut_short_changes_nothing_and_one_that_ends_keeps_a_link(path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    path.write_bytes(MID_FILE)
    (link := path.with_name("link.jsonl")).symlink_to(path)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(os, "fsync", interrupt)
        begin(link)
    assert path.read_bytes() == MID_FILE
    begin(link)
    assert (link.is_symlink(), Results.read(path).warnings) == (True, [])
