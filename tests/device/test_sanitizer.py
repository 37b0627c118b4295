"""Classic mistakes in real kernels: each is caught, with its line. A right kernel beside them passes."""

import re

import pytest

from support.kernels import line_of


@pytest.fixture(scope="module")
def one_core(module_run):
    return module_run("kernel_mistakes.py", "--timeout", "120").by("mistake")


@pytest.fixture(scope="module")
def two_cores(module_run):
    return module_run("handing_over.py", "--timeout", "240").by("variant")


@pytest.mark.parametrize(
    ("mistake", "kind", "file", "line", "said"),
    [
        ("overrun", "stray_write", "writer", "get_noc_addr(TILES)", "page 8, and its last is 7"),
        ("no_write_barrier", "popped_in_flight", "writer", "!= POP_FIRST", "buffer 16"),
        ("pop_first", "popped_in_flight", "writer", "== POP_FIRST", "the page is refilled"),
        ("no_read_barrier", "pushed_in_flight", "reader", "cb_push_back(0", "buffer 0"),
        ("unfilled", "unwritten", "compute", "add_tiles", "a page of buffer 1"),
        ("assumed_zero", "unwritten", "compute", "add_tiles", "a page of buffer 1"),
        ("unaligned", "misaligned", "reader", "+ 16", "modulo 64"),
        ("no_push", "deadlock", "compute", "cb_wait_front(1", "buffer 1, to which nothing was pushed"),
    ],
)
def test_a_mistake_on_one_core(one_core, mistake, kind, file, line, said):
    record, source = one_core[mistake], line_of(f"mistakes/{file}.cpp", line)
    first = record["hazards"][0]
    assert record["status"] == ("hang" if kind == "deadlock" else "fail")
    assert (first["kind"], first["source"]) == (kind, source)
    assert said in first["message"] and "core (0,0)" in first["message"]
    assert source in record["message"]


@pytest.mark.parametrize(
    ("mistake", "kind", "line", "said"),
    [
        ("no_wait", "not_landed", "cb_push_back", "core (0,0) sends"),
        ("no_signal", "deadlock", "noc_semaphore_wait", "semaphore 0 to be 1, and it is 0"),
        ("own_loop", "deadlock", "uint32_t on_the_stack", "for semaphore 0, and it is 1"),
        ("read_on", "used_in_flight", "== READ_ON", "reads buffer 0 of core (0,0)"),
        ("reused", "reused_in_flight", "== REUSED", "still reads it"),
        ("no_last_barrier", "ended_in_flight", "out.get_noc_addr(0)", "1 write in flight"),
        ("push_two", "over_pushed", "== PUSH_TWO", "reserved only 1"),
        ("pop_two", "over_popped", "== POP_TWO", "waited for only 1"),
        ("store_past", "stray_write", "== STORE_PAST", "4 bytes past the end of its 2 pages, in buffer 1"),
        ("odd_store", "misaligned", "== ODD_STORE", "misaligned for 4 bytes"),
        ("long_read", "stray_write", "== LONG_READ", "1,024 bytes past the end"),
        ("read_past", "stray_read", "== READ_PAST", "page 1, and its last is 0"),
        ("write_past", "stray_write", "== WRITE_PAST", "where there is no tensor"),
    ],
)
def test_a_mistake_between_two_cores(two_cores, mistake, kind, line, said):
    first = two_cores[mistake]["hazards"][0]
    assert (first["kind"], first["source"]) == (kind, line_of("handing_over.cpp", line))
    assert said in first["message"]


def test_right_kernels_pass_with_nothing_said(one_core, two_cores):
    for record in (one_core["none"], *(two_cores[name] for name in ("none", "slow", "meant"))):
        assert (record["status"], record["message"]) == ("pass", None)


def test_a_deadlock_says_who_should_have_pushed(one_core):
    reserve = line_of("mistakes/reader.cpp", "cb_reserve_back(1")
    assert f"The reader should push: it reserved it at {reserve}" in one_core["no_push"]["message"]
    assert "--timeout" not in one_core["no_push"]["message"]


def test_a_changed_input_is_named_and_restored(two_cores):
    assert two_cores["write_input"]["status"] == "fail"
    assert "it changed its input tensors['in']" in two_cores["write_input"]["message"]


def test_one_changed_value_is_found_wherever_it_lies(run):
    cases = run("last_value.py").cases
    assert [record["status"] for record in cases] == ["fail", "pass"] * 6
    for record in cases:
        if record["variant"] == "changes":
            rows, columns = map(int, re.search(r"\((\d+)x(\d+) ", record["message"]).groups())
            assert f"1 of its {rows * columns:,} values, at [{rows - 1}, {columns - 1}]" in record["message"]
        else:
            assert record["message"] is None


def test_the_guards_alone_see_stray_writes_and_no_check_changes_a_cycle(run, two_cores):
    variants = "none,write_past,write_other,write_input,meant"
    alone = run("handing_over.py", "--variants", variants, "--without", "sanitizer").by("variant")
    assert {name: record["time"] for name, record in alone.items()} == {
        name: two_cores[name]["time"] for name in alone
    }
    assert [name for name, record in alone.items() if record["status"] == "pass"] == ["none", "meant"]
    assert "guard space past the end of its output" in alone["write_past"]["message"]
    assert "where page 1 would be" in alone["write_past"]["message"]
    assert "wrote to tensors['bystander']" in alone["write_other"]["message"]
    assert alone["write_input"]["hazards"][0]["kind"] == "changed_input"


def test_an_op_that_damages_its_input_is_blamed_alone(run):
    records = run("damaged_input.py").by("variant")
    assert (records["max"]["status"], records["neg"]["status"]) == ("fail", "pass")
    assert "it changed its input" in records["max"]["message"]


def test_ttnns_watcher_stops_a_failed_assert_and_nothing_is_timed(run):
    coloured = {"CI": "true"}  # ttnn then colours its log
    records = run("watched.py", "--sanitize", "--variants", "right,asserts", env=coloured).by("variant")
    assert (records["right"]["status"], records["right"]["time"]) == ("pass", None)
    stopped = records["asserts"]
    kinds = [hazard["kind"] for hazard in stopped.get("hazards", [])]
    assert (stopped["status"], kinds) == ("fail", ["assert"]), stopped["message"]


def test_a_race_that_order_cannot_decide_is_shown_by_a_slow_core(run):
    same, other = run("last_writer.py").cases
    assert (same["status"], other["status"], other["accuracy"]["differing"]) == ("pass", "fail", 0)
    assert [hazard["kind"] for hazard in other["hazards"]] == ["race"]
