"""One bad case costs one case."""

import contextlib
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from support.probes import at_n, source, stalled, survivors

EVERY_FAULT = """
    def call():
        # As a simulator would, it leaves the process group and outlives its parent.
        subprocess.run("sleep 600 &", shell=True, start_new_session=True)
        if case.n == 2:
            raise ValueError("odd shape")
        if case.n == 4:
            print("about to read address 0")
            ctypes.string_at(0)
        if case.n == 6:
            os._exit(7)
        if case.n == 8:
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, signal.SIG_IGN)
            stall()
        if case.n == 10:
            os.kill(os.getpid(), signal.SIGKILL)
        return 2 * tensors
    return call
"""
NO_CORE_FILE = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
ABC = "return {{'a': lambda: 2 * tensors, 'b': lambda: {}, 'c': lambda: 2 * tensors}}"
LIMIT = ("--timeout", "2")


@pytest.mark.slow
def test_every_fault_in_one_sweep(probe):
    outcome = probe.run(probe.write("a.py", source(NO_CORE_FILE, build_op=EVERY_FAULT)), "n=1..11", *LIMIT)
    assert probe.processes() == []
    assert outcome.code == 1
    assert outcome.statuses[::2] == ["pass"] * 6
    assert outcome.statuses[1::2] == ["error", "crash", "crash", "hang", "crash"]
    raised, segfault, exited, hung, killed = (record["message"] for record in outcome.cases[1::2])
    assert raised.startswith("ValueError: odd shape [a.py:")
    assert segfault.startswith("the worker died of SIGSEGV [a.py:")
    assert segfault.endswith("last words: about to read address 0")
    assert exited == "the worker exited with status 7"
    assert hung.startswith("no answer within 2 s while running op")
    assert "SIGKILL" in killed
    assert "Traceback" in Path(outcome.cases[1]["log"]).read_text()


def test_a_crash_costs_its_variant_alone(probe):
    outcome = probe.run(probe.write("a.py", source(build_op=ABC.format("os._exit(1)"))), "n=1")
    assert (outcome.code, outcome.statuses) == (1, ["pass", "crash", "pass"])
    assert outcome.path.read_text().count('"type": "case"') == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hook", "body", "statuses", "message"),
    [
        ("setup_tensors", "os._exit(1)", ["crash"], "while making tensors, the worker exited"),
        ("reference", "os._exit(1)", ["crash"] * 3, "while computing the reference, the worker exited"),
        ("metrics", "variant == 'b' and os._exit(1) or None", ["pass", "crash", "pass"], "status 1"),
        ("requires", "os._exit(1)", ["crash"], "status 1"),
        ("parameters", "1 / 0", ["error"], "in parameters: 1 / 0]"),
        ("top", "import absent", ["error"], "does not load: ModuleNotFoundError"),
        ("top", "def broken(:", ["error"], "SyntaxError"),
        ("top", "sys.exit(0)", ["error"], "it called sys.exit(0)"),
        ("top", "os._exit(0)", ["crash"], "does not load: the worker exited with status 0"),
        ("top", "Tolerance(rel_l2=-1)", ["error"], "in <module>: Tolerance(rel_l2=-1)]"),
    ],
)
def test_a_fault_outside_the_call(probe, hook, body, statuses, message):
    hooks = {"build_op": ABC.format("2 * tensors"), hook: body if hook != "metrics" else f"return {body}"}
    outcome = probe.run(probe.write("a.py", source(**hooks)), "n=1")
    assert (outcome.code, outcome.statuses) == (1, statuses)
    assert message in outcome.cases[len(statuses) // 2]["message"]


@pytest.mark.slow
def test_a_set_up_that_fails_on_the_second_go_completes_the_case(probe):
    setup = "open('once', 'x').close()\nreturn np.ones(2)"
    outcome = probe.run(
        probe.write("a.py", source(setup_tensors=setup, build_op=ABC.format("os._exit(1)"))), "n=1"
    )
    assert outcome.statuses == ["error", "crash", "error"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "cause"),
    [("1 / 0", "in report: 1 / 0]"), ("os._exit(3)", "status 3"), ("return 3", "must return")],
)
def test_a_failing_report_loses_no_result(probe, body, cause):
    outcome = probe.run(probe.write("a.py", source(report=body)))
    assert (outcome.code, outcome.statuses) == (1, ["pass"] * 3)
    assert not outcome.results.ok
    assert cause in outcome.results.reports[0]["error"]
    assert "The report of a.py failed" in outcome.stderr


@pytest.mark.slow
def test_a_crash_while_tidying_up_loses_no_result(probe):
    setup = "device.held = type('Fatal', (), {'__bool__': lambda self: os._exit(1)})()\nreturn np.ones(2)"
    outcome = probe.run(probe.write("a.py", source(setup_tensors=setup)), "n=1,2")
    assert outcome.statuses == ["pass", "pass"]
    assert "tidying up failed" in outcome.stderr


