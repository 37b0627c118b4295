"""A fault becomes one line that points at the probe."""

from pathlib import Path

import pytest

import ttprobe
from ttprobe._supervisor.log import Log, death_text
from ttprobe._system.error_text import is_probe_code, reason

CORE = Path(ttprobe.__file__).parent


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "TT_FATAL @ /project/op.cpp:41: a == b\ninfo:\nWidths differ:\n 32, 64\nbacktrace:\n --- frame",
            "ttnn: Widths differ: 32, 64",
        ),
        ("TT_THROW @ /project/op.cpp:41: tt::exception\nbacktrace:\n --- frame", "ttnn: tt::exception"),
        (
            "TT_THROW @ b.cpp:9: tt::exception\ninfo:\nbuild failed. Log: /k/a.cpp:7:3: error: no 'x'\n",
            "kernel does not compile: /k/a.cpp:7: no 'x'",
        ),
        (
            "TT_THROW @ b.cpp:9: x\ninfo:\nLog: g++: error: my/kernels: linker input file not found: No such",
            "ttnn cannot compile a kernel with a space in its path. Move it, or use tt.Program",
        ),
        (
            "TT_THROW @ b.cpp:9: x\ninfo:\nLog: In file included from /r/tt_metal/hw/a.h:14:\n"
            "/k/a.cpp:4:58:   in 'constexpr' expansion of 'get_named_compile_time_arg_val(((char*)\"kt\"))'\n"
            "/r/tt_metal/hw/b.h:48:26: error: '__builtin_unreachable()' is not a constant expression\n",
            "kernel does not compile: /k/a.cpp:4: the program has no constant named 'kt'",
        ),
        (
            "TT_THROW @ b.cpp:9: x\ninfo:\nLog: /r/tt_metal/hw/b.h:91:2: error: deprecated\n"
            "/k/a.cpp:7:5: note: in expansion of macro 'DPRINT'\n",
            "kernel does not compile: /k/a.cpp:7: deprecated",
        ),
        ("x" * 5000, "RuntimeError: " + "x" * 586 + "..."),
    ],
    ids=["fatal", "throw", "compiler", "space", "constant", "macro", "long"],
)
def test_an_error_is_cut_to_its_reason(text, expected):
    assert reason(RuntimeError(text)) == expected


@pytest.mark.parametrize(
    ("file", "root", "expected"),
    [
        (f"{CORE}_matmul/cmm.py", f"{CORE}_matmul", True),
        (f"{CORE}/_worker/case.py", CORE.parent, False),
        ("/tt-metal/tests/ttnn/add.py", "/tt-metal/tests/ttnn", True),
        ("/env/site-packages/mine/add.py", "/env/site-packages/mine", True),
        ("/probes/.venv/site-packages/ttnn/decorators.py", "/probes", False),
        ("<frozen runpy>", Path.cwd(), False),
    ],
)
def test_which_frames_belong_to_the_probe(file, root, expected):
    assert is_probe_code(file, Path(root)) is expected


def test_a_death_names_the_signal_the_line_and_the_last_words():
    log = (
        "about to launch\n2026-01-01 10:00:00.000 | info     | Metal | routine\n"
        "Fatal Python error: Segmentation fault\n\nCurrent thread 0x1 (most recent call first):\n"
        '  File "/env/site-packages/ttnn/decorators.py", line 5 in __call__\n'
        '  File "/caf\\xe9/ttnn/add.py", line 12 in call\n'
    )
    assert death_text(-11, log, Path("/caf\u00e9/ttnn")) == (
        "the worker died of SIGSEGV [add.py:12 in call]; last words: about to launch"
    )
    assert "lack of memory" in death_text(-9, "", None)


def test_the_log_gives_each_whole_line_once(tmp_path):
    echoed = []
    log = Log(tmp_path / "log", echoed.append)
    for data in (b"one\ntw", b"", b"o \xff\n2026-01-01 10:00:00.000 | info | routine\n"):
        log.append(data)
        log.new_text()
    assert echoed == ["one", "two \ufffd"]


def test_a_coloured_log_reads_as_a_plain_one(tmp_path):
    def coloured(level, text):
        return (
            f"\x1b[90m2026-01-01 10:00:00.000\x1b[0m | {level} | \x1b[1;35mMetal\x1b[0m | {text}\n".encode()
        )

    echoed = []
    log = Log(tmp_path / "log", echoed.append)
    for byte in coloured("warning", "look") + coloured("info", "routine"):
        log.append(bytes([byte]))
        log.new_text()
    warning = "2026-01-01 10:00:00.000 | warning | Metal | look"
    assert echoed == [warning]
    assert death_text(1, log.since_mark(), None).endswith(f"last words: {warning}")


@pytest.mark.parametrize(
    ("included", "hint"),
    [
        ("tools/profiler/zones.hpp", '. This ttnn has a header of that name as "api/debug/zones.hpp"'),
        ("common.hpp", '. This ttnn has a header of that name as "ttnn/kernel/common.hpp"'),
        ("mine.hpp", ""),
    ],
)
def test_a_header_that_has_moved_gets_its_new_path(tmp_path, monkeypatch, included, hint):
    for header in ("tt_metal/hw/inc/api/debug/zones.hpp", "ttnn/kernel/common.hpp"):
        (tmp_path / header).parent.mkdir(parents=True)
        (tmp_path / header).touch()
    monkeypatch.setenv("TT_METAL_RUNTIME_ROOT", str(tmp_path))
    cause = f"{included}: No such file or directory"
    error = RuntimeError(f"TT_THROW @ build.cpp:1: Log: /k/a.cpp:1:10: fatal error: {cause}\n")
    assert reason(error) == f"kernel does not compile: /k/a.cpp:1: {cause}{hint}"
