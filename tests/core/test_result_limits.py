"""The limits of a result file: the reader refuses what is past them, and the writer stays within."""

import json
import resource

import pytest

from support.probes import source
from ttprobe import Results, UsageError
from ttprobe._contract.plain import plain
from ttprobe._results import lines
from ttprobe._results.recorder import Recorder

RUN = {"type": "run", "format": 1, "run_id": "r"}
CASE = {
    "type": "case",
    "run_id": "r",
    "case_id": "c",
    "probe": "p",
    "params": {"n": 1},
    "status": "pass",
    "variants": [],
}


def nested(depth):
    return f'{json.dumps(RUN)}\n{json.dumps(CASE)[:-1]}, "metrics": {{"m": {"[" * depth}{"]" * depth}}}}}\n'


@pytest.mark.parametrize("depth", [99, 900, 200_000])
def test_deep_nesting_is_refused(tmp_path, depth):
    (path := tmp_path / "r.jsonl").write_text(nested(depth))
    with pytest.raises(UsageError, match="line 2 is nested deeper than the limit of 100 levels"):
        Results.read(path)


def test_the_deepest_record_that_opens_is_drawn(tmp_path):
    (path := tmp_path / "r.jsonl").write_text(nested(98))
    assert "1 pass" in repr(Results.read(path))


def test_a_log_is_refused_without_being_read_to_its_end(tmp_path):
    (path := tmp_path / "r.jsonl").write_text("a line\n" * 2000 + nested(900))
    with pytest.raises(UsageError, match="no run record"):
        Results.read(path)


@pytest.mark.slow
def test_three_gigabytes_are_refused_in_little_memory(probe):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (250 << 20, 250 << 20))

    for name, start in ("zeros", ""), ("endless", nested(1) + '{"type": "case", "message": "'):
        with (probe.folder / name).open("w") as file:
            file.write(start)
            file.truncate(3 << 30)
    good = probe.write("good.jsonl", nested(1))
    too_long = "longer than the limit of 256 MiB"
    for *words, said in [
        ("report", "zeros", too_long),
        ("compare", good, "endless", too_long),
        ("report", good, "--format", "csv", "--out", "zeros", "zeros already exists"),
        ("run", probe.write("a.py", source()), "--device", "host", "--out", "endless", "--resume", too_long),
    ]:
        outcome = probe.finish(probe.start(*words, preexec_fn=cap, env={"OPENBLAS_NUM_THREADS": 1}))
        assert (outcome.code, said in outcome.stderr) == (2, True), words
    assert {(probe.folder / name).stat().st_size for name in ("zeros", "endless")} == {3 << 30}


def written(path, **fields):
    recorder = Recorder(path, "r", lambda record: None)
    recorder.begin(RUN, overwrite=False)
    recorder.write([CASE | fields])
    recorder.close()
    return Results.read(path).cases[0]


def test_a_metric_of_many_entries_is_recorded_whole(tmp_path):
    metrics = {"m": [n / 7 for n in range(100_000)]}
    assert written(tmp_path / "r.jsonl", metrics=plain(metrics))["metrics"] == metrics


def test_what_no_record_could_hold_is_cut_and_the_rest_is_kept(tmp_path, monkeypatch):
    deep, loop = [], []
    loop += [loop, loop]
    for _ in range(5000):
        deep = [deep]
    monkeypatch.setattr(lines, "MOST_LINE_BYTES", 5000)
    monkeypatch.setattr("ttprobe._contract.plain._MOST_ENTRIES", 10)
    cut = {"deep": deep, "loop": loop, "int": 10**5000, "range": range(10**12), "text": "x" * 9000}
    metrics = written(tmp_path / "r.jsonl", metrics=plain({**cut, "small": 1}))["metrics"]
    assert (metrics["small"], [name for name in cut if "(cut: " not in str(metrics[name])]) == (1, [])
    raw = json.loads("[" * 200 + "]" * 200)
    assert "(cut: nested" in str(written(tmp_path / "s.jsonl", other=raw)["other"])
