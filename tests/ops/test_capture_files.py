"""What `probe capture` writes from a journal, and what it refuses. Nothing here needs ttnn."""

import ast
import contextlib
import json
import resource
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from ttprobe import UsageError
from ttprobe._cli import cli
from ttprobe.plugin import Ended
from ttprobe_ops.capture import command
from ttprobe_ops.capture.journal import Capture, Description, Local
from ttprobe_ops.capture.probe_file import probe_file
from ttprobe_ops.capture.ranking import Entry, report
from ttprobe_ops.capture.reproducer import reproducer
from ttprobe_ops.capture.saving import Destination
from ttprobe_ops.layout import lines, literal
from ttprobe_ops.scripts.ending import was_at_its_end
from ttprobe_ops.scripts.journal import Journal
from ttprobe_ops.scripts.script import Script

ROOT = Path(__file__).parents[2]
ODD = 'a"""b\'\\N\n\r\x1b{values}\u2028 \udcff 模型 ' * 5
FORM = "ttnn.bfloat16, ttnn.TILE_LAYOUT, device, ttnn.DRAM_MEMORY_CONFIG"


def described(op="ttnn.exp", file=None, **requires):
    values = "{values}" if file else "torch.randn((32, 32))"
    return Description(
        op, [Local("x", f"upload({values}, {FORM})", file=file)], f"{op}(x)", requires, "32x32"
    )


def returned(journal, number, source, calls=1, left_out=None):
    flags = {"in_place": False, "gives_nothing": False, "left_out": left_out}
    journal.tell("returned", number=number, source=source, calls=calls, **flags)


@pytest.fixture
def captured(tmp_path):
    journal = Journal(tmp_path)
    ops = [described(l1_small_size="1024", grid="(2, 2)"), described(file="abc.pt"), described("ttnn.move")]
    for number, description in enumerate(ops):
        journal.tell("op", number=number, source=f"m.py:{number}", description=description)
        returned(journal, number, f"m.py:{number}", left_out="it frees" if number == 2 else None)
    returned(journal, 0, ODD, calls=0)
    journal.tell("replayed", calls=[[0, 10]])
    journal.tell("replayed", calls=[[0, 10]])
    journal.tell("left_out", op="ttnn.generic_op", source="m.py:7", reason=ODD)
    journal.tell("op", number=3, source="m.py:8", description=described("ttnn.log", mesh="(1, 2)"))
    with (tmp_path / "journal.jsonl").open("a") as file:
        file.write('["returned", {"numb')
    return Capture.read(tmp_path)


@pytest.fixture
def text(captured):
    return probe_file(captured, ODD, "mock:p150", ODD).text


def test_a_journal_that_was_cut_short_keeps_what_came_before(captured):
    assert {number: (op.calls, op.failed) for number, op in captured.ops.items()} == {
        0: (21, None),
        1: (1, None),
        3: (0, "the script ended in this op"),
    }
    assert captured.left_out["ttnn.move", "m.py:2", "it frees"] == 1
    assert not captured.ended


def test_the_users_text_stays_text(text):
    tree = ast.parse(text.encode())
    strings = [each.value for each in ast.walk(tree) if isinstance(each, ast.Constant)]
    assert strings.count(ODD) == 2  # a source, and the values' folder
    assert f"ttnn.generic_op at m.py:7: {ODD}" in strings
    assert ast.get_docstring(tree).startswith('The ops of a"""b\'\\N\\n')


@pytest.mark.parametrize("code", [literal(ODD), "f(a, b=[1, (2,)], c={'d': g('模型' * 3)})", "x[1:2]"])
def test_breaking_lines_keeps_the_meaning(code):
    broken = "\n".join(lines(code, f"{'n' * 80} = "))
    assert ast.dump(ast.parse(broken).body[0].value) == ast.dump(ast.parse(code).body[0].value)


def test_the_probe_and_its_reproducers_pass_ruff(captured, tmp_path):
    text = probe_file(captured, "m.py", "mock:p150", "m_values").text
    (tmp_path / "probe.py").write_text(text)
    for name in ("exp_1", "exp_2", "log_1"):
        alone = reproducer(text, name, "values")
        (tmp_path / f"{name}.py").write_text(alone.plain)
        (tmp_path / f"{name}_compared.py").write_text(alone.compared or "")
    for settings in (["--isolated"], ["--config", ROOT / "pyproject.toml"]):
        ruff = [sys.executable, "-m", "ruff", "check", "--no-cache", *settings, tmp_path]
        done = subprocess.run(ruff, capture_output=True, text=True, cwd=ROOT)
        assert done.returncode == 0, done.stdout


