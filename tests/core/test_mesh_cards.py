"""Which cards a mesh opens, locks and resets, on made-up boxes."""

import io
from types import SimpleNamespace

import pytest

from support.cards import bare_machine
from support.probes import at_n, source
from ttprobe._system.progress import StderrProgress
from ttprobe._ttnn.device import TtnnDevice
from ttprobe.plugin import Setup, run_module
from ttprobe_card import boards, pci
from ttprobe_card.device import Card
from ttprobe_ttsim.device import Ttsim

ADDRESSES = [f"0000:0{bus}:00.0" for bus in (1, 2, 3, 4)]
QUIETBOX_2 = [("p300c", "A"), ("p300c", "A"), ("p300c", "B"), ("p300c", "B")]
T3K = [("n300", serial) for serial in "ABCD"]
MIXED = [("p150a", "A"), ("n150", "B"), ("p150b", "C")]


@pytest.fixture
def plug(tmp_path, probe, monkeypatch):
    machine = bare_machine(tmp_path, probe, monkeypatch)
    monkeypatch.delenv("TT_MESH_GRAPH_DESC_PATH", raising=False)

    def plugged(cards):
        for node, (kind, serial) in enumerate(cards):
            machine.plug(node, ADDRESSES[node], tt_card_type=kind, tt_serial=serial)
        return machine

    return plugged


def opening(argument, mesh, folder):
    """The chips on offer, the cards that ttnn would see and the graph that it would get."""
    card = Card.several(argument)[0]
    card.install, card._sfpi = SimpleNamespace(root=folder), SimpleNamespace(environment={})
    card._take(StderrProgress(io.StringIO()))
    try:
        card.switch_to(Setup(mesh=mesh))
        environment = card.environment(Setup(mesh=mesh), folder)
        seen = environment["TT_VISIBLE_DEVICES"].split(",")
        assert [slot.address for slot in pci.all_slots() if boards.is_ours(slot)] == seen
        card.switch_to(Setup())
        assert sum(map(boards.is_ours, pci.all_slots())) == 1
        return card.mesh_chips(), list(map(ADDRESSES.index, seen)), environment["TT_MESH_GRAPH_DESC_PATH"]
    finally:
        card.release_claims()


@pytest.mark.parametrize(
    ("cards", "argument", "mesh", "chips", "seen"),
    [
        (QUIETBOX_2, "", (1, 2), 4, [0, 1]),
        (QUIETBOX_2, "", (2, 2), 4, [0, 1, 2, 3]),
        (QUIETBOX_2, "3", (1, 2), 2, [2, 3]),
        (T3K, "1", (1, 2), 2, [1]),
        (T3K, "0,2", (2, 2), 4, [0, 2]),
        (T3K, "", (1, 8), 8, [0, 1, 2, 3]),
        (MIXED, "", (1, 2), 2, [0, 2]),
        (MIXED, "2", None, 1, [2]),
    ],
)
def test_the_cards_of_a_mesh(plug, tmp_path, cards, argument, mesh, chips, seen):
    plug(cards)
    assert opening(argument, mesh, tmp_path) == (chips, seen, None)


def test_the_users_own_graph_and_visible_cards_hold(plug, tmp_path, monkeypatch):
    plug(QUIETBOX_2)
    (graph := tmp_path / "box.textproto").write_text("device_topology { dims: [ 2, 2 ] }")
    monkeypatch.setenv("TT_MESH_GRAPH_DESC_PATH", str(graph))
    assert opening("", (1, 2), tmp_path) == (4, [0, 1, 2, 3], str(graph))
    monkeypatch.setenv("TT_VISIBLE_DEVICES", "1")
    assert Card().mesh_chips() == 1


@pytest.mark.parametrize(
    ("name", "chips"),
    [
        ("libttsim_bh.so", 1),
        ("libttsim_bh_x86_64.so", 1),
        ("libttsim_wh_x32.so", 32),
        ("bh_x2/libttsim.so", 2),
    ],
)
def test_a_ttsim_library_has_the_chips_in_its_name(tmp_path, name, chips):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()
    assert Ttsim(str(tmp_path / name)).mesh_chips() == chips


@pytest.mark.slow
def test_a_mesh_has_the_cards_to_itself_and_a_hang_resets_them_all(probe, plug):
    box = plug(QUIETBOX_2)
    locking = f"""
import builtins, fcntl, os
builtins.locks = [open("{box.root}/" + card, "w") for card in os.environ["TT_VISIBLE_DEVICES"].split(",")]
for lock in builtins.locks:
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
"""
    meshes = {3: {"mesh": (2, 2), "fabric": "2d"}, 4: {"mesh": "1x2"}, 5: {"mesh": (2, 4)}}
    text = source(
        parameters="return {'n': [1, 2, 3, 4, 5]}",
        requires=f"return {meshes}.get(case.n)",
        build_op=at_n(3, "raise RuntimeError('TT_THROW @ a.cpp:1: NOC0 appears hung')"),
    )
    words = "run", probe.write("a.py", text), "--device", "host-card:0,2"
    proving = "import os; open('proved', 'x').write(os.environ['TT_VISIBLE_DEVICES'])"
    by_n = probe(*words, "--reset", env={"HOST_OPEN": locking, "HOST_PROVE": proving}).by("n")
    assert [by_n[n]["status"] for n in sorted(by_n)] == ["pass", "pass", "hang", "pass", "skip"]
    assert (by_n[3]["device"]["fabric"], by_n[4]["device"]["mesh"]) == ("FABRIC_2D", [1, 2])
    assert box.resets == [f"-r {' '.join(ADDRESSES)}"]
    assert (probe.folder / "proved").read_text() == ",".join(ADDRESSES)

    without_leave = probe(*words, "n=3,4")
    assert (without_leave.statuses, without_leave.stderr.count("may be hung")) == (["hang"], 1)


@pytest.mark.parametrize(
    ("cards", "device", "seen"),
    [(T3K, None, [0]), (T3K, "card:2", [2]), (T3K, "card:1,3", [1, 3]), (QUIETBOX_2, "card:3", [2, 3])],
)
def test_a_script_sees_just_the_cards_that_are_named_for_it(plug, tmp_path, monkeypatch, cards, device, seen):
    def prepare(card, python, progress):
        card.install, card._sfpi = SimpleNamespace(root=tmp_path), SimpleNamespace(environment={})

    plug(cards)
    monkeypatch.setattr(TtnnDevice, "prepare", prepare)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delenv("TTPROBE_DEVICE", raising=False)
    (tmp_path / "tell.py").write_text(
        f"import os; open({str(tmp_path / 'seen')!r}, 'w').write(os.environ['TT_VISIBLE_DEVICES'])"
    )
    ended = run_module("tell", device=device)
    assert (ended.device, ended.fault) == (f"card:{','.join(map(str, seen))}", None)
    assert (tmp_path / "seen").read_text().split(",") == [ADDRESSES[number] for number in seen]


def test_a_module_that_a_thread_runs_can_be_stopped(plug, tmp_path, monkeypatch):
    def prepare(card, python, progress):
        card.install, card._sfpi = SimpleNamespace(root=tmp_path), SimpleNamespace(environment={})

    plug(T3K)
    monkeypatch.setattr(TtnnDevice, "prepare", prepare)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "wait.py").write_text("import time; time.sleep(60)")
    assert run_module("wait", device="card:0", stop=lambda: True).fault == "was interrupted"
