"""Finding, sharing and resetting cards, against a stand-in tt-smi and a made-up /dev and /sys."""

import io
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cards import bare_machine
from support.probes import at_n, source
from ttprobe import NotReady, UsageError
from ttprobe._supervisor.devices import default_device
from ttprobe._system.plugins import Plugins
from ttprobe._system.progress import StderrProgress
from ttprobe_card import pci, reset
from ttprobe_card.device import Card

FIRST, SECOND = "0000:01:00.0", "0000:c1:00.0"
LOCK_LINE = "Waiting for lock 'CHIP_IN_USE_0_PCIe' which is currently held by thread TID: 4243, PID: 4242"
CARD = ("--device", "host-card")


@pytest.fixture
def bare(tmp_path, probe, monkeypatch):
    return bare_machine(tmp_path, probe, monkeypatch)


@pytest.fixture
def machine(bare):
    """The driver numbers its two cards in another order than ttnn does."""
    bare.plug(1, FIRST)
    bare.plug(0, SECOND)
    return bare


def recover(card, may_reset=True):
    return card.recover(may_reset, StderrProgress(io.StringIO()))


def test_without_a_card_the_default_is_a_simulator_and_a_card_is_an_error(bare):
    assert default_device(Plugins())[0] == "sim"
    with pytest.raises(NotReady, match="no Tenstorrent card here"):
        Card().prepare("python", StderrProgress())


def test_a_card_without_a_driver_is_not_quietly_simulated(bare):
    bare.plug(0, FIRST, driver=False)
    assert default_device(Plugins())[0] == "card"
    with pytest.raises(NotReady, match="Load the tt-kmd driver"):
        Card().prepare("python", StderrProgress())


def test_where_sys_is_hidden_a_card_goes_by_its_number(bare):
    bare.plug(3, FIRST, links=False)
    assert pci.usable_slot(0) == pci.Slot(bare.node(3), "0")


@pytest.mark.parametrize(
    ("visible", "addresses"), [("1", [SECOND]), ("1, 0", [FIRST, SECOND]), ("c1:00.0", [SECOND]), ("", [])]
)
def test_tt_visible_devices_picks_and_renumbers(machine, monkeypatch, visible, addresses):
    monkeypatch.setenv("TT_VISIBLE_DEVICES", visible)
    assert [slot.address for slot in pci.visible_slots()] == addresses
    assert pci.card_is_present() == bool(addresses)


@pytest.mark.parametrize(
    ("visible", "argument", "cause"),
    [
        ("0,1", "2", "There is no card 2"),
        ("1", "1", rf"visible cards are 0 \({SECOND}\)"),
        ("5", "0", "TT_VISIBLE_DEVICES names '5'"),
        ("", "0", "hides every card"),
        ("0", "first", "id is a number"),
    ],
)
def test_a_card_that_is_not_there(machine, monkeypatch, visible, argument, cause):
    monkeypatch.setenv("TT_VISIBLE_DEVICES", visible)
    with pytest.raises(UsageError, match=cause):
        Card(argument).prepare("python", StderrProgress())


def test_a_simulator_setting_cannot_pass_for_a_card(machine, monkeypatch):
    monkeypatch.setenv("TT_METAL_SIMULATOR", "/somewhere")
    with pytest.raises(NotReady, match="TT_METAL_SIMULATOR is set"):
        Card().require(None)


def test_only_the_card_in_use_is_reset(machine, monkeypatch):
    monkeypatch.setenv("TT_VISIBLE_DEVICES", "1")
    machine.tt_smi(f'echo "$TT_VISIBLE_DEVICES" > "{machine.root}/saw"')
    with machine.node(1).open():
        assert recover(Card("0"))
    assert machine.resets == [f"-r {SECOND}"]
    assert (machine.root / "saw").read_text() == f"{SECOND}\n"


