"""A probe may print without end."""

import re
import sys
from pathlib import Path

import pytest

from support.probes import source
from ttprobe._supervisor import log as log_module
from ttprobe._supervisor.log import Log

FLOOD = """
    def call():
        print("first words")
        status = f"/proc/{os.environ['SUPERVISOR']}/status"
        memory = lambda: int(open(status).read().split("VmHWM:")[1].split()[0])
        before = memory()
        for _ in range(40):
            sys.stdout.write(("x" * 1023 + "\\n") * 1024)
        for _ in range(200):
            ctypes.CDLL(None).write(2, b"y" * 2**20, 2**20)
        print(f"\\nthe supervisor grew by {memory() - before} KiB")
        ctypes.string_at(0)
    return call
"""
START = """
import os, runpy
os.environ["SUPERVISOR"] = str(os.getpid())
runpy.run_module("ttprobe", run_name="__main__")
"""


@pytest.mark.slow
def test_a_flood_is_cut_and_the_crash_after_it_is_still_explained(probe):
    probe.write("a.py", source(build_op=FLOOD))
    words = "run", "a.py", "n=1", "--device", "host", "--live"
    outcome = probe.finish(probe.start(*words, command=(sys.executable, "-c", START)))
    (record,) = outcome.cases
    grown = re.search(r"SIGSEGV \[a.py:\d+ in call\]; last words: .* grew by (\d+) KiB", record["message"])
    assert int(grown[1]) < 8 << 10
    log = Path(record["log"]).read_bytes()
    assert len(log) <= 32 << 20
    assert log.startswith(b"first words\n")
    assert log.count(b"bytes here: a log holds at most 32 MiB]") == 1
    assert outcome.stderr.count("its middle is cut") == outcome.stderr.count("--live is cut here") == 1
    assert len(outcome.stderr) < 5 << 20


def test_a_cut_log_counts_what_it_dropped_and_its_readers_keep_their_place(tmp_path, monkeypatch):
    for name, size in (("_MOST_BYTES", 1024), ("_KEPT_BYTES", 256), ("_TAIL_BYTES", 64)):
        monkeypatch.setattr(log_module, name, size)
    log = Log(tmp_path / "log")
    lines = [f"line {n}" for n in range(500)]
    for line in lines:
        log.mark()
        log.append(f"{line}\n".encode())
        assert (log.new_text(), log.since_mark()) == (line, f"{line}\n")
        assert log.path.stat().st_size <= 1024
    head, dropped, tail = re.split(r"\n\[ttprobe cut ([\d,]+) .*\n", log.path.read_text())
    whole = "\n".join(lines) + "\n"
    assert (head, tail) == (whole[:256], whole[256 + int(dropped.replace(",", "")) :])
