import json

import pytest
from click.testing import CliRunner

from ttprobe import Results
from ttprobe._system import plugins
from ttprobe._system.discovery import PLUGIN_GROUP, Entry
from ttprobe_report import command as report
from ttprobe_report.compare import command as compare


@pytest.fixture(autouse=True)
def own_state(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TTPROBE_STATE", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    """Only the bundled plugins that draw. A test may add to the list."""
    modules = "ttprobe_report", "ttprobe_profile", "ttprobe_tune"
    entries = [Entry(module, module, "ttprobe", "1", PLUGIN_GROUP) for module in modules]
    monkeypatch.setattr(plugins, "entry_points", lambda group: entries)
    return entries


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write records as a result file in the working directory, and return its name."""
    monkeypatch.chdir(tmp_path)

    def write(name, *records):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return name

    return write


@pytest.fixture
def read(write):
    return lambda *records: Results.read(write("read.jsonl", *records))


@pytest.fixture
def probe():
    """Call `probe report` or `probe compare`."""
    commands = {"report": report.command, "compare": compare.command}
    return lambda name, *words: CliRunner().invoke(commands[name], words, catch_exceptions=False)
