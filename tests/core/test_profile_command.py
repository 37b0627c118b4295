"""`probe profile`, with instruments from an outside package on the host device."""

import json

import click
import pytest
from click.testing import CliRunner

from support.probes import source
from ttprobe._cli import cli, run
from ttprobe.commands import Run
from ttprobe_ops.scripts.telling import is_script
from ttprobe_profile import command as profile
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
    assert ("1 µs = 1 simulated cycle" in done.stderr, "--device sim" in done.stderr) == (True, False)
    events = json.loads((probe.folder / "new/trace.json").read_text())["traceEvents"]
    names = [event["args"]["name"].partition(":")[0] for event in events if event["name"] == "process_name"]
    assert names == ["n=1 ours", "n=1 lib", "n=2 ours", "n=2 lib"]

    again = profiled("n=1,2", "--timeline", "again.json", "--out", "my results.jsonl", "--resume")
    assert again.stdout == done.stdout
    assert profiled("n=1,2", "--timeline", "again.json", "--out", "my results.jsonl", "--resume").code == 0
    assert (probe.folder / "again.json").read_text() == (probe.folder / "new/trace.json").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    "cut",
    [
        'trace["otherData"]["cut_at"] = 1200',
        'yield Remark("the timeline stops at cycle 1,200, for its size")',
    ],
)
def test_a_timeline_that_is_cut_short_is_not_called_whole(probe, cut):
    attach = f'yield Attachment("timeline.json", json.dumps({timeline(1, 1)!r}))'
    lines = [f"trace = {timeline(1, 1)!r}", cut, 'yield Attachment("timeline.json", json.dumps(trace))']
    plugin = PLUGIN.replace(attach, "\n        ".join(lines)).replace("Detail,", "Detail, Remark,")
    probe.install("acme", {"theirs": plugin}, plugins={"theirs": "theirs"})
    done = probe("profile", probe.write("p.py", source()), "n=1", "--device", "host", "--timeline", "t.json")
    assert (done.code, "Part of the timeline: t.json" in done.stderr) == (2, True)
    assert "from cycle 1,200" in json.loads((probe.folder / "t.json").read_text())["otherData"]["left_out"][0]
    assert "It stops at cycle 1,200" in probe("report", done.path, "--format", "html").stdout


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
    assert done.stderr.count("sim also gives a profile by source line") == 1
    assert "no result has a timeline, so trace.json was not written" in done.stderr
    assert not (probe.folder / "trace.json").exists()


@pytest.mark.slow
def test_a_device_with_nothing_to_give_is_refused_before_it_runs(probe):
    only_ops = PLUGIN.replace('"steps"', '"by-op"').replace("[Steps, Cycles]", "[Steps]")
    only_ops += "import ttprobe_profile.command\nttprobe_profile.command._BY_OP = 'by-op'\n"
    probe.install("acme", {"theirs": only_ops}, plugins={"theirs": "theirs"})
    words = ("profile", probe.write("p.py", source()), "--out", "r.jsonl", "--device")
    refused = probe(*words, "host", "--timeline", "trace.json")
    assert refused.code == 2
    assert "no instrument gives one on host. Use --device sim." in refused.stderr
    refused = probe(*words, "host-check")
    assert (refused.code, "No instrument profiles on host-check." in refused.stderr) == (2, True)
    assert [path.name for path in probe.folder.iterdir()] == ["p.py"]


@pytest.mark.parametrize(
    ("path", "said"),
    [
        (".", "Is a directory"),
        ("old.jsonl/trace.json", "Not a directory"),
        ("x" * 300, "File name too long"),
        ("old.jsonl", "is a result file"),
        ("p.py", "p.py already exists"),
        ("./new.jsonl", "--timeline and --out both name"),
    ],
)
def test_a_timeline_that_cannot_be_written_is_refused_first(path, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.jsonl").write_text('{"type": "run"}\n')
    (tmp_path / "p.py").write_text("mine")
    words = ["profile", "p.py", "--out", "new.jsonl", "--overwrite", "--timeline", path]
    done = CliRunner().invoke(cli, words)
    assert (done.exit_code, said in done.output) == (2, True)
    assert sorted(each.read_text() for each in tmp_path.iterdir()) == ["mine", '{"type": "run"}\n']


def test_each_flag_of_run_means_the_same(monkeypatch):
    asked = []
    monkeypatch.setattr(Run, "_execute", lambda run, work: asked.append(vars(run._options)) or 130)
    flags = [param for param in run.command.params if isinstance(param, click.Option)]
    for flag in flags:
        value = [] if flag.is_flag else ["1/2" if flag.name == "shard" else "3"]
        for module in (run, profile):
            CliRunner().invoke(module.command, ["p.py", "n=1", flag.opts[0], *value], catch_exceptions=False)
    assert len(asked) == 2 * len(flags) > 40
    for plain, profiling in zip(asked[::2], asked[1::2], strict=True):
        assert (plain["profile"], profiling) == (False, {**plain, "profile": True})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import ttnn", True),
        ("from ttprobe import tt\nfrom layers import *", True),
        ("import ttprobe\n@ttprobe.hookimpl\ndef biuld_op(): pass", False),
        ("def setup_tensors(): pass", False),
        ("from lender import build_op", False),
        ("from lender import *", False),
        ("from team.lender import *", False),
        ("def", False),
    ],
)
def test_a_file_is_a_script_unless_it_has_or_borrows_hooks(tmp_path, monkeypatch, text, expected):
    (tmp_path / "site/team").mkdir(parents=True)
    (tmp_path / "site/team/lender.py").write_text(source())
    monkeypatch.syspath_prepend(tmp_path / "site")
    for name, content in {"a": text, "lender": source(), "layers": "from a import *"}.items():
        (tmp_path / f"{name}.py").write_text(content)
    assert (is_script(f"{tmp_path}/a.py"), is_script(f"{tmp_path}/a.py::test_a")) == (expected, True)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["a.py", "--seed", "1"], "Put the script's own arguments after `--`"),
        (["a.py", "--device", "mock"], "computes nothing"),
        (["a.py", "--out", "a.py"], "is left as it is"),
        (["b.py::test_b"], "b.py does not exist"),
    ],
)
def test_a_wrong_call_of_a_script_is_refused_before_it_runs(probe, words, said):
    probe.write("a.py", "open('ran', 'w')")
    outcome = probe("profile", *words)
    assert (outcome.code, said in outcome.stderr, (probe.folder / "ran").exists()) == (2, True, False)
