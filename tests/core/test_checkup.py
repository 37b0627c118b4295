"""`probe doctor --card`: its judgement, on made-up records, and its file."""

import json
import platform

import pytest

from support.cards import bare_machine
from ttprobe_setup.anonymous import anonymous
from ttprobe_setup.checkup import judge


def findings(share=0.5, simulated=False, message=None, status="pass", **time):
    device = {"kind": "card", "simulated": simulated, "arch": "blackhole", "grid": [11, 10]}
    record = {
        "device": device,
        "status": status,
        "message": message,
        "time": {"value": 100 / share, "unit": "us", "clock_mhz": [1350, 1350], **time},
        "roofline": {"share": share, "compute_floor": 100, "dram_floor": 50},
    }
    cases = [{**record, "params": {"check": check}} for check in ("op", "kernel", "matmul")]
    return {finding.name: finding for finding in judge("card:0", cases, traces=True)}


def test_a_sound_card():
    found = findings()
    assert [(name, each.ok) for name, each in found.items()] == [
        (name, True) for name in ("open", "op", "kernel", "trace", "time")
    ]
    assert "200.0 us, and its floor is 100.0 us: 50% of the roofline, at 1350 MHz" in found["time"].text


@pytest.mark.parametrize(
    ("fault", "failed"),
    [
        ({"share": 1.2}, ["time"]),
        ({"share": 0.02}, ["time"]),
        ({"throttled": True}, ["time"]),
        ({"noisy": True}, ["time"]),
        ({"message": "cannot be traced, so a card times it eagerly"}, ["trace"]),
        ({"status": "fail"}, ["op", "kernel", "time"]),
    ],
)
def test_each_fault_is_found(fault, failed):
    assert [name for name, each in findings(**fault).items() if each.ok is False] == failed


def test_a_simulator_is_named_and_gives_no_time():
    found = findings(simulated=True)
    assert "(simulated)" in found["open"].text
    assert (found["time"].ok, "200" in found["time"].text) == (None, False)


def test_the_host_and_the_home_are_taken_out(monkeypatch):
    monkeypatch.setenv("HOME", "/home/zoë/")
    monkeypatch.setattr(platform, "node", lambda: "box.lab.example")
    said = {"log": ["-I/home/zoë/a on BOX (box.lab.example), sm.box_1", "/home/zoë2 boxes"], "box": 1}
    assert anonymous(said) == {"log": ["-I~/a on HOST (HOST), sm.HOST_1", "/home/zoë2 boxes"], "box": 1}


@pytest.mark.slow
def test_the_file_is_written_when_the_card_cannot_be_used(tmp_path, probe, monkeypatch):
    machine = bare_machine(tmp_path, probe, monkeypatch)
    machine.plug(0, "0000:01:00.0", tt_card_type="p150a")
    words = "doctor", "--card", "--device", "host-card:1", "--out", "bug.json"
    outcome = probe(*words, env={"HOME": tmp_path})
    text = (probe.folder / "bug.json").read_text()
    report = json.loads(text)
    assert (outcome.code, report["tt_smi"], report["chips"][0]["board"]) == (2, "6.2.1", "p150a")
    assert "There is no card 1" in report["checks"][0]["text"]
    assert str(tmp_path) in outcome.stdout
    assert str(tmp_path) not in text
    assert "Cannot make the new file bug.json" in probe(*words).stderr
