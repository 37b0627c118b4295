"""The scripts, in a copy of the checkout, with stand-ins for micromamba and pip that log their calls."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from ttprobe._system.paths import cache_dir

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

CHECKOUT = Path(__file__).resolve().parents[2]

# Stands in for every tool. A call that matches $FAIL fails; one that matches $KILL kills its caller.
TOOL = """#!/bin/bash
name=${0##*/}
[[ $1 == -I ]] && { [[ $name == python3.11 ]] && echo "$0"; exit; }
echo "$name $*" >>"$CALLS"
[[ $KILL && "$name $*" =~ $KILL ]] && kill -9 $PPID
[[ $FAIL && "$name $*" =~ $FAIL ]] && { echo "the index is down"; exit 1; }
case "$name $*" in
    "micromamba create"*) env=$5; mkdir -p "$env/lib/python3.12/site-packages/torch" ;;
    *" -m venv "* | "uv venv"*) env=${*: -1} ;;
    probe*) echo "$0 $*"; exit ;;
    *) exit 0 ;;
esac
mkdir -p "$env/bin"
for tool in python probe ruff mypy lint-imports pytest clang-{format,tidy}; do cp "$0" "$env/bin/$tool"; done
"""


class Machine:
    def __init__(self, home):
        self.home, self.checkout, self.bin = home, home / "my checkout", home / "bin"
        shutil.copytree(CHECKOUT / "scripts", self.checkout / "scripts")
        shutil.copy(CHECKOUT / "pyproject.toml", self.checkout)
        (home / "work").mkdir()
        self.bin.mkdir()
        for program in ["bash", "cksum", "cp", "cut", "dirname", "mkdir", "readlink"]:
            (self.bin / program).symlink_to(shutil.which(program))
        (self.bin / "python3").symlink_to(sys.executable)
        for tool in ["micromamba", "uv", "python3.11"]:
            (self.bin / tool).write_text(TOOL)
            (self.bin / tool).chmod(0o755)

    def start(self, script, *arguments, **variables):
        own = {"HOME": self.home, "PATH": self.bin, "CALLS": self.home / "calls"}
        own["TTPROBE_CACHE"] = os.environ["TTPROBE_CACHE"]
        command = [self.checkout / "scripts" / script, *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.home / "work", env=own | variables, **pipes)

    def run(self, script, *arguments, **variables):
        (self.home / "calls").write_text("")
        process = self.start(script, *arguments, **variables)
        self.stdout, self.stderr = process.communicate()
        return process.returncode

    def calls(self, word=""):
        return [line for line in (self.home / "calls").read_text().splitlines() if word in line]

    def change(self, name):
        with (self.checkout / name).open("a") as file:
            file.write("# changed\n")


@pytest.fixture
def machine(tmp_path):
    if tuple(map(int, (platform.libc_ver()[1] or "0").split("."))) < (2, 34):
        pytest.skip("the set-up refuses a system that ttnn's wheel does not run on")
    return Machine(tmp_path)


def test_the_lock_satisfies_pyproject():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    lines = (CHECKOUT / "scripts/requirements.lock").read_text().splitlines()[1:]
    locked = [line.split(" ;")[0].split("==") for line in lines]

    def expand(texts):
        for requirement in map(Requirement, texts):
            if requirement.name != "ttprobe":
                yield requirement
            else:
                for extra in requirement.extras:
                    yield from expand(project["optional-dependencies"][extra])

    unmet = [
        str(wanted)
        for wanted in expand([*project["dependencies"], "ttprobe[dev]"])
        if not any(name == wanted.name.lower() and version in wanted.specifier for name, version in locked)
    ]
    assert not unmet, "run scripts/lock"


@pytest.mark.slow
class TestSetUp:
    def test_it_happens_once_in_the_cache_and_works_through_a_link(self, machine):
        before = sorted(machine.checkout.rglob("*"))
        assert machine.run("probe", "list") == 0
        assert machine.stdout.startswith(str(cache_dir()))
        assert "conda-forge" in machine.stderr
        (machine.bin / "linked").symlink_to(machine.checkout / "scripts/probe")
        assert machine.run(machine.bin / "linked", "run", "x") == 0
        assert (machine.calls(), machine.stderr) == (["probe run x"], "")
        assert sorted(machine.checkout.rglob("*")) == before
        assert not list((machine.home / "work").iterdir())

    def test_a_changed_pyproject_redoes_only_the_editable_install(self, machine):
        machine.run("probe", "list")
        machine.change("pyproject.toml")
        machine.run("probe", "list")
        assert machine.calls() == [*machine.calls("--editable"), "probe list"] != ["probe list"]

    def test_a_changed_lock_keeps_the_environment_even_when_offline(self, machine):
        machine.run("probe", "list")
        machine.change("scripts/requirements.lock")
        assert machine.run("probe", "list", FAIL="--requirement") == 2
        assert machine.run("probe", "list") == 0
        assert machine.calls("--requirement")
        assert not machine.calls("micromamba")

    def test_a_killed_one_starts_again(self, machine):
        assert machine.run("probe", "list", KILL="--requirement") != 0
        assert not machine.calls("probe list")
        assert machine.run("probe", "list") == 0
        assert machine.calls("micromamba")

    def test_concurrent_calls_share_one(self, machine):
        calls = [machine.start("probe", "list") for _ in range(3)]
        assert [call.communicate()[0].endswith(" list\n") for call in calls] == [True] * 3
        assert len(machine.calls("micromamba")) == len(machine.calls("--editable")) == 1

    def test_the_cuda_build_comes_last_with_a_notice(self, machine):
        assert machine.run("probe", "list", FAIL=r"micromamba|\+cpu") == 0
        assert machine.calls("+cpu")
        assert "CUDA build" in machine.stderr

    def test_without_a_python_for_ttnn_list_works_and_run_tries_again(self, machine):
        assert machine.run("probe", "list", FAIL="^micromamba|^uv") == 0
        assert "-light/" in machine.stdout
        assert "the index is down" in machine.stderr
        machine.run("probe", "run", "--help")
        assert machine.calls() == ["probe run --help"]
        assert machine.run("test", FAIL="^micromamba|^uv") == 2
        assert machine.run("probe", "run", "x") == 0
        assert "-light/" not in machine.stdout

    def test_an_unwritable_cache_names_the_mend(self, machine, cache):
        cache.write_text("a file")
        assert machine.run("probe", "list") == 2
        assert "Set TTPROBE_CACHE" in machine.stderr

    def test_the_users_own_environment_is_used_as_it_is(self, machine, cache):
        assert machine.run("probe", "list", TTPROBE_PYTHON="python3.11") == 2
        assert "-m pip install -e" in machine.stderr
        shutil.copy(machine.bin / "uv", machine.bin / "probe")
        assert machine.run("probe", "list", TTPROBE_PYTHON="python3.11") == 0
        assert machine.calls() == ["probe list"]
        assert not cache.exists()

    def test_the_test_script_runs_every_check_or_pytest_alone(self, machine):
        machine.run("probe", "list")
        for program in ["cat", "find", "grep", "mktemp", "nice", "rm", "xargs"]:
            (machine.bin / program).symlink_to(shutil.which(program))
        for folder in ["plugins/sim/native", "tests/sim"]:
            (machine.checkout / folder).mkdir(parents=True)
        (machine.checkout / "plugins/sim/native/chip.cpp").touch()
        assert machine.run("test", FAIL="^mypy") == 1
        tools = [call.split()[0] for call in machine.calls()]
        tools.remove("clang-tidy")  # it runs beside the others
        assert tools == ["clang-format", "ruff", "ruff", "mypy", "lint-imports", "probe", "pytest"]
        assert machine.stderr.endswith("Failed: mypy\n")
        for arguments, passed in [(["--quick"], "-m not device and not slow"), (["-k", "x"], "-k x")]:
            machine.run("test", *arguments)
            (call,) = machine.calls()
            assert call.startswith("pytest") and call.endswith(passed)
