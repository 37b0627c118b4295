"""Mistakes in compute kernels, and races between cores: the first hazard is the mistake, at its line."""

import re

import pytest

from support.kernels import line_of


@pytest.fixture(scope="module")
def compute(module_run):
    return module_run("compute_mistakes.py").by("mistake")


@pytest.fixture(scope="module")
def handshake(module_run):
    return module_run("handshake.py").by("mistake")


@pytest.fixture(scope="module")
def stream(module_run):
    return module_run("credits.py").by("mistake")


@pytest.mark.parametrize(
    ("mistake", "kind", "line", "said"),
    [
        ("no_acquire", "dst_not_acquired", "copy_tile(0, 0, 0)", "without tile_regs_acquire()"),
        ("no_commit", "dst_not_committed", "tile_regs_acquire", "no tile_regs_commit()"),
        ("no_regs_wait", "dst_not_waited", "pack_tile", "without tile_regs_wait()"),
        ("no_release", "dst_not_released", "tile_regs_wait", "no tile_regs_release()"),
        ("release_early", "dst_not_waited", "pack_tile", "Put the release after the last pack"),
        ("dst_8", "dst_index", "copy_tile(1, 0, b)", "only tiles 0 to 7"),
        ("pack_unwritten", "dst_unwritten", "pack_tile", "tile 2"),
        ("no_startup", "no_startup", "tile_regs_acquire", "compute_kernel_hw_startup()"),
        ("no_sfpu_init", "no_init", "recip_tile(0)", "Call recip_tile_init()"),
        ("other_init", "wrong_init", "copy_tile(0, 0, 0)", "on the set-up of add_init"),
        ("other_bcast", "wrong_init", "add_tiles_bcast", "another BroadcastType than bcast_init"),
        ("no_reconfig", "wrong_format", "copy_tile(1, 0, b)", "as bfloat16, but it holds bfloat8_b"),
        ("no_wait_front", "not_waited", "copy_tile(1, 0, b)", "cb_wait_front(1, 1)"),
        ("pop_early", "popped_early", "== POP_EARLY", "after the last use"),
        ("unset_argument", "unset_argument", "== UNSET_ARGUMENT", "argument 1"),
        ("push_early", "pushed_early", "== PUSH_EARLY", "after the page is written"),
        ("commit_early", "dst_not_acquired", "add_binary_tile(0", "Put the commit after the last use"),
        ("no_uninit", "no_uninit", "copy_tile(0, 0, 0)", "Call reduce_uninit()"),
    ],
)
def test_a_mistake_in_a_compute_kernel(compute, mistake, kind, line, said):
    first, *others = compute[mistake]["hazards"]
    assert compute[mistake]["status"] in ("fail", "hang")
    assert (first["kind"], first["source"]) == (kind, line_of("compute/math.cpp", line))
    assert said in first["message"]
    assert {each["kind"] for each in others} <= {"deadlock"}


