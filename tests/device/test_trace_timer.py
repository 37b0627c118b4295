"""The card's timer, on a modelled clock. probes/tracing.py takes it through real traces on ttsim."""

import pytest

from ttprobe._ttnn.clock import CLOCK_FILES

PROBE = """
    import torch
    from modelled_card import CLOCK, device_work
    from ttprobe import Variant, Work, hookimpl, tt

    @hookimpl
    def parameters():
        return {"path": ["plain", "untraceable", "raises", "large", "small_region", "tires"]}

    @hookimpl
    def requires(case):
        return {"trace_region_size": 8192} if case.path == "small_region" else {}

    @hookimpl
    def setup_tensors(device):
        assert not CLOCK.traces and CLOCK.capturing is None
        return tt.upload(torch.ones(32, 32), device)

    @hookimpl
    def build_op(case, tensors):
        def call(*work, **options):
            return lambda: (device_work(*work, **options), tensors)[1]

        def raises():
            if CLOCK.capturing is not None:
                raise ValueError("the trace is not to blame")
            return tensors

        special = {"untraceable": call(5, reads_back=True), "raises": raises, "large": call(5, 4 << 20)}
        late = CLOCK.microseconds + 10_000
        special["tires"] = Variant(call(2), readback=lambda: torch.ones(4) + (CLOCK.microseconds > late))
        work = Work(2 * 32**3 * 2700, 512_000, cores=1, fidelity="HiFi2")
        slow = Variant(call(200), baseline=True, work=work)
        return {"special": special.get(case.path, call(2)), "slow": slow}

    @hookimpl
    def reference(case):
        return {"special": torch.ones(4)} if case.path == "tires" else {}
    """


@pytest.fixture(scope="module")
def outcome(module_probe, module_run):
    clock = {CLOCK_FILES: module_probe.folder / module_probe.write("tt_aiclk", "1100\n")}
    return module_run(module_probe.write("timed.py", PROBE), device="modelled-card", env=clock)


@pytest.fixture
def special(outcome):
    return {record["params"]["path"]: record for record in outcome.cases if record["variant"] == "special"}


def test_the_fixed_cost_of_a_replay_drops_out(special):
    time = special["plain"]["time"]
    assert (time["value"], time["unit"], time["method"]) == (pytest.approx(2), "us", "trace")
    assert time["stopped"] == "precision"


def test_a_low_clock_is_recorded_and_shown(outcome, special):
    time = special["plain"]["time"]
    assert (time["clock_mhz"], time["throttled"], time["realtime_profiler"]) == ([1100, 1100], True, False)
    assert "throttled: the chip's clock was under its full rate" in outcome.stdout


def test_an_untraceable_op_is_timed_eagerly_and_says_so(special):
    record = special["untraceable"]
    assert (record["time"]["value"], record["time"]["method"]) == (pytest.approx(5 + 11), "eager")
    assert "Reads are not supported during trace capture" in record["message"]


def test_an_exception_in_a_capture_is_the_variants_error(special):
    assert special["raises"]["status"] == "error"


def test_an_op_that_goes_wrong_while_it_is_timed_fails(special):
    assert (special["tires"]["status"], special["tires"]["time"]["value"]) == ("fail", pytest.approx(2))
    assert "wrong on the check after timing" in special["tires"]["message"]


def test_the_trace_region_grows_to_fit(outcome, special):
    assert [special[path]["time"]["value"] for path in ("large", "small_region")] == pytest.approx([5, 2])
    assert outcome.stderr.count("Opening the device again") == 2


def test_the_other_variant_is_timed_whatever_happens_to_one(outcome):
    slow = [record for record in outcome.cases if record["variant"] == "slow"]
    assert [record["time"]["value"] for record in slow] == pytest.approx([200] * 6)
    # 2,700 tile products of 32 cycles at 1,350 MHz are 64 us, and 512 kB at 512 GB/s are 1 us.
    assert slow[0]["roofline"] == pytest.approx(
        {
            "share": 0.32,
            "bound": "compute",
            "compute_floor": 64,
            "dram_floor": 1,
            "tflops": 0.884736,
            "gbps": 2.56,
        }
    )


def test_kernel_time_says_why_the_wheel_cannot(probe, run):
    outcome = run(
        probe.write("timed.py", PROBE), device="modelled-card", env={"TT_METAL_DEVICE_PROFILER": "1"}
    )
    assert outcome.code == 2
    assert "needs a Tracy-enabled build of tt-metal" in outcome.stderr


def test_kernel_time_keeps_its_flag_and_field(probe, run):
    outcome = run(
        probe.write("timed.py", PROBE), "path=plain", "--kernel-time", device="modelled-card:profiler"
    )
    assert [record["time"]["kernel_us"] for record in outcome.cases] == pytest.approx([2, 200])
    assert "measurements" not in outcome.cases[0]
    assert "kernel us" in outcome.stdout
    assert outcome.results.runs[0]["instruments"] == ["--with kernel-time"]