@pytest.mark.parametrize(("pid", "user"), [(4242, "process 4242"), (0, "a process outside this container")])
def test_a_card_that_another_user_has_open_is_never_reset(machine, pid, user):
    machine.opened_by(1, pid)
    with pytest.raises(NotReady, match=f"{user} has it open"):
        recover(Card())
    assert machine.resets == []


def test_two_cards_are_reset_one_after_the_other(machine):
    machine.tt_smi(f'mkdir "{machine.root}/busy" || exit 1; sleep 0.2; rmdir "{machine.root}/busy"')
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(recover, Card.several("0,1"))) == [True, True]


def test_a_card_whose_node_outlives_it_does_not_rename_the_others(machine):
    (machine.root / "sys/class/tenstorrent/tenstorrent!0/device").unlink()
    assert pci.all_slots() == [pci.Slot(machine.node(1), FIRST)]


def test_without_leave_nothing_is_reset(machine):
    with pytest.raises(NotReady, match=f"`tt-smi -r {FIRST}`, or add --reset"):
        recover(Card(), may_reset=False)
    assert machine.resets == []


def test_a_card_that_a_process_has_open_is_never_reset(machine):
    with machine.node(1).open(), pytest.raises(NotReady, match=f"process {os.getpid()} has it open"):
        recover(Card())
    assert machine.resets == []


def test_a_card_that_left_the_bus_is_not_mistaken_for_the_next(machine):
    card = Card()
    card.require(None)
    machine.node(1).unlink()
    with pytest.raises(NotReady, match=f"{FIRST} has dropped off the bus"):
        recover(card)
    assert machine.resets == []


def test_the_reset_command_can_be_set(machine, monkeypatch):
    monkeypatch.setenv("TT_SMI_RESET_COMMAND", "tt-smi --own {card}")
    recover(Card("1"))
    monkeypatch.setenv("TT_SMI_RESET_COMMAND", "tt-smi --all")
    recover(Card("1"))
    with machine.node(1).open(), pytest.raises(NotReady, match=f"has {FIRST}, which a command without"):
        recover(Card("1"))
    assert machine.resets == [f"--own {SECOND}", "--all"]


def test_a_reset_that_fails_or_never_ends(machine, monkeypatch):
    machine.tt_smi("echo 'no such flag' >&2; exit 2")
    with pytest.raises(NotReady, match="exited with 2: no such flag"):
        recover(Card())
    machine.tt_smi("sleep 600")
    monkeypatch.setattr(reset, "_RESET_SECONDS", 0.05)
    with pytest.raises(NotReady, match="did not end within"):
        recover(Card())


def test_the_lock_line_names_the_holder():
    assert (
        Card().holder(f"2026-01-01 10:00:00.000 | warning | UMD | {LOCK_LINE} (robust_mutex.cpp:1)")
        == "process 4242"
    )
    assert Card().holder("Opening user mode device driver") is None


@pytest.fixture
def hanging(probe, machine):
    return (
        probe.write("a.py", source(build_op=at_n(2, "stall()"))),
        *CARD,
        "--timeout",
        "2",
        "--out",
        "r.jsonl",
    )


@pytest.mark.slow
def test_a_hang_stops_the_run_until_it_is_resumed(probe, machine, hanging):
    outcome = probe("run", *hanging)
    assert (outcome.code, outcome.statuses, machine.resets) == (1, ["pass", "hang"], [])
    assert f"tt-smi -r {FIRST}" in outcome.stderr
    assert "--out r.jsonl --resume" in outcome.stderr
    assert probe("run", *hanging, "--resume").statuses == ["pass", "hang", "pass"]


@pytest.mark.slow
def test_with_leave_the_card_is_reset_proved_and_used_again(probe, machine, hanging):
    outcome = probe("run", *hanging, "--reset", env={"HOST_PROVE": "open('proved', 'x').close()"})
    assert (outcome.statuses, machine.resets) == (["pass", "hang", "pass"], [f"-r {FIRST}"])
    assert (probe.folder / "proved").exists()


