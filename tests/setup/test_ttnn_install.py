import os
import shlex
import sys

import pytest

from ttprobe._contract.errors import NotReady
from ttprobe._ttnn import install
from ttprobe._ttnn.install import find_ttnn
from ttprobe.plugin import TtnnDevice


def interpreter(path):
    """A Python that has nothing installed but what lies in `path`: not even ttprobe."""
    path.mkdir(parents=True)
    python = path / "python"
    command = shlex.join(["env", f"PYTHONPATH={path}", sys.executable, "-S"])
    python.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    python.chmod(0o755)
    return str(python)


def add(site, module, distribution=None, record=""):
    (site / module).mkdir()
    (site / module / "__init__.py").write_text("raise SystemExit('imported')")
    if distribution:
        info = site / f"{distribution}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {distribution}\nVersion: 1.2\n")
        (info / "RECORD").write_text(record)


def wheel_host(site, binary_hash="abc"):
    python = interpreter(site)
    add(site, "ttnn", "ttnn", f"ttnn/_ttnn.so,sha256={binary_hash},4\n../../../bin/tt-run,sha256={site},9\n")
    (site / "ttnn" / "_ttnn.so").write_text("code")
    add(site, "torch", "torch")
    return python


def test_a_wheel_is_described_without_being_imported(tmp_path):
    python = wheel_host(site := tmp_path / "site-packages")
    add(site, "framework", "acme")
    found = find_ttnn(python, {"acme": "framework"})
    assert (found.package, found.root) == (site / "ttnn", site / "ttnn")
    assert found.folders["acme"] == site / "framework"
    assert (found.version, found.versions) == ("1.2", {"torch": "1.2", "acme": "1.2"})


def test_another_package_named_framework_is_not_taken_for_it(tmp_path):
    python = wheel_host(site := tmp_path / "site-packages")
    add(site, "framework")
    assert "acme" not in find_ttnn(python, {"acme": "framework"}).folders


def test_the_build_follows_the_wheel_and_not_the_host(tmp_path):
    here, there = wheel_host(tmp_path / "a/site-packages"), wheel_host(tmp_path / "b/site-packages")
    os.utime(tmp_path / "b/site-packages/ttnn/_ttnn.so", (1, 1))
    rebuilt = wheel_host(tmp_path / "c/site-packages", binary_hash="xyz")
    assert find_ttnn(here).build == find_ttnn(there).build != find_ttnn(rebuilt).build


def test_a_source_tree_is_the_root_and_a_rebuild_shows(tmp_path):
    python = interpreter(source := tmp_path / "tt-metal" / "ttnn")
    add(source, "ttnn")
    add(source, "torch", "torch")
    library = source.parent / "build/lib/libtt_metal.so"
    library.parent.mkdir(parents=True)
    library.write_text("code")
    before = find_ttnn(python)
    os.utime(library, (1, 1))
    assert before.root == source.parent
    assert find_ttnn(python).build != before.build


def ttnn_facts(monkeypatch, package, version, files=(), **more):
    for name, text in dict(files).items():
        (folder := install.own_root(package) / "tt_metal").mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    packages = {"ttnn": {"folder": str(package), "version": version, **more}}
    packages["torch"] = {"folder": "torch", "version": "2.9"}
    monkeypatch.setattr(install, "_ask", lambda *_: {"python_version": "3.12.1", "packages": dict(packages)})


@pytest.mark.parametrize("version", ["0.66.0", "0.74.0", "0.9.0", "0.70.0rc3"])
def test_an_old_wheel_is_refused_by_name_before_a_device_is_touched(tmp_path, monkeypatch, progress, version):
    ttnn_facts(monkeypatch, tmp_path / "site-packages/ttnn", version, record="files")
    with pytest.raises(NotReady, match=rf"needs ttnn 0.75.0 or newer.*version {version}.*\n.*pip install"):
        TtnnDevice().prepare("python", progress)


@pytest.mark.parametrize("version", ["0.75", "0.75.0", "0.100.0", "1.0.0"])
def test_a_wheel_from_the_oldest_on_is_taken(tmp_path, monkeypatch, version):
    ttnn_facts(monkeypatch, tmp_path / "site-packages/ttnn", version, record="files")
    assert find_ttnn().version == version


@pytest.mark.parametrize("version", ["unknown", "0.1.dev1+gabc", "0.65.0", "0.80.0"])
def test_a_source_build_is_dated_by_its_tree(tmp_path, monkeypatch, version):
    ttnn_facts(monkeypatch, tmp_path / "new/ttnn/ttnn", version, {"sfpi-version": "sfpi_version='7.67.0'"})
    assert find_ttnn().version == version
    for name, text in {"sfpi-version": "sfpi_version='7.35.3'", "sfpi-version.sh": ""}.items():
        ttnn_facts(monkeypatch, tmp_path / name / "ttnn/ttnn", version, {name: text})
        with pytest.raises(NotReady, match=r"needs ttnn 0\.75\.0 or newer.*Update tt-metal"):
            find_ttnn()


def test_the_users_runtime_root_is_honoured_and_checked(tmp_path, monkeypatch):
    python = wheel_host(tmp_path / "site-packages")
    monkeypatch.setenv("TT_METAL_RUNTIME_ROOT", str(tmp_path))
    with pytest.raises(NotReady, match="has no tt_metal folder"):
        find_ttnn(python)
    (tmp_path / "tt_metal").mkdir()
    assert find_ttnn(python).root == tmp_path


def test_missing_torch_is_named(tmp_path):
    python = interpreter(site := tmp_path / "site-packages")
    add(site, "ttnn", "ttnn")
    with pytest.raises(NotReady, match="pip install torch"):
        find_ttnn(python)


@pytest.mark.parametrize(
    ("system", "version", "advice"),
    [
        ("Darwin", "3.12.1", "Linux only, and this is Darwin"),
        ("Linux", "3.11.7", r"3\.10 and 3\.12 only, and this is 3\.11\.7"),
        ("Linux", "3.12.1", r"-m pip install '/.*\[sim\]'"),
    ],
)
def test_missing_ttnn_gets_advice_that_fits_the_machine(monkeypatch, system, version, advice):
    facts = {"system": system, "python_version": version, "packages": {}}
    monkeypatch.setattr(install, "_ask", lambda *_: facts)
    with pytest.raises(NotReady, match=advice):
        find_ttnn()


@pytest.mark.parametrize(("python", "cause"), [("no-such-python", "Cannot run"), ("false", "not a working")])
def test_what_is_not_a_python_is_refused(python, cause):
    with pytest.raises(NotReady, match=cause):
        find_ttnn(python)
