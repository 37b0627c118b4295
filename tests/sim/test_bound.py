"""What a profile concludes from launches that are written out here."""

import types

import numpy as np
import pytest

from ttprobe_sim.device import Sim
from ttprobe_sim.profile.bound import conclude
from ttprobe_sim.profile.totals import Totals


def at(line, cycles, critical=0, waiting="", call="", processor="writer", waits=1):
    place = {"site": (call, (line,)), "processor": processor, "waiting": waiting}
    return place | {"in_flight": 1, "most_waits": waits if waiting else 0}, cycles, critical


def core(*rows, traffic=("writes",), matrix=0):
    return types.SimpleNamespace(rows=rows, traffic=traffic, matrix=matrix)


def profile(*launches, **moved):
    """A launch is a list of cores, from (0,0) along x."""
    words, written = [], []
    for cores in launches:
        places, sampled = [], []
        for x, each in enumerate(cores):
            processors = {}
            for name in {place["processor"] for place, _, _ in each.rows}:
                first, end = len(words), 0
                for place, cycles, critical in each.rows:
                    if place["processor"] == name:
                        words += [len(places), cycles, critical]
                        places.append(place)
                        end += cycles
                processors[name] = {"totals": (first, len(words)), "end": end, "traffic": each.traffic}
            engines = {"matrix": each.matrix}
            sampled.append({"name": f"core ({x},0)", "engines": engines, "processors": processors})
        longest = max(each["end"] for one in sampled for each in one["processors"].values())
        written.append(
            {"phases": (100, longest, 100), "sampled": {"cores": sampled, "places": places, "bytes": moved}}
        )

    def line(site):
        return types.SimpleNamespace(path="/mine/k.cpp", number=site[1][0], call=site[0] or None)

    totals = Totals(types.SimpleNamespace(prepare=list, line=line, frames=lambda site: []), np.array(words))
    for each in written:
        totals.add(each)
    return conclude(totals, Sim().target("worker"))


def writers(*ends, waits=1, call="noc_async_write_barrier", busy=lambda end: 10):
    """Each waits at one line, for one write at a time. The first of the slowest is the critical path."""
    return [
        core(
            at(7, end - busy(end), end * (x == ends.index(max(ends))), "NoC writes", call, waits=waits),
            at(7, busy(end), call=call),
        )
        for x, end in enumerate(ends)
    ]


def jobs(found):
    return {job["name"]: [x for x, _ in job["cores"]] for job in found.get("jobs", [])}


@pytest.mark.parametrize(
    ("change", "moved", "advised"),
    [
        ({}, {"noc": 8192, "dram": 8192}, True),
        ({"waits": 1}, {}, False),
        ({"call": "noc_async_writes_flushed"}, {}, False),
        ({"call": "ncrisc_noc_nonposted_writes_flushed"}, {}, False),
        ({}, {"noc": 60 * 60_000}, False),
        ({}, {"noc": 330_000, "dram": 330_000}, False),
    ],
)
def test_more_transfers_are_advised_only_where_they_could_help(change, moved, advised):
    found = profile(writers(*[1000] * 60, **{"waits": 4} | change), **moved)
    assert (found["bound"], "Give more writes" in (found["advice"] or "")) == ("writer", advised)


def test_programs_on_different_numbers_of_cores_are_not_uneven_work():
    found = profile(writers(1000, 1000), writers(5000))
    assert found["slowest_core"] == {"core": [0, 0], "cycles": 6000, "mean": 6000}
    assert (found["processors"][0]["waiting"], found["advice"]) == ({"NoC writes": 5980}, None)
    assert "jobs" not in found


def test_a_core_that_only_waits_longer_is_not_said_to_have_more_work():
    assert profile(writers(1000, 3000))["advice"] is None
    assert "core (1,0) has more" in profile(writers(1000, 3000, busy=lambda end: end // 10))["advice"]


def test_a_sender_is_not_averaged_with_its_receivers_and_their_wait_does_not_lead():
    sender = core(
        at(3, 600, 400, "NoC reads", "barrier"), at(4, 300, 50, call="send"), traffic=["multicasts"]
    )
    receivers = [core(at(8, 900, news, "semaphore 1", "wait"), at(9, 100)) for news in (550, 0, 0)]
    found = profile([sender, *receivers])
    assert jobs(found) == {"A": [0], "B": [1, 2, 3]}
    assert [(line["source"], line["job"], line["cycles"]) for line in found["lines"]] == [
        ("k.cpp:3", "A", 600),
        ("k.cpp:4", "A", 300),
        ("k.cpp:8", "B", 900),
        ("k.cpp:9", "B", 100),
    ]
    assert "in job A, on core (0,0), 67% of its time is barrier at k.cpp:3" in found["summary"]
    assert found["slowest_core"]["mean"] == 1000


@pytest.mark.parametrize(
    ("other", "is_apart"),
    [
        (core(at(1, 100), at(2, 900, 0, "NoC writes"), at(5, 20)), False),  # it pads an edge
        (core(at(1, 50), at(2, 450, 0, "NoC writes")), False),  # it has fewer tiles
        (core(at(1, 100), at(2, 900, 0, "NoC writes"), at(5, 3), traffic=["writes", "multicasts"]), True),
        (core(at(1, 100), at(2, 1, 0), at(6, 900, 0, "semaphore 0")), True),
        (core(at(1, 10), at(2, 900, 0, "NoC writes"), at(5, 90)), True),
        (core(at(1, 5), traffic=[]), True),  # it returns at once
    ],
)
def test_what_makes_another_job(other, is_apart):
    usual = [core(at(1, 100, 100 * first), at(2, 900, 900 * first, "NoC writes")) for first in (1, 0)]
    assert jobs(profile([*usual, other])) == ({"A": [0, 1], "B": [2]} if is_apart else {})


def test_each_kernel_has_its_own_jobs():
    """Four kinds of cores are two readers, two writers and one compute kernel."""
    cores = [
        core(
            at(10 + x % 2, 1000, 1000 * (x == 0), processor="reader"),
            at(20 + x // 2, 800),
            at(30, 500, processor="math"),
            *[at(31, 400, waiting="the unpacker", processor="math")] * (x == 3),
            matrix=400,
        )
        for x in range(4)
    ]
    found = profile(cores)
    assert sorted(jobs(found).values()) == [[0, 1], [0, 1, 2, 3], [0, 2], [1, 3], [2, 3]]
    assert [each["name"] for each in found["jobs"][-1]["processors"]] == ["math"]
    assert [(each["name"], each["busy"]) for each in found["processors"]] == [
        ("reader", 1000),
        ("writer", 800),
        ("math", 500),
    ]


def test_a_core_without_a_compute_kernel_does_not_thin_the_engines_share():
    found = profile([core(at(1, 1000, 1000, processor="math"), matrix=900), core(at(2, 1000))])
    assert found["engines"]["matrix"] == 0.9


def test_a_call_is_summed_over_its_lines():
    rows = (
        at(1, 100, 100, call="read"),
        at(2, 300, 300, call="read"),
        at(3, 350, 350, call="push"),
        at(4, 250),
    )
    calls = profile([core(*rows)])["calls"]
    assert [(each["name"], each["cycles"], each["share"]) for each in calls] == [
        ("read", 400, 0.4),
        ("push", 350, 0.35),
    ]
