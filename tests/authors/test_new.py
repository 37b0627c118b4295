import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from ttprobe._cli import cli
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe_setup import new

ALL_FORMS = [["a"], ["b", "--kernel"], ["c", "--package"], ["team." + "d" * 35, "--package", "--kernel"]]


@pytest.fixture
def write(probe, monkeypatch):
    monkeypatch.chdir(probe.folder)
    monkeypatch.delenv("TTPROBE_COMMAND", raising=False)
    return lambda *words: CliRunner().invoke(cli, ["new", *words])


def tree():
    return {str(path): path.is_file() and path.read_text() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("my-op", "my_op.py"),
        ("op.py", "op.py"),
        ("team.my_op", "team_my_op.py"),
        ("My Op2", "My_Op2.py"),
        ("my probes/new/op", "my probes/new/op.py"),
    ],
)
def test_a_name_becomes_an_importable_file(write, name, file):
    result = write(name)
    assert [path for path, content in tree().items() if content] == [file]
    assert shlex.split(result.stdout.splitlines()[-1]) == ["probe", "run", file]


@pytest.mark.parametrize("flags", [[], ["--package"]])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *(
            (name, "cannot name a probe")
            for name in ("", "..", "2d", "a..b", "__init__", 'a"b', "é", "a\x1b")
        ),
        *((name, "would shadow the module") for name in ("random", "torch.py", "ttprobe", "click")),
        ("team.class", "is a Python keyword"),
        ("x" * 300, "Shorten it"),
    ],
)
def test_a_bad_name_is_refused(write, name, cause, flags):
    result = write(name, *flags)
    assert (result.exit_code, tree()) == (2, {})
    assert cause in result.stderr


def test_a_package_may_not_take_an_installed_id_or_module(write, monkeypatch):
    monkeypatch.setattr(new, "installed_probes", lambda: ([ProbeRef("team.op", package="theirs")], []))
    assert "Package theirs already has a probe 'team.op'" in write("team.op", "--package").stderr
    assert "shadow the module 'ttprobe_matmul'" in write("matmul", "--package").stderr
    assert tree() == {}


@pytest.mark.parametrize(
    ("existing", "flags"),
    [("op.py", []), ("op_kernels/writer.cpp", ["--kernel"]), ("op/pyproject.toml", ["--package"])],
)
def test_nothing_is_overwritten(write, probe, existing, flags):
    probe.write(existing, "mine")
    before = tree()
    result = write("op", *flags)
    assert (result.exit_code, tree()) == (2, before)
    assert f"{existing} already exists" in result.stderr


def test_a_failed_write_leaves_nothing_behind(write, probe):
    probe.write("op/tests", "a file where a folder must go")
    before = tree()
    result = write("op", "--package")
    assert (result.exit_code, tree()) == (2, before)
    assert "Cannot create op/tests" in result.stderr


def test_the_next_commands_name_a_folder_and_the_program_as_it_was_called(write, monkeypatch):
    monkeypatch.setenv("TTPROBE_COMMAND", "scripts/probe")
    install, run, test = write("my-op", "--package").stdout.splitlines()[-3:]
    assert install.endswith(" -e ./my-op")
    assert run == "  scripts/probe run my_op"
    assert test.endswith(" -m pytest ./my-op")


@pytest.mark.slow
@pytest.mark.parametrize("check", [["check", "--extend-select", "B,E,F,I,UP"], ["format", "--check"]])
def test_what_is_written_satisfies_ruff(write, check):
    assert [write(*words).exit_code for words in ALL_FORMS] == [0] * len(ALL_FORMS)
    ruff = subprocess.run(
        [sys.executable, "-m", "ruff", *check, "--isolated"], capture_output=True, text=True
    )
    assert ruff.returncode == 0, ruff.stdout


@pytest.mark.slow
def test_a_package_installs_with_its_kernels_and_no_dependency(write, probe, install, python):
    write("team.my-op", "--package", "--kernel")
    before = python("-m", "pytest", "team.my-op")
    assert before.code != 0
    assert "pip install -e" in before.stdout

    install("team.my-op")
    assert "Requires-Dist" not in next(probe.site.glob("*.dist-info/METADATA")).read_text()
    kernels = os.listdir(probe.site / "ttprobe_team_my_op/my_op_kernels")
    assert sorted(kernels) == ["compute.cpp", "reader.cpp", "writer.cpp"]
    listed = {row["id"]: row for row in json.loads(probe("list", "--json").stdout)}
    assert listed["team.my_op"]["package"] == "ttprobe-team-my-op"
    assert "test_probe[team.my_op]" in python("-m", "pytest", "team.my-op", "--collect-only").stdout
