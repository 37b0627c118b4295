"""Runs the real `probe` command in a subprocess, in folders of its own."""

import contextlib
import os
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil

from ttprobe import Results

HOST_SITE = Path(__file__).with_name("site")
_PERSONAL = (
    "TTPROBE_DEVICE",
    "TTPROBE_DISPATCH",
    "TTPROBE_TIMEOUT",
    "TTPROBE_COMMAND",
    "TTPROBE_PLUGINS",
    "TT_VISIBLE_DEVICES",
)
_MARK = "TTPROBE_TEST_FOLDER"


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str
    folder: Path

    @cached_property
    def path(self):
        """The result file that the command named."""
        named = re.search(r"(?:^|\(Pdb\) )Results: (.*?)\r?$", self.stderr, re.MULTILINE)
        assert named, f"no result file was named:\n{self.stderr}"
        return self.folder / named[1]

    @cached_property
    def results(self):
        return Results.read(self.path)

    @property
    def cases(self):
        return self.results.cases

    @property
    def statuses(self):
        return [record["status"] for record in self.cases]

    def by(self, name):
        """The case records by `variant`, or by the value of the parameter `name`."""
        return {
            record["variant"] if name == "variant" else record["params"][name]: record
            for record in self.cases
        }


class Cli:
    """`cli("run", "add.py", "--device", "host")` runs to its end and gives an `Outcome`."""

    def __init__(self, root):
        self.root = root
        self.folder = root / "work"
        self.state = root / "state"
        self.site = root / "site"
        for folder in (self.folder, self.site):
            folder.mkdir(parents=True)
        self.environment = {
            **{name: value for name, value in os.environ.items() if name not in _PERSONAL},
            "TTPROBE_STATE": str(self.state),
            "PYTHONPATH": os.pathsep.join(
                filter(None, [str(self.site), str(HOST_SITE), os.environ.get("PYTHONPATH")])
            ),
            "TT_SMI_RESET_COMMAND": "false",  # no test may reset a real card
            "COLUMNS": "200",
            _MARK: str(root),
        }

    def __call__(self, *words, env=None, timeout=120, input=None):
        stdin = subprocess.DEVNULL if input is None else subprocess.PIPE
        return self.finish(self.start(*words, env=env, stdin=stdin), timeout, input)

    def run(self, *words, **options):
        """`probe run` on the test-only `host` device."""
        return self("run", "--device", "host", *words, **options)

    def start(self, *words, env=None, command=(sys.executable, "-m", "ttprobe"), **popen):
        """A variable that is None in `env` is removed."""
        environment = {**self.environment, **(env or {})}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*command, *map(str, words)],
            cwd=self.folder,
            env={name: str(value) for name, value in environment.items() if value is not None},
            encoding="utf-8",
            **{**streams, **popen},
        )

    def finish(self, process, timeout=120, input=None):
        try:
            stdout, stderr = process.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            process.kill()
            raise AssertionError(f"still running after {timeout} s:\n{process.communicate()[1]}") from None
        assert "Traceback (most recent call last)" not in (stderr or "") or "--live" in process.args, stderr
        return Outcome(process.returncode, stdout or "", stderr or "", self.folder)

    def write(self, name, source):
        """Write a file, such as a probe, into the working directory. Returns its name."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
        return name

    def install(self, package, modules, *, probes=None, plugins=None):
        """Install a distribution: module name -> source, and entry point name -> module."""
        for name, source in modules.items():
            path = self.site / f"{name.replace('.', '/')}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
        info = self.site / f"{package.replace('-', '_')}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(
            "".join(
                f"[ttprobe.{group}]\n" + "".join(f"{name} = {module}\n" for name, module in points.items())
                for group, points in (("probes", probes), ("plugins", plugins))
                if points
            )
        )

    def processes(self):
        """The live processes that its commands started, however deep, known by their environment."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get(_MARK) == str(self.root):
                    found.append(process)
        return found

    def close(self):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()
