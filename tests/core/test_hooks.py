"""A probe's hooks are checked as it loads, and its needs as it is planned."""

import sys

import pytest

from support.site.host_devices import Host
from ttprobe import Param, Target, UsageError
from ttprobe._contract.errors import ContractError
from ttprobe._worker.planning import Planner
from ttprobe._worker.space import Space

P150 = Target("blackhole", (11, 10), 8, False, 1 << 20)


@pytest.mark.parametrize(
    ("top", "cause"),
    [
        ("def metrics(case): pass", r"metrics\(\) has a hook's name and no decorator"),
        ("@hookimpl\ndef metric(case): pass", "no such hook. Did you mean 'metrics'"),
        ("@hookimpl\ndef metrics(tensor): pass", "no argument 'tensor'. Did you mean 'tensors'"),
        ("@hookimpl\ndef metrics(case=None): pass", "gives 'case' a default"),
        ("@hookimpl\ndef metrics(*, case): pass", "as a plain argument"),
        ("@hookimpl\ndef metrics(**all): pass", "no argument 'all'"),
    ],
)
def test_a_slip_in_a_hook_is_named(load, top, cause):
    with pytest.raises(UsageError, match=cause):
        load(top)


@pytest.mark.parametrize("hook", ["setup_tensors", "build_op"])
def test_a_required_hook_is_asked_for(load, hook):
    with pytest.raises(ContractError, match=f"no {hook}"):
        load(**{hook: None})


def test_a_hook_takes_any_subset_and_may_be_cached(load):
    probe = load("import functools\n@hookimpl\n@functools.cache\ndef requires(target): return [target]")
    assert probe.call("requires", case=None, target=1) == [1]


def test_two_probes_never_share_a_hook(load):
    first, second = load(report="return 'first'"), load()
    assert (first.call("report", results=[]), second.call("report", results=[])) == ("first", None)


def plan(probe, declared=None, **params):
    planner = Planner(probe, Host(), Space(declared or {}, None), {"worker": P150, "eth": "no Ethernet"})
    return planner.plan({"dispatch": "worker", **params})


@pytest.mark.parametrize(
    "grid", ["(2, 3)", "'2X3'", "list(np.array([2, 3]))", "type('G', (), dict(x=2, y=3))"]
)
def test_a_set_up_is_plain_data(load, grid):
    planned = plan(load(requires=f"return {{'grid': {grid}, 'l1_small_size': np.int64(8)}}"))
    assert repr(planned.setup) == "Setup(dispatch='worker', grid=(2, 3), options={'l1_small_size': 8})"


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("return {'grid': (20, 2)}", "skip", "needs 20x2 cores, and this device has 11x10"),
        ("return {'grid': (12, 6)}", "skip", "gains a column with dispatch=eth"),
        ("raise Skip('too odd')", "skip", "too odd"),
        ("return {'grid': (0, 2)}", "error", "Give (columns, rows)"),
        ("return {'mesh': (1, 2)}", "skip", "needs a 1x2 mesh of 2 chips, and this device has 1"),
        ("return {'mesh': 2}", "error", "Give (rows, columns)"),
        ("return {'fabric': '1d'}", "error", "a fabric and no mesh"),
        ("return {'mesh': '1x2', 'fabric': 1}", "error", "Give a ttnn.FabricConfig"),
        ("return {'device_id': 1}", "error", "--device card:N"),
        ("return {'l1_small_size': object()}", "error", "must be a number"),
        ("return (2, 2)", "error", "must return a dict"),
        ("return 1 / 0", "error", "in requires: return 1 / 0]"),
    ],
)
def test_a_case_that_cannot_run_is_settled_in_the_plan(load, body, status, cause):
    planned = plan(load(requires=body))
    assert planned.status == status
    assert cause in planned.message


def test_a_mesh_of_one_chip_runs_on_any_device(load):
    planned = plan(load(requires="return {'mesh': '1x1', 'fabric': True}"))
    assert (planned.setup.mesh, planned.setup.fabric, planned.setup.options) == (None, None, {})


def test_a_dispatch_that_the_device_lacks_is_a_skip(load):
    assert plan(load(), dispatch="eth").message == "no Ethernet"


def test_an_input_file_is_part_of_the_id(load, tmp_path):
    probe, declared, path = load(), {"input": Param(None, file=True)}, tmp_path / "input.json"
    with pytest.raises(UsageError, match="cannot read that file: No such file"):
        plan(probe, declared, input=str(path))
    ids = []
    for content in "121":
        path.write_text(content)
        ids.append(plan(probe, declared, input=str(path)).id)
    assert ids[0] == ids[2] != ids[1]


def test_a_sibling_module_leaves_no_bytecode_in_the_folder(load, tmp_path, monkeypatch):
    (tmp_path / "sibling_of_a_probe.py").touch()
    monkeypatch.setattr(sys, "pycache_prefix", None)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    load("import sibling_of_a_probe")
    del sys.modules["sibling_of_a_probe"]
    assert not (tmp_path / "__pycache__").exists()
