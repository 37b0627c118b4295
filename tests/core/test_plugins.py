"""Installed probes and plugins: a broken one is named, and the others still work."""

import json
import sys

import pytest

from support.probes import source
from ttprobe import UsageError
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._system import discovery
from ttprobe._system.discovery import select_probes
from ttprobe._system.plugins import discover

HOOK = "from ttprobe import hookimpl\nfrom ttprobe.plugin import Device\n@hookimpl\n"


@pytest.fixture
def install(probe, monkeypatch):
    """Install a package for this process too."""
    monkeypatch.syspath_prepend(probe.site)
    yield probe.install
    sys.modules.pop("theirs", None)
    discovery._find_spec.cache_clear()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("import absent", "No module named 'absent'"),
        ("import sys; sys.exit(1)", "SystemExit"),
        ("", "no hook of a plugin: choices(), commands(), "),
        (HOOK + "def device(): pass", "Did you mean 'devices'?"),
        (HOOK + "def observe(records): pass", "Did you mean 'record'?"),
        (HOOK + "def devices(): return [Device]", "subclasses of Device that have a name"),
        (HOOK + "def devices(): return [type('C', (Device,), {'name': 'Card'})]", "'card' is already taken"),
    ],
)
def test_a_broken_plugin_is_named_with_its_package(install, text, cause):
    install("acme", {"theirs": text}, plugins={"theirs": "theirs"})
    plugins = discover()[1]
    (problem,) = plugins.problems
    assert cause in problem
    assert problem.endswith("Fix or uninstall acme.")
    assert plugins.device_class("card").__module__ == "ttprobe_card.device"


def test_an_id_that_is_taken_stays_with_its_owner(install):
    install("acme", {}, probes={"matmul.cmm_sweep": "theirs", "acme.own": "theirs"})
    probes, plugins = discover()
    owners = {probe.id: probe.package for probe in probes}
    assert (owners["matmul.cmm_sweep"], owners["acme.own"]) == ("ttprobe", "acme")
    assert "Package acme claims the probe id 'matmul.cmm_sweep'" in plugins.problems[0]


def test_damaged_metadata_hides_no_other_probe(install, probe):
    install("acme", {})
    (probe.site / "acme-1.0.dist-info/entry_points.txt").write_bytes(
        b"[ttprobe.probes]\nacme.\xff\nacme.a = a"
    )
    assert {"acme.a", "matmul.cmm_sweep"} <= {probe.id for probe in discover()[0]}


def test_the_distributions_are_scanned_once(monkeypatch):
    scans = []
    monkeypatch.setattr("importlib.metadata.distributions", lambda: scans.append(1) or [])
    discover()
    assert scans == [1]


def test_an_observer_that_fails_is_switched_off(install):
    install("acme", {"theirs": HOOK + "def observe(record): 1 / 0"}, plugins={"theirs": "theirs"})
    plugins, notices = discover()[1], []
    for _ in range(2):
        plugins.observe({}, notices.append)
    assert len(notices) == 1
    assert "acme failed and is off for this run" in notices[0]


def test_selecting_probes():
    installed = [ProbeRef(name) for name in ("matmul.cmm_sweep", "matmul.fc1", "pool.kernel")]
    assert select_probes("MATMUL.*", installed) == installed[:2]
    for slip in ("matmul.cmm_swep", "cmm_sweep"):
        with pytest.raises(UsageError, match=r"Did you mean 'matmul\.cmm_sweep'"):
            select_probes(slip, installed)


@pytest.fixture
def acme(probe):
    modules = {
        "acme.__init__": "",
        "acme.good": source(),
        "acme.other": source(parameters="return {'m': [1, 2]}"),
        "acme.exits": "import sys; sys.exit(0)",
        "acme.slip": source("@hookimpl\ndef metric(): pass"),
        "acme.watch": HOOK + "def observe(record): open('seen', 'a').write(record['type'][0])",
    }
    ids = [name for name in modules if name not in ("acme.__init__", "acme.watch")]
    probes = {**{name: name for name in ids}, "acme.colon": "acme.good:main"}
    probe.install("acme-probes", modules, probes=probes, plugins={"watch": "acme.watch", "gone": "gone"})


def test_listing_imports_no_probe(probe, acme):
    listed = {row["id"]: row for row in json.loads(probe("list", "--json").stdout)}
    assert listed["acme.good"] == {
        "id": "acme.good",
        "package": "acme-probes",
        "version": "1.0",
        "summary": "Doubles.",
    }
    assert "acme.exits" in listed


@pytest.mark.slow
def test_a_glob_runs_the_sound_probes_among_broken_ones(probe, acme):
    outcome = probe.run("acme.*", "n=7")
    assert [(record["probe"][5:], record["status"]) for record in outcome.cases] == [
        ("colon", "error"),
        ("exits", "error"),
        ("good", "pass"),
        ("other", "pass"),
        ("other", "pass"),
        ("slip", "error"),
    ]
    assert "acme.slip (package acme-probes) does not load" in outcome.cases[-1]["message"]
    assert "The plugin 'gone' of package acme-probes is broken" in outcome.stderr
    assert (probe.folder / "seen").read_text() == "rss" + "c" * 6


@pytest.mark.slow
def test_listing_leaves_the_slow_imports_out(probe):
    imported = probe("list", env={"PYTHONPROFILEIMPORTTIME": 1}).stderr.split()
    assert "ttprobe._system.discovery" in imported
    assert not {"ttprobe._contract.messages", "numpy", "torch", "ttnn"}.intersection(imported)
