"""A device ends a case early with its cause, and reports the progress of a long one."""

import pytest

from support.probes import source
from ttprobe._supervisor.case_progress import CaseProgress

PLUGIN = """
    import re
    from host_devices import Host
    from ttprobe import hookimpl
    from ttprobe.plugin import Hazard, Instrument

    class Judging(Host):
        name = "judging"
        timeout = 1.5

        def environment(self, setup, scratch):
            return {"SCRATCH": str(scratch)}

        def explain(self, status, log):
            return found.groups() if (found := re.search(r"verdict (\\w+): (.*)", log)) else None

        def progress(self, scratch):
            return f"step {len(steps)}" if (steps := list(scratch.glob("step-*"))) else None

    class Finder(Instrument):
        name = "finder"

        def explain_hang(self, scratch, log):
            return [Hazard("deadlock", path.read_text(), "a.cpp:1") for path in scratch.glob("found")]

        def explain_crash(self, scratch, log):
            return [Hazard("overrun", path.read_text(), "b.cpp:2") for path in scratch.glob("found")]

    @hookimpl
    def devices():
        return [Judging]

    @hookimpl
    def instruments():
        return [Finder]
    """
CALLS = """
    from pathlib import Path

    def ended(verdict, found):
        def call():
            print(verdict)
            if found:
                Path(os.environ["SCRATCH"], "found").write_text(found)
            os.kill(os.getpid(), signal.SIGKILL)
        return call

    def crawl(steps=10**6):
        for _ in range(steps):
            Path(os.environ["SCRATCH"], f"step-{time.time()}").touch()
            time.sleep(0.05)
    """
VARIANTS = """
    return {
        "first": lambda: 2 * tensors,
        "stuck": Variant(ended("verdict hang: a deadlock", "it waits"), known_fault="race"),
        "wild": ended("verdict fail: it was halted", "it wrote"),
        "known": Variant(ended("verdict fail: it was halted", "it wrote"), known_fault="race"),
        "unsaid": ended("", "it wrote"),
        "bare": ended("", ""),
        "slow": crawl,
        "last": lambda: 2 * tensors,
    }
    """


@pytest.mark.slow
def test_the_devices_own_time_limit_spares_a_case_that_moves(probe):
    probe.install("acme", {"theirs": PLUGIN}, plugins={"theirs": "theirs"})
    slow = "lambda steps=iter([50, 0]): crawl(next(steps)) or 2 * tensors"
    variants = f'return {{"slow": {slow}, "still": lambda: time.sleep(60)}}'
    probe.write("a.py", source(CALLS, build_op=variants))
    records = probe("run", "a.py", "n=1", "--device", "judging").by("variant")
    assert (records["slow"]["status"], records["still"]["status"]) == ("pass", "hang")


@pytest.mark.slow
def test_each_way_to_end_keeps_its_cause_and_spares_the_other_variants(probe):
    probe.install("acme", {"theirs": PLUGIN}, plugins={"theirs": "theirs"})
    probe.write("a.py", source(CALLS, build_op=VARIANTS))
    outcome = probe("run", "a.py", "n=1", "--device", "judging", "--with", "finder", "--timeout", "1.5")
    records = outcome.by("variant")
    said = {name: f"{record['status']}: {record['message']}" for name, record in records.items()}
    assert said.pop("bare").startswith("crash: the worker died of SIGKILL")
    assert "while running slow. It was slow, not stuck (step " in said.pop("slow")
    assert said == {
        "first": "pass: None",
        "stuck": "hang: it waits [a.cpp:1]; a deadlock while running stuck",
        "wild": "fail: it wrote [b.cpp:2]; it was halted while running wild",
        "known": "xfail: known fault (race): it wrote [b.cpp:2]; it was halted while running known",
        "unsaid": "fail: it wrote [b.cpp:2]; it was stopped while running unsaid",
        "last": "pass: None",
    }
    kinds = {name: record["hazards"][0]["kind"] for name, record in records.items() if "hazards" in record}
    assert kinds == {"stuck": "deadlock", "wild": "overrun", "known": "overrun", "unsaid": "overrun"}
    assert records["wild"]["log"] == records["bare"]["log"]
    assert "it wrote" in outcome.stdout


def test_only_a_recent_change_shows_that_a_case_moves():
    case_progress = CaseProgress(0)
    case_progress.note("left from before", 1)
    assert not case_progress.is_moving(2, 600)
    case_progress.note("further", 3)
    case_progress.note("further", 17)
    assert (case_progress.is_moving(17, 600), case_progress.is_moving(19, 600)) == (True, False)
    assert not case_progress.is_moving(10, 10)
    assert [case_progress.is_worth_a_line(now) for now in (29, 30, 31, 60)] == [False, True, False, True]
