"""The arithmetic on recorded times: rooflines, and sums with their uncertainty."""

import pytest

from ttprobe import Target, Work, combine
from ttprobe._measure.roofline import roofline

P150 = Target("blackhole", (11, 10), 8, False, 0)


def linear(k, n, cores):
    return Work(2 * 192 * k * n, k * n * 1088 / 1024, cores=cores, fidelity="HiFi2")


@pytest.mark.parametrize(
    ("work", "compute_us", "dram_us", "bound"),
    [(linear(1280, 4608, 72), 11.4, 12.2, "dram"), (linear(5120, 1280, 60), 15.2, 13.6, "compute")],
)
def test_the_floors_of_vit_h(work, compute_us, dram_us, bound):
    figures = roofline(work, {"value": 20.0, "unit": "us"}, P150)
    assert (round(figures["compute_floor"], 1), round(figures["dram_floor"], 1)) == (compute_us, dram_us)
    assert (figures["bound"], figures["share"]) == (
        bound,
        pytest.approx(max(compute_us, dram_us) / 20, abs=0.003),
    )
    assert (figures["tflops"], figures["gbps"]) == pytest.approx((work.flops / 20e6, work.bytes / 20e3))


@pytest.mark.parametrize(("arch", "banks", "gbps"), [("blackhole", 7, 448), ("wormhole", 12, 288)])
def test_dram_follows_the_board(arch, banks, gbps):
    target = Target(arch, (8, 8), banks, False, 0)
    assert roofline(Work(bytes=gbps * 1e3), {"value": 2.0, "unit": "us"}, target)["share"] == pytest.approx(
        0.5
    )


def test_the_chips_of_a_mesh_share_the_work():
    work, time = linear(5120, 1280, 60), {"value": 20.0, "unit": "us"}
    figures = roofline(work, time, Target("blackhole", (11, 10), 8, False, 0, chips=2))
    assert (round(figures["compute_floor"], 1), round(figures["dram_floor"], 1)) == (7.6, 6.8)


def test_simulated_cycles_give_no_rate_per_second():
    figures = roofline(Work(2 * 32**3 * 110, fidelity="LoFi"), {"value": 64, "unit": "cycles"}, P150)
    assert figures == {"share": 0.25, "bound": "compute", "compute_floor": 16, "dram_floor": 0}


def test_uncertainties_add_in_quadrature():
    pair, x = (
        {"value": value, "unit": "us", "interval": [value - half, value + half]}
        for value, half in ((10, 0.3), (7, 0.4))
    )
    assert combine([pair], minus=[x]) == {
        "value": 3,
        "unit": "us",
        "text": "3.00 ± 0.50 us",
        "interval": pytest.approx([2.5, 3.5]),
    }


def test_times_in_different_units_do_not_combine():
    with pytest.raises(ValueError, match="one unit"):
        combine([{"value": 1, "unit": "us"}, {"value": 1, "unit": "cycles"}])
