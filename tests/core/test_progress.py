import contextlib
import fcntl
import io
import pty
import struct
import termios

import pytest

from support.probes import source
from ttprobe._system.progress import StderrProgress

ERASE = "\r\x1b[K"


def narrate(progress):
    progress.step("a long step " * 9)
    progress.detail("running")
    for _ in range(2):
        progress.detail("compiling", lasting=True)
        progress.notice("mind this", once=True)
    progress.clear()


@contextlib.contextmanager
def terminal():
    """A terminal of 40 columns, and a list that holds what it showed once the block has ended."""
    screen, line = pty.openpty()
    fcntl.ioctl(line, termios.TIOCSWINSZ, struct.pack("4H", 24, 40, 0, 0))
    shown = []
    with open(line, "w") as stream:
        yield stream, shown
    data = b""
    with contextlib.suppress(OSError), open(screen, "rb", 0) as reader:
        while block := reader.read(4096):
            data += block
    shown.append(data.decode())


@pytest.mark.parametrize(
    ("quiet", "expected"), [(False, "a long step " * 9 + "\n  compiling\nmind this\n"), (True, "mind this\n")]
)
def test_off_a_terminal_the_lines_are_plain(quiet, expected):
    narrate(StderrProgress(stream := io.StringIO(), quiet=quiet))
    assert stream.getvalue() == expected


def test_on_a_terminal_one_line_fits_and_only_notices_stay(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    with terminal() as (stream, shown):
        narrate(StderrProgress(stream))
    frames = shown[0].split(ERASE)
    assert frames[1].startswith("a long step")
    assert max(map(len, frames)) == 39
    assert [frame for frame in frames if "\n" in frame] == ["mind this\r\n"]
    assert frames[-1] == ""


def test_a_dumb_terminal_gets_no_escapes(monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    with terminal() as (stream, shown):
        narrate(StderrProgress(stream))
    assert "compiling" in shown[0]
    assert "\x1b" not in shown[0]


@pytest.mark.slow
def test_a_run_on_a_terminal_keeps_progress_out_of_a_piped_table(probe):
    words = "run", probe.write("a.py", source()), "--device", "host"
    with terminal() as (stream, shown):
        outcome = probe.finish(probe.start(*words, stderr=stream, env={"TERM": "xterm"}))
    assert f"{ERASE}[3/3] a.py n=3" in shown[0]
    assert "3 pass" in outcome.stdout
    assert "\x1b" not in outcome.stdout
