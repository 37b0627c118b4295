"""The parts of the sanitizer and the profile that need no launch."""

import struct
from types import SimpleNamespace

import pytest

pytest.importorskip("framework")

from ttprobe_wolfpine.faults import cores_text, hazards
from ttprobe_wolfpine.server.inside.buffers import POPPED, PUSHED, WRITE_POINTER, Buffer, Buffers
from ttprobe_wolfpine.server.inside.sampler import Span
from ttprobe_wolfpine.server.inside.tally import _critical_path
from ttprobe_wolfpine.source_lines import Line, SourceLines


def test_pages_wrap_round_the_buffer_and_counts_round_sixteen_bits():
    buffer = Buffer(0, 1000, 400, 100)
    buffer.counts = {PUSHED: 0xFFFF, POPPED: 0xFFFF}
    pages = buffer.move(PUSHED, 1, "reader", None)
    assert list(buffer.spans(pages)) == [(1300, 1400), (1000, 1100)]
    assert [buffer.is_filled(page) for page in range(4)] == [True, False, False, True]


@pytest.mark.parametrize(
    ("steps", "follows"), [([100, 100, -200], True), ([100, -100, 100, 100, -200], False)]
)
def test_a_kernel_that_sets_a_pointer_back_is_noticed(steps, follows):
    buffer = Buffer(0, 1000, 300, 100)
    buffer.move(PUSHED, 3, "reader", None)
    for step in steps:
        buffer.note_store("reader", WRITE_POINTER, step)
    assert buffer.follows_its_counts() == follows


def test_the_table_gives_only_entries_that_were_just_set_up():
    entries = [
        (256, 0x1100, 128, 2, 0x1000, 0),
        (256, 0x1100, 64, 4, 0, 0x1000),
        (256, 0x1200, 128, 2, 0x1180, 0),
    ]
    (buffers := Buffers()).read_table(memoryview(b"".join(struct.pack("<8I", *e, 0, 0) for e in entries)), 16)
    assert [(each.start, each.pages, each.is_shared) for each in buffers.values()] == [
        (0x10000, 2, True),
        (0x10000, 4, True),
    ]


def test_the_critical_path_leaves_out_work_that_nothing_waited_for():
    spans = {
        "reader": [Span(0, 60, "read", None, None)],
        "math": [
            Span(0, 20, "init", None, None),
            Span(20, 65, "wait", "data", "reader"),
            Span(65, 80, "add", None, None),
        ],
        "writer": [Span(0, 80, "wait", "data", "math"), Span(80, 100, "write", None, None)],
    }
    path = {(who, span.place): cycles for who, span, cycles in _critical_path(spans, 0) if cycles}
    assert path == {("writer", "write"): 20, ("math", "add"): 15, ("math", "wait"): 5, ("reader", "read"): 60}


@pytest.mark.parametrize(
    ("places", "text"),
    [
        ([(1, 0)], "core (1,0)"),
        ([(x, y) for x in range(10) for y in range(6)], "the 60 cores from (0,0) to (9,5)"),
        ([(n, n) for n in range(6)], "cores (0,0) (1,1) (2,2) (3,3) and 2 more"),
    ],
)
def test_cores_are_named_briefly(places, text):
    assert cores_text([f"core ({x},{y})" for x, y in places]) == text


def test_like_waits_are_grouped_and_unlike_ones_are_not():
    lines = SimpleNamespace(prepare=list, line=lambda site: Line("/k/{0}.cpp", site, None))
    waits = [("waits at {0} for 1", 0), ("waits at {0} for 2", 1), ("waits at {0} for 1", 2)]
    faults = [
        {"kind": "deadlock", "text": text, "sites": [7], "processor": "it", "cores": [f"core ({x},0)"]}
        for text, x in waits
    ]
    assert [each.message for each in hazards(faults, lines)] == [
        "it on cores (0,0) (2,0) waits at {0}.cpp:7 for 1",
        "it on core (1,0) waits at {0}.cpp:7 for 2",
    ]


def test_the_line_is_the_innermost_outside_the_kernel_api():
    lines = SourceLines()
    lines._frames = {
        ("k.elf", 8): [("memcpy", "/x/sfpi/lib/memcpy.c", 3)],
        ("k.elf", 4): [
            ("void Noc<(Mode)0>::async_read<Tile<64u> >(long)", "/x/tt_metal/hw/inc/api.h", 9),
            ("fetch()", "/mine/helpers.hpp", 12),
            ("kernel_main()", "/mine/reader.cpp", 30),
        ],
    }
    assert lines.line(("k.elf", (8, 4))) == Line("/mine/helpers.hpp", 12, "async_read")
    assert lines.line(("k.elf", (8,))) is None
