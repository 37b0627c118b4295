import pytest

from ttprobe import Skip, UsageError
from ttprobe.plugin import Setup
from ttprobe_sim.device import Sim


@pytest.mark.parametrize(
    ("name", "wanted", "opened"),
    [
        ("", None, (11, 10)),
        ("", (1, 1), (11, 10)),
        ("", (12, 6), (13, 10)),
        ("P150", None, (11, 10)),
        ("2x2", None, (2, 2)),
        ("4X2", (3, 2), (4, 2)),
        ("n150", None, (8, 8)),
        ("n150-2x2", None, (2, 2)),
    ],
)
def test_the_grid_is_the_boards_unless_a_case_needs_the_unharvested_chip(name, wanted, opened):
    assert Sim(name).settle(Setup(grid=wanted)).grid == opened


def test_an_n300_gains_a_row_with_eth_dispatch_and_a_blackhole_has_none():
    n300 = Sim("n300")
    assert [n300.settle(Setup(dispatch=each)).grid for each in ("worker", "eth")] == [(8, 7), (8, 8)]
    assert (n300.target("eth").arch, n300.target("eth").dram_banks) == ("wormhole", 12)
    with pytest.raises(Skip, match="sim:n300"):
        Sim().target("eth")


@pytest.mark.parametrize(("name", "largest"), [("", (13, 10)), ("p150", (11, 10)), ("2x2", (2, 2))])
def test_a_board_that_was_named_is_never_enlarged(name, largest):
    device = Sim(name)
    assert device.largest_grid(device.target("worker")) == largest


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("p15", "no board 'p15'"),
        ("0x2", "no board '0x2'"),
        ("14x10", "The most is sim:13x10"),
        ("3x2", "no grid of 6 cores. The next larger is sim:4x2"),
        ("n150-9x8", "No Wormhole has 9x8 cores. The most is sim:n150-8x8"),
        ("10x6", "The next larger is sim:10x7"),
    ],
)
def test_a_board_that_cannot_be_opened_is_refused_with_one_that_can(name, said):
    with pytest.raises(UsageError, match=said):
        Sim(name)