@pytest.mark.slow
def test_a_reset_that_exits_0_and_did_not_work_stops_the_run(probe, machine, hanging):
    outcome = probe("run", *hanging, "--reset", env={"HOST_PROVE": "raise RuntimeError('1 + 1 is not 2')"})
    assert (outcome.statuses, len(machine.resets)) == (["pass", "hang"], 1)
    assert "does not work after its reset (RuntimeError: 1 + 1 is not 2)" in outcome.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "said",
    [
        "TIMEOUT: device timeout, potential hang detected",
        "TIMEOUT: device timeout in fetch queue wait, potential hang detected",
        "NOC0 appears hung",
    ],
)
def test_a_hang_that_ttnn_reports_is_a_hang(probe, machine, said):
    probe.write("a.py", source(build_op=at_n(2, f"raise RuntimeError('TT_THROW @ a.cpp:1: {said}')")))
    outcome = probe("run", "a.py", *CARD, "--reset")
    assert (outcome.statuses, len(machine.resets)) == (["pass", "hang", "pass"], 1)
    assert outcome.cases[1]["message"] == (
        f"ttnn: {said} while running op. To see what each core waits for, add --sanitize"
    )


@pytest.mark.slow
def test_a_dispatch_that_does_not_open_is_a_skip_and_no_cause_for_a_reset(probe, machine):
    words = probe.write("a.py", source()), "n=1", "dispatch=worker,eth", *CARD, "--reset"
    outcome = probe("run", *words, env={"HOST_OPEN": "assert setup.dispatch != 'eth', 'no cores'"})
    assert (outcome.code, sorted(outcome.statuses), machine.resets) == (0, ["pass", "skip"], [])
    assert "no cores). Use dispatch=worker" in outcome.by("dispatch")["eth"]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"l1_small_size": 16384}])
def test_a_card_that_a_crash_left_unusable_is_reset(probe, machine, options):
    machine.tt_smi("rm wedged")
    wedge = at_n(2, "open('wedged', 'w'); os._exit(1)")
    probe.write("a.py", source(build_op=wedge, requires=f"return {options}"))
    outcome = probe(
        "run", "a.py", *CARD, "--reset", env={"HOST_OPEN": "import os; assert not os.path.exists('wedged')"}
    )
    assert (outcome.statuses, len(machine.resets)) == (["pass", "crash", "pass"], 1)


@pytest.mark.slow
def test_a_busy_card_is_waited_for_and_never_reset(probe, machine):
    os.mkfifo(probe.folder / "lock")
    words = "run", probe.write("a.py", source()), *CARD, "--reset"
    env = {"HOST_OPEN": f"print({LOCK_LINE!r}); open('lock').read()"}
    outcome = probe(*words, "--wait", "0.1", env=env)
    assert (outcome.code, machine.resets, probe.processes()) == (2, [], [])
    assert "still held by process 4242 after 0.1 s" in outcome.stderr

    process = probe.start(*words, env=env)
    assert any("held by process 4242. Waiting up to 300 s" in line for line in process.stderr)
    (probe.folder / "lock").write_text("")
    assert probe.finish(process).code == 0


@pytest.mark.slow
def test_each_worker_sees_its_own_card_alone_and_a_hung_one_drops_out(probe, machine):
    os.mkfifo(probe.folder / "meet")
    setup = f"""
        is_first = os.environ["TT_VISIBLE_DEVICES"] == "{FIRST}"
        if case.n <= 2:
            open("meet", "r" if is_first else "w").close()
        return stall() if is_first else np.ones(2)
    """
    probe.write("a.py", source(setup_tensors=setup))
    outcome = probe("run", "a.py", "n=1..4", "--device", "host-card:0,1", "--timeout", "4")
    assert sorted((r["device"]["id"], r["status"]) for r in outcome.cases) == [
        ("0", "hang"),
        *[("1", "pass")] * 3,
    ]
    assert "--jobs is for simulators" in probe("run", "a.py", *CARD, "--jobs", "2").stderr