def test_a_reproducer_has_the_edits_and_nothing_of_ttprobe(text):
    edited = (
        text.replace("ttnn.exp(x)", "ttnn.exp(x, scale=SCALE)") + "\nBASE = 2\nSCALE = BASE\nUNUSED = 1\n"
    )
    first, second = reproducer(edited, "m.py:0", "v"), reproducer(edited, "exp_2", "v")
    assert "BASE = 2\n\nSCALE = BASE" in first.plain
    assert "ttnn.open_device(device_id=0, l1_small_size=1024)" in first.plain
    assert "expected = golden(ttnn.exp)(x, scale=SCALE)" in first.compared
    assert not any(word in first.compared for word in ("ttprobe", "replay", "UNUSED", "VALUES"))
    assert (first.values, second.values) == ([], ["exp_2.x.pt"])
    assert 'VALUES = Path(__file__).parent / "v"' in second.plain
    mesh = reproducer(text, "log", "v")
    assert ("open_mesh_device(ttnn.MeshShape(1, 2))" in mesh.plain, mesh.compared) == (True, None)


@pytest.mark.parametrize(("name", "message"), [("exp", "Name one: exp_1, exp_2"), ("log_2", "are: log_1")])
def test_an_unclear_op_is_refused(text, name, message):
    with pytest.raises(UsageError, match=message):
        reproducer(text, name, "v")


def record(op, calls, cycles, status="pass", **metrics):
    time = cycles and {"value": cycles, "unit": "cycles", "method": "simulated"}
    params = {"op": op, "source": "m.py:1", "calls": calls}
    return {"params": params, "status": status, "time": time, "metrics": metrics}


def test_the_report_ranks_by_time_times_calls():
    records = [record("slow", 1, 900), record("view", 5, None), record("often", 21, 100, "unchecked")]
    records[2]["metrics"] = {"no reference": "why"}
    made = report(records, {"slow": Entry([], 1, "m=1 k=2 n=3")}, ["this"], "probe")
    assert [(row["op"], row["total"], row["share"]) for row in made["tables"][0]["rows"]] == [
        ("often", 2100, "70.0%"),
        ("slow", 900, "30.0%"),
        ("view", None, None),
    ]
    assert "70% of 3,000 simulated cycles" in made["findings"][0]
    assert made["findings"][1:] == [
        "To tune slow: probe tune matmul.configs m=1 k=2 n=3",
        "often is unchecked: why.",
        "Not captured: this",
    ]
    assert report(records[1:2], {}, [], "probe")["findings"] == ["No op was timed, so there is no ranking."]


@pytest.mark.parametrize(
    ("source", "is_test"),
    [
        ("def test_a(device): pass", True),
        ("class TestA: pass", True),
        ("def test_a(): pass\ntest_a()", False),
        ("def test_a(): pass\nif __name__ == '__main__': pass", False),
        ("print(1)", False),
    ],
)
def test_a_file_of_tests_is_told_from_a_script(tmp_path, source, is_test):
    (tmp_path / "a.py").write_text(source, encoding="utf-8-sig")
    assert Script.read(f"{tmp_path}/a.py").is_test == is_test
    assert Script.read(f"{tmp_path}/a.py::test_a[x]").is_test


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["none.py"], "does not exist"),
        (["."], "is not a file"),
        (["broken.py"], "line 1"),
        (["wide.py"], "UTF-8"),
        (["a.py"], "a_probe.py already exists"),
        (["a.py", "--to", "b.py"], "b_values already exists"),
        (["a.py", "--to", "./a.py", "--overwrite"], "is the script itself"),
        (["a.py", "--to", "c.txt"], "must end in .py"),
        (["a.py", "--to", "none/c.py"], "no folder"),
        (["a.py", "--to", "torch.py"], "would hide"),
        (["a.py", "--to", "c.py", "--device", "mok"], "There is no device"),
        (["a.py", "--to", "c.py", "--timeout", "0"], "above 0"),
        (["a.py", "--grid", "8"], "no grid"),
        (["a_probe.py"], "is a captured probe"),
        (["a_probe.py", "--op", "exp_2"], "exp_2.x.pt, which is not beside"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_runs(tmp_path, monkeypatch, captured, words, message):
    monkeypatch.chdir(tmp_path)
    probe = probe_file(captured, "a.py", "mock:p150", "a_probe_values").text
    files = {"a.py": b"raise", "a_probe.py": probe.encode(), "broken.py": b"def", "b_values": b""}
    files["wide.py"] = "print(1)".encode("utf-16")
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    outcome = CliRunner().invoke(cli, ["capture", *words])
    assert (outcome.exit_code, message in outcome.stderr) == (2, True), outcome.output
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir() if each.suffix != ".jsonl"} == files