@pytest.mark.parametrize(
    ("mistake", "kind", "line", "other_line", "said"),
    [
        (
            "no_ready_wait",
            "race",
            "== COUNT_LOW",
            "== LOGICAL",
            "Nothing on core (0,0) waits for semaphore 0",
        ),
        ("no_valid_wait", "not_landed", "(me - 1) * ROUNDS", "set_multicast", "waits for semaphore 1"),
        ("never_reset", "no_reset", "!= NO_VALID_WAIT", "set_multicast", "Reset it"),
        ("short_wait", "short_wait", "(Word)ready, 1)", "== LOGICAL", "Wait for all 2"),
        ("overshoot", "no_reset", "(Word)ready, 2);", "== LOGICAL", "have taken it to 4"),
        ("other_barrier", "other_noc", "== OTHER_BARRIER", "(round), page, BYTES", "the same NoC"),
        ("unseen_count", "multicast_count", "set_multicast", "set_multicast", "num_dests must be 2"),
        ("row_logical", "wrong_core", "== COUNT_LOW", "== COUNT_LOW", "worker_core_from_logical_core"),
        ("other_channel", "not_landed", "(me - 1) * ROUNDS", "(to, y + 1, page)", "can overtake it"),
        ("late_reset", "late_reset", "== LATE_RESET", "set_multicast", "Set it before the signal"),
        ("same_output", "race", "(me - 1) * ROUNDS", "2 * ROUNDS - 1", "core (1,0)"),
        ("two_reads", "overlapping_reads", "(round), page, BYTES", "== TWO_READS", "either may land last"),
        ("no_atomic_barrier", "ended_in_flight", "== LOGICAL", "== LOGICAL", "noc_async_atomic_barrier()"),
        ("unset_argument", "unset_argument", "== UNSET_ARG", "== UNSET_ARG", "given only 1"),
        ("count_low", "multicast_count", "== COUNT_LOW", "== COUNT_LOW", "num_dests must be 2"),
        ("corners", "multicast_corners", "== COUNT_LOW", "== COUNT_LOW", "in the wrong order"),
        ("logical", "stopped", "== LOGICAL", "== LOGICAL", "worker_core_from_logical_core"),
        ("other_noc", "other_noc", "(me - 1) * ROUNDS", "barrier(noc)", "was given NoC 0"),
    ],
)
def test_a_mistake_in_a_handshake(handshake, mistake, kind, line, other_line, said):
    first = handshake[mistake]["hazards"][0]
    assert handshake[mistake]["status"] in ("fail", "hang")
    assert (first["kind"], first["source"]) == (kind, line_of("handshake.cpp", line))
    assert said in first["message"] and line_of("handshake.cpp", other_line) in first["message"]


@pytest.mark.parametrize(
    ("mistake", "kind", "line", "said"),
    [
        ("credit_short", "race", "x + 1, y, slot", "has finished reading"),
        ("exact_wait", "missed_value", "wait((Word)sent", "noc_semaphore_wait_min()"),
        ("other_semaphore", "wrong_semaphore", "wait_min((Word)sent", "waits for semaphore 2"),
        ("long_read", "stray_write", "== LONG_READ", "64 bytes past the end"),
        ("short_pop", "short_pop", "cb_pop_front", "but waited for 2"),
    ],
)
def test_a_mistake_in_a_stream(stream, mistake, kind, line, said):
    first = stream[mistake]["hazards"][0]
    assert stream[mistake]["status"] == "fail"
    assert (first["kind"], first["source"]) == (kind, line_of("credits.cpp", line))
    assert said in first["message"]


def test_a_deadlock_counts_a_pop_that_is_still_queued(compute):
    waits = [each["message"] for record in compute.values() for each in record.get("hazards") or ()]
    queued = [each for each in waits if "still queued" in each]
    assert queued and all(re.search(r"for (room for )?1 page in", each) for each in queued)
    assert not any("holds only" in each for each in waits)


def test_right_kernels_pass_with_nothing_said(compute, handshake, stream):
    styles = [
        stream["none"],
        *(handshake[name] for name in ("none", "inline_flag", "atomic_flag", "by_transaction")),
    ]
    for record in (compute["none"], compute["none_again"], compute["own_sfpi"], *styles):
        assert (record["status"], record["message"]) == ("pass", None)


def test_fast_tilize_may_use_every_tile_in_an_fp32_kernel(run):
    (record,) = run("fast_tilize.py").cases
    assert (record["status"], record["message"]) == ("pass", None)


def test_a_kernel_prints_its_destination_registers(run):
    outcome = run("compute_mistakes.py", "mistake=none", "--live", env={"TT_METAL_DPRINT_CORES": "0,0"})
    (record,) = outcome.cases
    printed = re.search(r"Tile ID = 0\n.*TR1: (.*)", outcome.stderr)[1]
    assert record["status"] == "pass"
    assert list(map(float, printed.split())) == list(map(float, record["metrics"]["row"].split()))
