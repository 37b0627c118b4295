"""A QuietBox 2, made up: two p300 boards of two chips each. What is reset, who holds what, and closing."""

import io
import os
import signal
import time

import pytest

from support.cards import bare_machine
from support.probes import at_n, source
from ttprobe import NotReady
from ttprobe._system.progress import StderrProgress
from ttprobe._ttnn import clock
from ttprobe_card import mesh_graph, pci, telemetry
from ttprobe_card.device import Card

A0, A1, B0, B1 = ADDRESSES = [f"0000:0{bus}:00.0" for bus in (1, 2, 3, 4)]
NODES = dict(zip(ADDRESSES, (2, 3, 0, 1), strict=True))
QUIET = StderrProgress(io.StringIO())
CARD = ("--device", "host-card")


@pytest.fixture
def box(tmp_path, probe, monkeypatch):
    machine = bare_machine(tmp_path, probe, monkeypatch)
    for address, node in NODES.items():
        serial = "0000046131924037" if address in (A0, A1) else "000004613192402C"
        machine.plug(node, address, tt_card_type="p300c", tt_serial=serial, tt_fw_bundle_ver="19.4.2.0")
    return machine


@pytest.fixture
def take():
    """A card as a run takes it."""
    cards = []

    def taken(argument=""):
        cards.append(Card(argument))
        cards[-1]._take(QUIET)
        return cards[-1]

    yield taken
    for card in cards:
        card.release_claims()


@pytest.fixture
def forbid(box, monkeypatch):
    """As a device cgroup does: the node is there, and access(2) fails. File modes would not stop root."""
    closed, access = set(), os.access
    monkeypatch.setattr(os, "access", lambda path, mode: path not in closed and access(path, mode))
    return lambda *addresses: closed.update(box.node(NODES[address]) for address in addresses)


@pytest.mark.parametrize(
    ("version", "words"),
    [("3.0.9", "-r 2 3"), ("4.1.2", "-r 2 3"), ("4.2.0", f"-r {A0} {A1}"), ("10.0.0", f"-r {A0} {A1}")],
)
def test_a_reset_names_the_whole_board_as_this_tt_smi_reads_it(box, version, words):
    box.tt_smi("", version)
    Card("1").recover(True, QUIET)
    assert [sorted(line.split()) for line in box.resets] == [sorted(words.split())]


def test_a_set_command_can_name_the_nodes(box, monkeypatch):
    monkeypatch.setenv("TT_SMI_RESET_COMMAND", "tt-smi --own {node}")
    Card("2").recover(True, QUIET)
    assert box.resets == ["--own 0 1"]


@pytest.mark.parametrize("serial", ["0000046131924037", "FFFFFFFFFFFFFFFF"])
def test_a_board_whose_other_chip_is_open_is_never_reset(box, forbid, serial):
    box.set(NODES[A0], tt_serial=serial)  # a hung chip reads as all ones
    box.opened_by(NODES[A1], 4242)
    forbid(A1)
    with pytest.raises(NotReady, match=f"process 4242 has {A1}, which a reset of its board resets too, open"):
        Card("0").recover(True, QUIET)
    Card("1").recover(True, QUIET)
    assert box.resets == [f"-r {B0} {B1}"]


def test_only_the_cards_that_may_be_opened_are_counted(box, forbid, monkeypatch):
    forbid(A0, A1, B0)
    assert pci.usable_slot(0).address == B1
    monkeypatch.setenv("TT_VISIBLE_DEVICES", "0")
    Card().recover(True, QUIET)
    assert box.resets == [f"-r {B1}"]
    forbid(B1)
    assert pci.card_is_present()
    with pytest.raises(NotReady, match="You may not open"):
        pci.usable_slot(0)


def test_runs_take_free_boards_then_free_chips_then_wait_for_the_first(box, take):
    cards = [take() for _ in range(5)]
    assert [card.label for card in cards] == ["card:0", "card:2", "card:1", "card:3", "card:0"]
    cards[2].release_claims()
    assert take().label == "card:1"


def test_a_board_that_any_process_has_open_is_passed_over_unless_it_is_named(box, take):
    box.opened_by(NODES[A1], 4242)
    assert (take().label, take("1").label) == ("card:2", "card:1")


@pytest.mark.parametrize(
    ("board", "own", "chosen"),
    [
        ("p300a", None, "p150_mesh_graph_descriptor.textproto"),
        ("p300c", "1, 2", "p150_mesh_graph_descriptor.textproto"),
        ("p300c", "1, 1", "own"),
        ("", None, "p150_mesh_graph_descriptor.textproto"),
        ("p150a", "2, 2", None),
        ("n300", "2, 4", None),
    ],
)
def test_the_mesh_graph_is_of_one_chip(box, monkeypatch, board, own, chosen):
    box.set(NODES[A0], tt_card_type=board, **{"device/device": "0xb140"})
    (box.root / "own").write_text(f"mesh_descriptors {{ device_topology {{ dims: [ {own} ] }} }}")
    monkeypatch.setenv(mesh_graph.VARIABLE, str(box.root / "own") if own else "")
    path = mesh_graph.for_one_chip(pci.usable_slot(0), box.root)
    assert (path and os.path.basename(path)) == chosen