def test_a_file_that_appeared_meanwhile_is_not_overwritten(tmp_path):
    (tmp_path / "a.py").write_text("mine")
    with pytest.raises(UsageError, match="already exists"):
        Destination(tmp_path / "a.py").write("new", {})
    assert (tmp_path / "a.py").read_text() == "mine"


@contextlib.contextmanager
def room_for(size):
    """A write past that size of a file fails, as on a full disk."""
    handler, limits = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def contents(folder):
    return {path.relative_to(folder): path.is_dir() or path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("had_values", [True, False])
@pytest.mark.parametrize(("text_bytes", "values_bytes"), [(2000, 10), (10, 2000)])
def test_a_full_disk_leaves_the_old_capture_whole(tmp_path, text_bytes, values_bytes, had_values):
    for name, size in (("old", 5), ("small", 10), ("last", values_bytes)):
        (tmp_path / name).write_bytes(b"v" * size)
    (folder := tmp_path / "project").mkdir()
    Destination(folder / "p.py").write("old", {"a.pt": tmp_path / "old"} if had_values else {})
    before, new = contents(folder), {"a.pt": tmp_path / "small", "b.pt": tmp_path / "last"}
    with pytest.raises(UsageError, match="Cannot write"), room_for(1000):
        Destination(folder / "p.py", overwrite=True).write("#" * text_bytes, new)
    assert contents(folder) == before

    Destination(folder / "p.py", overwrite=True).write("new", new)
    assert {path.name for path in contents(folder)} == {"p.py", "p_values", "a.pt", "b.pt"}
    assert (folder / "p_values/a.pt").read_bytes() == b"v" * 10


def ends(journal):
    journal.tell("end", fault=None, expected=False, is_whole=True)


def fills_the_disk(journal):
    with room_for(1000):
        journal.tell("note", text="x" * 2000)
    ends(journal)


def loses_values(journal):
    with room_for(1000):
        journal.keep("a.pt", lambda: bytes(2000))
    ends(journal)


def loses_a_thread(journal):
    journal.tell("thread_died", error="ValueError")
    ends(journal)


@pytest.mark.parametrize(
    ("ending", "code", "said", "is_written"),
    [
        (ends, 0, "Wrote", True),
        (lambda journal: None, 1, "the script left Python before its end", True),
        (loses_a_thread, 1, "had a thread that raised ValueError", True),
        (fills_the_disk, 2, "could not be kept", False),
        (loses_values, 2, "could not be kept", False),
    ],
)
def test_only_a_whole_capture_exits_with_0(tmp_path, monkeypatch, ending, code, said, is_written):
    def record(module, arguments, **where):
        journal = Journal(Path(json.loads(arguments[0])["folder"]))
        journal.tell("start")
        journal.tell("op", number=0, source="m.py:1", description=described())
        returned(journal, 0, "m.py:1")
        ending(journal)
        return Ended("mock:p150", None)

    monkeypatch.setattr(command, "run_module", record)
    monkeypatch.chdir(tmp_path)
    Path("m.py").touch()
    result = CliRunner().invoke(cli, ["capture", "m.py"])
    assert (result.exit_code, said in result.output, Path("m_probe.py").exists()) == (code, True, is_written)


@pytest.mark.parametrize(
    ("source", "is_end"),
    [
        ("assert False", True),
        ("assert False\nprint('done')\nttnn.close_device(device)", True),
        ("try:\n    assert False\nfinally:\n    len([])", True),
        ("def check():\n    assert False\ndef other():\n    layer(x)\nif True:\n    check()", True),
        ("assert False\nlayer(x)", False),
        ("assert False\ny = x + x", False),
        ("for size in (1, 2):\n    len([])\n    assert False", False),
        ("def check():\n    assert False\ncheck()\nlayer(x)", False),
        ("def main():\n    if True:\n        assert False\n    layer(x)\nmain()", False),
    ],
)
def test_a_failed_check_cuts_a_script_short_unless_nothing_follows_it(tmp_path, source, is_end):
    (tmp_path / "m.py").write_text(source)
    with pytest.raises(AssertionError) as caught:
        runpy.run_path(str(tmp_path / "m.py"))
    assert was_at_its_end(caught.value.with_traceback(caught.tb.tb_next)) == is_end