@pytest.mark.slow
@pytest.mark.parametrize("statement", ["1 / 0", "import os; os._exit(1)"])
def test_a_device_that_does_not_open_stops_the_run(probe, statement):
    outcome = probe.run(probe.write("a.py", source()), env={"HOST_OPEN": statement})
    assert (outcome.code, outcome.cases) == (2, [])
    assert "Stopped: host did not open" in outcome.stderr
    assert "--resume" in outcome.stderr


@pytest.mark.slow
def test_a_device_that_has_worked_gets_a_second_try(probe):
    second_fails = "import os; log = open('opens', 'ab', 0); log.write(b'.'); log.tell() == 2 and os._exit(1)"
    outcome = probe.run(
        probe.write("a.py", source()), "n=1,2", "--fresh-device", env={"HOST_OPEN": second_fails}
    )
    assert (outcome.code, outcome.statuses) == (0, ["pass", "pass"])


@pytest.mark.slow
def test_options_that_the_device_refuses_cost_their_cases(probe):
    probe.write("a.py", source(requires="return {'l1_smal': 1} if case.n < 3 else {}"))
    outcome = probe.run("a.py", env={"HOST_OPEN": "assert not setup.options, 'no such option'"})
    assert outcome.statuses == ["error", "error", "pass"]
    assert "no such option" in outcome.cases[1]["message"]


@pytest.mark.slow
def test_compiling_does_not_count_against_the_limit(probe):
    (probe.folder / "riscv-tt-elf-g++").symlink_to(shutil.which("sh"))
    setup = "subprocess.run(['./riscv-tt-elf-g++', '-c', 'sleep 3; true'], check=True)\nreturn np.ones(2)"
    outcome = probe.run(probe.write("a.py", source(setup_tensors=setup)), "n=1", *LIMIT)
    assert outcome.statuses == ["pass"]
    assert outcome.stderr.count("compiling kernels") == 1


@pytest.mark.parametrize(
    "number",
    [
        signal.SIGINT,
        pytest.param(signal.SIGTERM, marks=pytest.mark.slow),
        pytest.param(signal.SIGHUP, marks=pytest.mark.slow),
    ],
)
def test_an_interrupted_run_shows_what_is_done_and_how_to_go_on(probe, number):
    if number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("the tests run under nohup")
    probe.write("a b.py", source(build_op=at_n(2, "stall()")))
    with stalled(probe, "run", "a b.py", "--device", "host") as process:
        process.send_signal(number)
        outcome = probe.finish(process)
    assert (outcome.code, outcome.statuses, probe.processes()) == (128 + number, ["pass"], [])
    assert "1 pass" in outcome.stdout
    assert (
        f"To run the rest: probe run 'a b.py' --device host --out {outcome.path} --resume" in outcome.stderr
    )


@pytest.mark.slow
def test_a_scheduler_that_ends_the_worker_first_costs_no_case(probe):
    """Slurm sends SIGTERM to every process of a job. A `crash` would not be run again by --resume."""
    probe.write("a.py", source(build_op=at_n(2, "stall()")))
    with stalled(probe, "run", "a.py", "--device", "host") as process:
        _, worker = psutil.Process(process.pid).children(recursive=True)
        worker.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.3)  # long enough to record a crash
        process.terminate()
        outcome = probe.finish(process)
    assert (outcome.code, outcome.statuses) == (143, ["pass"])


@pytest.mark.slow
def test_an_interruption_while_planning_leaves_no_file(probe):
    with stalled(
        probe, "run", probe.write("a.py", source("stall()")), "--device=host", "--out=r.jsonl"
    ) as process:
        process.terminate()
        outcome = probe.finish(process)
    assert (outcome.code, probe.processes()) == (143, [])
    assert not (probe.folder / "r.jsonl").exists()


def test_no_process_outlives_a_killed_supervisor(probe):
    probe.write(
        "a.py",
        source(build_op=at_n(1, "subprocess.Popen(['sleep', '600'], start_new_session=True); stall()")),
    )
    with stalled(probe, "run", "a.py", "--device", "host") as process:
        assert len(probe.processes()) == 4
        process.kill()
    assert survivors(probe) == []


@pytest.mark.slow
def test_a_killed_guard_costs_one_case_and_leaves_no_process(probe):
    statement = "subprocess.Popen(['sleep', '600']); os.kill(os.getppid(), 9); stall()"
    outcome = probe.run(probe.write("a.py", source(build_op=at_n(2, statement))))
    assert (outcome.statuses, survivors(probe)) == (["pass", "crash", "pass"], [])


@pytest.mark.slow
def test_a_closed_pipe_does_not_end_the_run(probe):
    process = probe.start("run", probe.write("a.py", source()), "--device", "host", "--out", "r.jsonl")
    process.stdout.close()
    process.stderr.close()
    assert process.wait(120) == 0
    assert (probe.folder / "r.jsonl").read_text().count('"status": "pass"') == 3
