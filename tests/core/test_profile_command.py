"""`probe profile`, with instruments from an outside package on the host device."""

import json

import click
import pytest
from click.testing import CliRunner

from support.probes import source
from ttprobe._cli import cli, profile, run
from ttprobe._supervisor.instruments import PROFILERS
from views.profiles import op, sources, timeline
from views.profiles import profile as line_profile

PLUGIN = f"""
import json
from ttprobe import hookimpl
from ttprobe.plugin import Attachment, Detail, Instrument

class Steps(Instrument):
    name = "steps"
    def profiles(self, device): return device.name.startswith("host")
    def inspect(self, device, call): yield Detail("ops", {[op(status="fail")]!r})

class Cycles(Instrument):
    name = "cycles"
    def profiles(self, device): return device.name == "host"
    def inspect(self, device, call):
        yield Detail("profile", {line_profile()!r})
        yield Attachment("timeline.json", json.dumps({timeline(1, 1)!r}))
        yield Attachment("sources.json", json.dumps({sources()!r}))

@hookimpl
def instruments(): return [Steps, Cycles]
"""
VARIANTS = "return {'ours': lambda: 2 * tensors, 'lib': lambda: (device.spend(500), 2 * tensors)[1]}"


@pytest.fixture
def profiled(probe):
    probe.install("acme", {"theirs": PLUGIN}, plugins={"theirs": "theirs"})
    probe.write("p.py", source(build_op=VARIANTS))
    return lambda *words, device="host": probe("profile", "p.py", "--device", device, *words)


@pytest.mark.slow
def test_it_runs_the_profilers_and_writes_the_timeline(profiled, probe):
    done = profiled("n=1,2", "--timeline", "new/trace.json", "--out", "my results.jsonl")
    assert (done.code, done.results.runs[0]["with"]) == (0, ["cycles", "steps"])
    for expected in ("Profile: n=2 lib", "mlp.py:10", "The reader limits this", "ours is faster by 400"):
        assert expected in done.stdout
    assert "probe report 'my results.jsonl' --out profile.html" in done.stderr
    assert "There is a wrong op in 4 results." in done.stderr
    assert ("1 µs = 1 simulated cycle" in done.stderr, "wolfpine" in done.stderr) == (True, False)
    events = json.loads((probe.folder / "new/trace.json").read_text())["traceEvents"]
    names = [event["args"]["name"].partition(":")[0] for event in events if event["name"] == "process_name"]
    assert names == ["n=1 ours", "n=1 lib", "n=2 ours", "n=2 lib"]

    again = profiled("n=1,2", "--timeline", "again.json", "--out", "my results.jsonl", "--resume")
    assert again.stdout == done.stdout
    assert (probe.folder / "again.json").read_text() == (probe.folder / "new/trace.json").read_text()


@pytest.mark.slow
def test_a_sweep_too_large_for_a_table_still_shows_its_wrong_ops(probe):
    few_rows = "import ttprobe._cli.running\nttprobe._cli.running._MOST_ROWS = 1\n"
    probe.install("acme", {"theirs": PLUGIN + few_rows}, plugins={"theirs": "theirs"})
    done = probe("profile", probe.write("p.py", source()), "n=1,2", "--device", "host")
    assert (done.statuses, "Too many for a table" in done.stdout) == (["pass"] * 2, True)
    assert "mlp.py:10" in done.stdout


@pytest.mark.slow
def test_without_a_line_profile_it_says_where_to_get_one(profiled, probe):
    done = profiled("n=1", "--without", "cycles", "--timeline", "trace.json")
    assert (done.code, done.statuses, done.results.runs[0]["with"]) == (2, ["pass"] * 2, ["steps"])
    assert done.stderr.count("wolfpine also gives a profile by source line") == 1
    assert "no result has a timeline, so trace.json was not written" in done.stderr
    assert not (probe.folder / "trace.json").exists()


@pytest.mark.slow
def test_a_device_with_nothing_to_give_is_refused_before_it_runs(probe):
    only_ops = PLUGIN.replace('"steps"', '"by-op"').replace("[Steps, Cycles]", "[Steps]")
    only_ops += "import ttprobe._cli.profile\nttprobe._cli.profile._BY_OP = 'by-op'\n"
    probe.install("acme", {"theirs": only_ops}, plugins={"theirs": "theirs"})
    words = ("profile", probe.write("p.py", source()), "--out", "r.jsonl", "--device")
    refused = probe(*words, "host", "--timeline", "trace.json")
    assert refused.code == 2
    assert "no instrument gives one on host. Use --device wolfpine." in refused.stderr
    refused = probe(*words, "host-check")
    assert (refused.code, "No instrument profiles on host-check." in refused.stderr) == (2, True)
    assert [path.name for path in probe.folder.iterdir()] == ["p.py"]


@pytest.mark.parametrize(
    ("path", "said"),
    [
        (".", "Is a directory"),
        ("old.jsonl/trace.json", "Not a directory"),
        ("x" * 300, "File name too long"),
        ("old.jsonl", "is a result file, and the timeline would overwrite it"),
        ("./new.jsonl", "--timeline and --out both name"),
    ],
)
def test_a_timeline_that_cannot_be_written_is_refused_first(path, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.jsonl").write_text('{"type": "run"}\n')
    done = CliRunner().invoke(cli, ["profile", "absent.py", "--out", "new.jsonl", "--timeline", path])
    assert (done.exit_code, said in done.output) == (2, True)
    assert [each.name for each in tmp_path.iterdir()] == ["old.jsonl"]


def test_each_flag_of_run_means_the_same(monkeypatch):
    asked = []
    for module in (run, profile):
        monkeypatch.setattr(
            module, "execute", lambda options, work, strict: asked.append((options, strict)) or 130
        )
    flags = [param for param in run.command.params if isinstance(param, click.Option)]
    for flag in flags:
        value = [] if flag.is_flag else ["1/2" if flag.name == "shard" else "3"]
        for module in (run, profile):
            CliRunner().invoke(module.command, ["p.py", "n=1", flag.opts[0], *value], catch_exceptions=False)
    assert len(asked) == 2 * len(flags) > 40
    for (plain, strict), (profiling, also_strict) in zip(asked[::2], asked[1::2], strict=True):
        assert {*profiling.settings.with_} == {*(plain.settings.with_ or ()), PROFILERS}
        rest = [
            {**vars(each), "settings": {**vars(each.settings), "with_": 0}} for each in (plain, profiling)
        ]
        assert (rest[0], strict) == (rest[1], also_strict)
