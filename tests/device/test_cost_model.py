"""A few published points of benchmarks/silicon. Cycles may move only with the cost model's revision."""

import pytest

from probes.test_silicon_points import FOLDER, POINTS, accuracy
from ttprobe_sim.device import COST_MODEL

CASES = {
    "dram.py": ["op=read banks=all noc=0 bytes=4096 count=16", "op=read banks=all noc=0 bytes=1024 count=64"],
    "noc.py": ["op=multicast pattern=inside area=2x2 bytes=64 count=1"],
    "subblocks.py": ["subblock=2x4 depth=1"],
    "launches.py": [
        f"kernels=all cores={cores} args={args} common=0 buffers=0 semaphores=0 "
        "groups=1 buffer_groups=1 cycles=0"
        for cores, args in (("one", 0), ("all", 1))
    ],
}
CYCLES = {
    3: {"dram.py": [1546, 2674], "noc.py": [400], "subblocks.py": [9538]},
    4: {"dram.py": [1546, 2674], "noc.py": [400], "subblocks.py": [9539], "launches.py": [1301, 5965]},
    5: {"dram.py": [1546, 2674], "noc.py": [400], "subblocks.py": [9539], "launches.py": [1301, 5965]},
}
"""By revision. Add one for a new revision, and never edit one."""
WORMHOLE = {5: 2501}
"""Likewise, of one point."""
COMPILED_BY = {"ttnn": "0.81.1", "sfpi": "7.87.0"}


@pytest.mark.parametrize("name", CASES)
def test_a_point_is_near_silicon_and_moves_only_with_the_revision(run, name):
    outcome = run(FOLDER / name, *(word for case in CASES[name] for word in ("--case", case)), device="sim")
    records = {accuracy.case_words(record["params"]): record for record in outcome.cases}
    points = {point.case: point for point in POINTS["blackhole"] if point.probe == name}
    found = [accuracy.estimate(points[case], records[frozenset(case.split())]) for case in CASES[name]]
    assert max(abs(each.error()) for each in found) <= accuracy.CLOSE, found
    assert COST_MODEL in CYCLES, f"Record this revision's cycles: {[each.cycles for each in found]}"
    # Other instructions take other cycles. tests/sim pins costs that no compiler can move.
    if COMPILED_BY.items() <= outcome.results.runs[0]["versions"].items():
        assert [each.cycles for each in found] == CYCLES[COST_MODEL][name], "Raise COST_MODEL in device.py"


def test_a_wormholes_point_does_too(run):
    case = CASES["dram.py"][0]
    outcome = run(FOLDER / "dram.py", "--case", case, device="sim:n150")
    found = accuracy.estimate(
        next(each for each in POINTS["wormhole"] if each.case == case), outcome.cases[0]
    )
    assert abs(found.error()) <= accuracy.CLOSE, found
    if COMPILED_BY.items() <= outcome.results.runs[0]["versions"].items():
        assert found.cycles == WORMHOLE[COST_MODEL], "Raise COST_MODEL in device.py"
