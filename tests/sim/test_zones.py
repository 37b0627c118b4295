"""Zones, as they are read from a kernel's source."""

import pytest

from ttprobe_sim.profile.zones import Zones, zones_in


def zones(text, *compiled):
    return [(zone.name, zone.first, zone.last) for zone in zones_in(text, "k.cpp", lambda: compiled)]


def test_a_zone_ends_with_its_scope():
    text = """void kernel_main() {
        DeviceZoneScopedN("all");
        if (a) {
            before();
            DeviceZoneScopedN(
                "inner" " one");
            for (;;) { work({1, 2}); }
        } else if (b()) {
            { DeviceZoneScopedN("short"); work(); }
        }
        if (c) DeviceZoneScopedN("empty");
        DeviceZoneScopedN(NAME);
    }"""
    assert zones(text) == [("all", 2, 13), ("inner one", 5, 7), ("short", 9, 9), ("NAME", 12, 13)]


@pytest.mark.parametrize(
    "noise",
    [
        '// } DeviceZoneScopedN("no");\n',
        "// a long comment \\\n }",
        '/* }\n DeviceZoneScopedN("no"); */',
        'say("} \\" DeviceZoneScopedN(x);", "//");\n',
        "say('}', '\"', '\\'', 1'000, '}');\n",
        'say(R"x(" }\n)" })x");',
        '#define END \\\n } DeviceZoneScopedN("no");',
        "#error it's }\n",
    ],
)
def test_comments_literals_and_directives_are_no_code(noise):
    assert zones(f'void f() {{\nDeviceZoneScopedN("a;b)}}");\n{noise}\n}}\nvoid g() {{}}') == [
        ("a;b)}", 2, 5)
    ]


BRANCHES = """void f() {
#if defined(A)
    if (a) {
        DeviceZoneScopedN("a");
#elif B
    for (;;) {
        DeviceZoneScopedN("b");
#else
    {
#endif
#ifdef GUARD
        if (guard) {
#endif
#if 0
        DeviceZoneScopedN("never"); }
#endif
            work();
#if defined(GUARD)
        }
#endif
        work();
    }
}"""


@pytest.mark.parametrize("guard", [(), (12,)])
@pytest.mark.parametrize(("rows", "found"), [((3, 4), [("a", 4, 22)]), ((6,), [("b", 7, 22)]), ((), [])])
def test_only_the_branches_that_were_compiled_count(rows, guard, found):
    assert zones(BRANCHES, 17, 21, *rows, *guard) == found


def test_a_macro_of_the_kernels_own_makes_a_zone():
    text = '#define ZONE(name) DeviceZoneScopedN(name)\nvoid f() {\nZONE("mine");\nOTHER("no");\n}'
    assert zones(text) == [("mine", 3, 5)]


def test_a_place_is_in_the_zones_of_all_its_callers(tmp_path):
    helper, kernel = tmp_path / "helper.h", tmp_path / "k.cpp"
    helper.write_text('void f() {\nDeviceZoneScopedN("callee");\nwork();\n}')
    kernel.write_bytes(b'\xef\xbb\xbfvoid g() {\r\nf(); // \xb5\r\nDeviceZoneScopedN("caller");\r\nf();\r\n}')
    inner = [("work", "/gone/api.h", 3), ("f", str(helper), 3)]

    def names(line):
        return [zone.name for zone in Zones().around("k.elf", [*inner, ("g", str(kernel), line)])]

    assert (names(2), names(4)) == (["callee"], ["caller", "callee"])