def test_a_dip_of_any_chips_clock_is_flagged(box, monkeypatch):
    monkeypatch.setenv(*telemetry.clock_environment(pci.all_slots()[:2]).popitem())
    monkeypatch.setattr(clock, "_READ_EVERY_SECONDS", 0)
    watch = clock.ClockWatch(rest_s=0)
    assert watch.fields(1350) == {}

    def after(first, second):
        box.set(NODES[A0], tt_aiclk=first)
        box.set(NODES[A1], tt_aiclk=second)
        watch.read()
        return watch.fields(1350)

    after(800, 800)  # idle, before the warm-up
    assert after(1350, 0xFFFFFFFF) == {"clock_mhz": [1350, 1350], "throttled": False}
    after(1350, 1206)
    assert after(1350, 1350) == {"clock_mhz": [1206, 1350], "throttled": True}


@pytest.mark.slow
def test_what_changes_a_time_is_recorded_compared_and_not_mixed(probe, box):
    words = "run", probe.write("a.py", source()), "n=1", *CARD
    limit = box.root / f"sys/bus/pci/devices/{A0}/hwmon/hwmon3/power1_max"
    limit.parent.mkdir(parents=True)
    limit.write_text("125000000\n")
    first = probe(*words, "--out", "a.jsonl")
    assert first.cases[0]["device"].items() >= {"board": "p300c", "power_limit": "125 W"}.items()
    capped = {"TT_METAL_TDP_LIMIT_WATTS": "75"}
    refused = probe(*words, "--out", "a.jsonl", "--resume", env=capped)
    assert "its TT_METAL_TDP_LIMIT_WATTS was not set, and is now 75" in refused.stderr
    box.set(NODES[A0], tt_fw_bundle_ver="19.5.0.0")
    second = probe(*words, env={**capped, "TT_METAL_LLK_ASSERTS": "1"})
    assert second.results.runs[0]["instruments"] == ["TT_METAL_LLK_ASSERTS"]
    compared = probe("compare", "a.jsonl", second.path).stdout
    assert all(word in compared for word in ("19.4.2.0", "19.5.0.0", "environment.TT_METAL_TDP_LIMIT_WATTS"))


def wait_for(path):
    deadline = time.monotonic() + 60
    while not path.exists():
        assert time.monotonic() < deadline, f"{path.name} never came"
        time.sleep(0.02)


BUSY = source(build_op="open('busy', 'w'); stall()")


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_run_keeps_its_board_from_others_and_closes_it_however_it_ends(probe, box, take, ending):
    closing = {"HOST_CLOSE": "import time; time.sleep(0.1); open('closed', 'x')"}
    process = probe.start("run", probe.write("a.py", BUSY), *CARD, env=closing)
    wait_for(probe.folder / "busy")
    assert take().label == "card:2"
    with pytest.raises(NotReady, match=f"another run of ttprobe has {A0}, which a reset of its board"):
        Card("1").recover(True, QUIET)
    process.send_signal(ending)
    probe.finish(process)
    wait_for(probe.folder / "closed")
    assert take().label == "card:0"


@pytest.mark.slow
def test_a_card_that_will_not_close_is_killed(probe, box):
    closing = {"HOST_CLOSE": "import time; open('tried', 'x'); time.sleep(600)", "HOST_CLOSING_SECONDS": 0.5}
    process = probe.start("run", probe.write("a.py", BUSY), *CARD, env=closing)
    wait_for(probe.folder / "busy")
    process.send_signal(signal.SIGINT)
    assert (probe.finish(process).code, probe.processes()) == (130, [])
    assert (probe.folder / "tried").exists()


@pytest.mark.slow
def test_a_first_open_that_fails_is_reset_once_and_only_with_leave(probe, box):
    words = "run", probe.write("a.py", source()), "n=1", *CARD
    wedged = {"HOST_OPEN": "import os; assert os.path.exists('freed'), 'Timed out'"}
    refused = probe(*words, env=wedged)
    assert (refused.code, box.resets) == (2, [])
    assert "or add --reset" in refused.stderr
    assert (probe(*words, "--reset", env=wedged).code, len(box.resets)) == (2, 1)
    box.tt_smi("touch freed")
    assert (probe(*words, "--reset", env=wedged).statuses, len(box.resets)) == (["pass"], 2)


@pytest.mark.slow
def test_the_runner_on_the_other_chip_stands_aside_for_a_reset(probe, box):
    holding = f"""
import builtins, os
builtins.node = open("{box.root}/dev/tenstorrent/" + str({NODES}[os.environ["TT_VISIBLE_DEVICES"]]))
"""
    hang = at_n(3, "raise RuntimeError('TT_THROW @ a.cpp:1: NOC0 appears hung')")
    os.mkfifo(probe.folder / "meet")
    meet = "case.n <= 2 and open('meet', 'rw'[case.n - 1]).close(); return np.ones(2)"
    words = probe.write("a.py", source(setup_tensors=meet, build_op=hang)), "n=1..6", "--reset"
    outcome = probe("run", *words, "--device", "host-card:0,1", env={"HOST_OPEN": holding})
    assert (sorted(outcome.statuses), len(box.resets)) == (["hang", *["pass"] * 5], 1)
    assert "Going on without" not in outcome.stderr