def on_card(address, statement):
    return {"HOST_OPEN": f"import os, time\nif os.environ['TT_VISIBLE_DEVICES'] == {address!r}: {statement}"}


@pytest.mark.slow
@pytest.mark.parametrize(("busy", "free"), [(FIRST, "1"), (SECOND, "0")])
def test_a_free_card_does_all_of_a_busy_ones_cases(probe, machine, busy, free):
    words = probe.write("a.py", source()), "--device", "host-card:0,1", "--wait", "0.1"
    outcome = probe("run", *words, env=on_card(busy, f"print({LOCK_LINE!r}); time.sleep(60)"))
    assert [(r["device"]["id"], r["status"]) for r in outcome.cases] == [(free, "pass")] * 3
    assert outcome.code == 0
    assert "Going on without host-card:" in outcome.stderr


@pytest.mark.slow
def test_an_unlike_card_is_left_out(probe, machine):
    words = probe.write("a.py", source()), "--device", "host-card:0,1"
    outcome = probe("run", *words, env=on_card(SECOND, "os.environ['HOST_GRID'] = '3x4'"))
    assert [record["device"]["id"] for record in outcome.cases] == ["0"] * 3
    assert "without host-card:1: it is a blackhole with 3x4 cores" in outcome.stderr


@pytest.mark.slow
def test_the_wait_for_a_lock_does_not_limit_the_opening_after_it(probe, machine):
    opening = f"print({LOCK_LINE!r}); time.sleep(0.6); print('starting firmware'); time.sleep(3)"
    words = probe.write("a.py", source()), "n=1", *CARD, "--wait", "2.5"
    assert probe("run", *words, env=on_card(FIRST, opening)).statuses == ["pass"]


@pytest.mark.slow
def test_a_search_goes_on_when_one_card_hangs_or_planning_crashes(probe, machine):
    probe.write(
        "a.py", source(build_op=at_n(3, "stall()"), requires="return {} if case.n != 5 else os._exit(1)")
    )
    outcome = probe("tune", "a.py", "n=1..6", "--device", "host-card:0,1", "--timeout", "2")
    wrong = {n: record["status"] for n, record in outcome.by("n").items() if record["status"] != "pass"}
    assert (wrong, len(outcome.cases)) == ({3: "hang", 5: "crash"}, 6)
    assert "The fastest of 6 cases" in outcome.stdout


@pytest.mark.slow
def test_instrumented_times_are_named_and_never_mixed_with_clean_ones(probe, machine):
    words = "run", probe.write("a.py", source()), "n=1", *CARD
    watched = probe(*words, "--out", "watched.jsonl", env={"TT_METAL_WATCHER": "1"})
    assert "Times will include the cost of TT_METAL_WATCHER." in watched.stderr
    refused = probe(*words, "--out", "watched.jsonl", "--resume", "--kernel-time")
    assert refused.code == 2
    assert "instrumented by TT_METAL_WATCHER, and would now be by --with kernel-time" in refused.stderr
    assert "TT_METAL_WATCHER" in probe("compare", probe(*words).path, "watched.jsonl").stdout


@pytest.mark.slow
def test_no_winner_is_named_until_all_finalists_are_measured(probe, machine):
    second_finalist_hangs = """
        with open("calls", "a") as calls:
            calls.write(".")
        if os.path.getsize("calls") == 5:
            stall()
        return lambda: 2 * tensors
    """
    probe.write("a.py", source(build_op=second_finalist_hangs))
    words = "tune", "a.py", *CARD, "--timeout", "2", "--out", "r.jsonl"
    stopped = probe(*words)
    assert "The fastest" not in stopped.stdout
    assert "To run the rest" in stopped.stderr
    assert "The fastest of 3 cases" in probe(*words, "--resume").stdout
