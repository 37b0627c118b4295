"""Kernels made to be bound by one thing are named so, and fixing the named line is what helps."""

import json
from pathlib import Path

import pytest

PROBES = Path(__file__).with_name("probes")
KERNELS = ("reader", "compute", "writer")


@pytest.fixture(scope="module")
def outcome(module_probe):
    words = "--device", "sim:2x2", "--out", "bounds.jsonl", "--timeline", "trace.json"
    return module_probe("profile", PROBES / "bounds.py", *words, timeout=900)


@pytest.fixture
def variants(outcome):
    assert set(outcome.statuses) == {"pass"}
    return lambda slow: {each["variant"]: each for each in outcome.cases if each["params"]["slow"] == slow}


@pytest.mark.parametrize("slow", KERNELS)
def test_the_bound_and_its_line_are_named(variants, slow):
    profile = variants(slow)["as_is"]["profile"]
    lines = (PROBES / f"kernels/bounds/{slow}.cpp").read_text().splitlines()
    source = next(f"{slow}.cpp:{number}" for number, line in enumerate(lines, 1) if "the slow line" in line)
    assert (profile["bound"], profile["lines"][0]["source"]) == (slow, source)
    assert source in profile["summary"]
    assert bool(profile["advice"]) == (slow != "compute")


@pytest.mark.parametrize("slow", KERNELS)
def test_fixing_the_named_line_helps_and_fixing_another_does_not(variants, slow):
    cycles = {name: record["time"]["value"] for name, record in variants(slow).items()}
    for fixed in KERNELS:
        gain = 1 - cycles[fixed] / cycles["as_is"]
        assert gain > 0.3 if fixed == slow else gain < 0.08, (fixed, cycles)


def test_small_programs_are_bound_by_their_launches(variants):
    many, one = variants("launch")["as_is"], variants("launch")["launch"]
    assert (many["profile"]["bound"], many["profile"]["programs"]) == ("launch", 4)
    assert one["profile"]["bound"] != "launch"
    assert one["time"]["value"] < 0.5 * many["time"]["value"]


def test_the_figures_add_up(outcome):
    for record in outcome.cases:
        profile, path = record["profile"], record["profile"]["critical_path"]
        assert profile["cycles"] == record["time"]["value"]
        assert sum(path[kernel] for kernel in KERNELS) == pytest.approx(
            record["time"]["kernel_cycles"], rel=0.02
        )
        assert profile["dram_bytes"] == profile["noc_bytes"] == 2 * 4 * 2048


def test_profiling_and_checking_change_no_cycle(run, variants):
    plain = run("bounds.py", "slow=launch", "--without", "sanitizer,guards").by("variant")
    assert [each["time"] for each in plain.values()] == [each["time"] for each in variants("launch").values()]


def test_the_timeline_has_the_slow_lines(outcome):
    events = json.loads((outcome.folder / "trace.json").read_text())["traceEvents"]
    waits = {(event["name"], event["args"]["waiting"]) for event in events if event["ph"] == "X"}
    assert {("reader.cpp:10", "NoC reads"), ("writer.cpp:10", "NoC writes")} <= waits


@pytest.fixture(scope="module")
def split(module_probe):
    words = "--device", "sim:4x1", "--out", "jobs.jsonl", "--timeline", "jobs.json"
    outcome = module_probe("profile", PROBES / "jobs.py", *words, timeout=900)
    assert list(outcome.statuses) == ["pass"]
    return outcome


def test_a_sender_and_its_receivers_are_apart_and_the_senders_work_leads(split):
    profile = split.cases[0]["profile"]
    assert {job["name"]: job["cores"] for job in profile["jobs"]} == {"A": [[0, 0]], "B": [[1, 0], [2, 0]]}
    first = profile["lines"][0]
    assert (first["source"], first["job"]) == ("jobs.cpp:11", "A")
    assert first["cycles"] == pytest.approx(first["critical"], rel=0.1)
    call = profile["calls"][0]
    assert (call["name"], call["cycles"]) == ("noc_async_read_barrier", first["cycles"])


def test_zones_cover_their_scopes_and_what_is_called_from_them(split):
    profile = split.cases[0]["profile"]
    zones = {zone["name"]: zone for zone in profile["zones"]}
    assert {(name, zone["source"], zone["job"]) for name, zone in zones.items()} == {
        ("send", "jobs.cpp:30", "A"),
        ("fetch", "jobs.cpp:9", "A"),
    }
    assert zones["send"]["cycles"] > zones["fetch"]["cycles"] > profile["lines"][0]["cycles"]
    events = json.loads((split.folder / "jobs.json").read_text())["traceEvents"]
    for name, zone in zones.items():
        drawn = [event["dur"] for event in events if event.get("cat") == "zone" and event["name"] == name]
        assert sum(drawn) == zone["cycles"]
