import json

import pytest
from click.testing import CliRunner

from ttprobe import Results
from ttprobe._cli import compare, report
from ttprobe._system import plugins
from ttprobe._system.discovery import PLUGIN_GROUP, Entry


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
def probe(monkeypatch):
    """Call `probe report` or `probe compare`, with only the bundled formats installed."""
    entry = Entry("formats", "ttprobe._views.formats", "ttprobe", "1", PLUGIN_GROUP)
    monkeypatch.setattr(plugins, "entry_points", lambda group: [entry])
    commands = {"report": report.command, "compare": compare.command}
    return lambda name, *words: CliRunner().invoke(commands[name], words, catch_exceptions=False)
