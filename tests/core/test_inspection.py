"""`probe list`, `show` and `doctor`, which open no device."""

import json

import pytest
from click.testing import CliRunner

from support.cli import HOST_SITE
from support.probes import source
from ttprobe import NotReady
from ttprobe._cli import cli
from ttprobe._system import discovery, plugins
from ttprobe._system.discovery import PROBE_GROUP, Entry

NO_TTNN = "Running a probe needs ttnn. Install it:\n  pip install ttnn"


def lack_ttnn(*_):
    raise NotReady(NO_TTNN)


@pytest.fixture
def check(probe, monkeypatch):
    """`probe list --check` in this process, where only the given probes are installed."""

    def check(**sources):
        probe.install("acme", sources)
        entries = [Entry(name, name, "acme", "1.0", PROBE_GROUP) for name in sources]
        monkeypatch.setattr(plugins, "entry_points", lambda *groups: entries)
        monkeypatch.setenv("PYTHONPATH", probe.environment["PYTHONPATH"])
        result = CliRunner().invoke(cli, ["list", "--check", "--json"], catch_exceptions=False)
        return result, [row["status"] for row in json.loads(result.stdout)]

    yield check
    discovery._find_spec.cache_clear()


@pytest.mark.slow
def test_list_check_names_each_broken_probe(check):
    result, statuses = check(
        p1=source(), p2="import os; os._exit(1)", p3=source(parameters="1 / 0"), p4=source("raise Skip('no')")
    )
    assert (result.exit_code, statuses) == (1, ["ok", "broken", "broken", "ok"])
    assert "p3 (package acme) cannot list its parameters: ZeroDivisionError" in result.stderr
    assert result.stderr.count("uninstall acme") == 2


def test_list_check_without_ttnn_says_what_is_needed(check, monkeypatch):
    monkeypatch.setattr("ttprobe._ttnn.install.find_ttnn", lack_ttnn)
    result, statuses = check(p1="raise ModuleNotFoundError(\"No module named 'ttnn'\")")
    assert (result.exit_code, statuses, result.stderr) == (2, ["unchecked"], f"Error: {NO_TTNN}\n")


def test_the_list_as_a_table():
    result = CliRunner().invoke(cli, ["list"])
    assert result.stdout.split()[:4] == ["id", "package", "version", "summary"]
    assert "matmul.cmm_sweep" in result.stdout


def test_a_misspelt_command():
    result = CliRunner().invoke(cli, ["lsit"])
    assert result.exit_code == 2
    assert "Did you mean 'list'?" in result.stderr


def test_show(probe):
    parameters = "return {'mode': Param('a', 'how to add', ('a', 'b')), 'cores': [target.grid]}"
    probe.write("a.py", source(parameters=parameters, cases="return [{'mode': 'b'}]"))
    outcome = probe("show", "a.py", "--device", "host", env={"HOST_OPEN": "1 / 0"})
    assert outcome.code == 0
    for text in ("Doubles.", "how to add (a, b)", "4x4", "dispatch", "it runs 1 case:\n\n  mode=b"):
        assert text in outcome.stdout


@pytest.mark.slow
def test_show_a_broken_probe(probe):
    outcome = probe("show", probe.write("a.py", "import absent"), "--device", "host")
    assert outcome.code == 1
    assert "No module named 'absent' [a.py:1" in outcome.stderr


@pytest.mark.parametrize(("device", "code"), [("host", 0), ("hots", 2)])
def test_doctor_exits_2_unless_the_default_device_can_run(monkeypatch, device, code):
    monkeypatch.syspath_prepend(HOST_SITE)
    monkeypatch.setattr("ttprobe_setup.doctor.find_ttnn", lack_ttnn)
    monkeypatch.setenv("TTPROBE_DEVICE", device)
    result = CliRunner().invoke(cli, ["doctor"], catch_exceptions=False)
    assert result.exit_code == code
    assert "pip install ttnn" in map(str.strip, result.stdout.splitlines())
    assert ("Did you mean 'host'?" if code else "host, because your settings name it") in result.stdout
