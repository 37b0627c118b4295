"""What a profile concludes from launches that are written out here."""

import types

import pytest

from ttprobe_wolfpine.profile.bound import conclude
from ttprobe_wolfpine.profile.totals import Totals


def launch(ends, waits=4, call="noc_async_write_barrier", busy=lambda end: 10, **moved):
    """Each core's writer waits at one line, for one write at a time."""
    longest = max(ends.values())
    place = {"site": call, "processor": "writer", "waiting": "NoC writes", "in_flight": 1}
    return {
        "phases": (100, longest, 100),
        "ends": ends,
        "places": [
            place | {"cycles": sum(ends.values()), "critical": longest},
            place | {"waiting": None, "cycles": 0, "critical": 0},
        ],
        "engines": {},
        "bytes": moved,
        "tracks": [(core, "writer", [0, busy(end), 1, *[0, 0, 0] * waits]) for core, end in ends.items()],
    }


def profile(*launches):
    def line(site):
        return types.SimpleNamespace(path="/mine/writer.cpp", number=7, call=site)

    totals = Totals(types.SimpleNamespace(prepare=list, line=line))
    for each in launches:
        totals.add(each)
    return conclude(totals)


@pytest.mark.parametrize(
    ("change", "advised"),
    [
        ({"noc": 8192, "dram": 8192}, True),
        ({"waits": 1}, False),
        ({"call": "noc_async_writes_flushed"}, False),
        ({"call": "ncrisc_noc_nonposted_writes_flushed"}, False),
        ({"noc": 60 * 60_000}, False),
        ({"noc": 330_000, "dram": 330_000}, False),
    ],
)
def test_more_transfers_are_advised_only_where_they_could_help(change, advised):
    found = profile(launch({f"core ({x},0)": 1000 for x in range(60)}, **change))
    assert (found["bound"], "Give more writes" in (found["advice"] or "")) == ("writer", advised)


def test_programs_on_different_numbers_of_cores_are_not_uneven_work():
    both = {"core (0,0)": 1000, "core (1,0)": 1000}
    found = profile(launch(both, waits=1), launch({"core (0,0)": 5000}, waits=1))
    assert found["slowest_core"] == {"core": [0, 0], "cycles": 6000, "mean": 6000}
    assert (found["processors"][0]["waiting"], found["advice"]) == ({"NoC writes": 6000}, None)


def test_a_core_that_only_waits_longer_is_not_said_to_have_more_work():
    ends = {"core (0,0)": 1000, "core (1,0)": 3000}
    assert profile(launch(ends, waits=1))["advice"] is None
    assert "core (1,0) has more" in profile(launch(ends, waits=1, busy=lambda end: end // 10))["advice"]
