"""`--repeat`, the check after timing, and a run that takes no time."""

import contextlib
import sys
import tracemalloc

import numpy as np
import pytest

from support.probes import source
from support.site.host_devices import HostSession
from ttprobe._contract.messages import RunCase
from ttprobe._contract.settings import Settings
from ttprobe._worker.case import CaseRun
from ttprobe._worker.recheck import recheck
from ttprobe.plugin import Setup

REFILL = "reset=lambda: np.copyto(tensors, range(1, 9))"


def by_call(factors, rest=2):
    """A call that multiplies by these factors on these calls, counted from 1."""
    return f"lambda n=iter(range(1, 10**6)): {factors!r}.get(next(n), {rest}) * tensors"


class Loaded(HostSession):
    """Times as a card does, by many calls with no reset, and then checks again."""

    def measure(self, trials, quick):
        for trial in trials * 20:
            trial.call()
        for trial in trials:
            recheck(
                trial, self, lambda calls, trial=trial: self._burst(trial, calls), 5, alone=len(trials) == 1
            )
        return super().measure(trials, quick)

    def run(self, name, call):
        self.handle.is_loaded = False
        return super().run(name, call)

    @contextlib.contextmanager
    def _burst(self, trial, calls):
        trial.reset()
        self.handle.is_loaded = calls > 1
        yield [trial.call() for _ in range(calls)][-1]


@pytest.fixture
def run(load):
    def run(built, repeat=None, kind=HostSession, timed=True, **bodies):
        probe, session = load(**{"build_op": f"return {built}", **bodies}), kind(Setup(), True)
        order = RunCase("id", {"n": 1}, Settings(repeat=repeat), timed=timed)
        outcomes = CaseRun(probe, session, session.target(), order, lambda event: None).run()
        return {outcome["variant"]: outcome for outcome in outcomes}

    return run


@pytest.mark.parametrize(
    ("built", "status", "wrong", "differed", "start"),
    [
        (by_call({}), "pass", 0, 0, "of 12"),
        (by_call({13: 3}), "pass", 0, 0, "of 12"),
        (by_call({12: 3}), "fail", 1, 1, "right on the first call, wrong on the 12th call"),
        (by_call({3: 3, 4: 3, 9: 2 + 1e-12}), "fail", 2, 3, "right on the first call, wrong on the 3rd call"),
        (by_call({5: 2 + 1e-12}), "pass", 0, 1, "of 12"),
        (by_call({1: 3}), "fail", 1, 11, ""),
        (by_call({}, rest=3), "fail", 12, 0, ""),
        (f"Variant({by_call({7: 3})}, known_fault='race')", "xfail", 1, 1, "known fault"),
        (f"Variant(lambda: tensors.__imul__(2), {REFILL})", "pass", 0, 0, "of 12"),
    ],
)
def test_every_call_is_counted(run, built, status, wrong, differed, start):
    outcome = run(built, 12)["op"]
    assert (outcome["status"], outcome["time"]["value"]) == (status, 100)
    assert outcome["repeat"] == {"calls": 12, "wrong": wrong, "differed": differed}
    assert outcome["message"].startswith(start)
    assert outcome["message"].endswith(f"of 12 calls, {wrong} wrong and {differed} differed from the first")


def test_without_a_reference_differences_are_still_counted(run):
    outcomes = run(f"{{'a': {by_call({2: 3, 5: 3})}, 'b': lambda: None}}", 6, reference=None)
    assert [(each["status"], each["message"]) for each in outcomes.values()] == [
        ("unchecked", "of 6 calls, 2 differed from the first"),
        ("unchecked", "of 6 calls, none gave a tensor to compare"),
    ]


def test_a_call_that_raises_keeps_the_count_so_far(run):
    outcome = run(by_call({4: None}), 9)["op"]
    assert (outcome["status"], outcome["repeat"]["calls"]) == ("error", 3)


def test_memory_is_flat(run):
    def peak(calls):
        tracemalloc.start()
        built = "lambda: tensors + np.random.rand()"
        run(built, calls, setup_tensors="return np.zeros(50_000)", reference=None)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(40) < peak(4) + 400_000  # one output


def test_a_run_that_is_not_timed_never_measures(run):
    outcome = run(by_call({}), kind=type("Unmeasured", (HostSession,), {"measure": None}), timed=False)["op"]
    assert (outcome["status"], outcome["time"], "repeat" in outcome) == ("pass", None, False)


RACY = "lambda: (2 + device.is_loaded) * tensors"


@pytest.mark.parametrize(
    ("built", "status"),
    [
        (by_call({}), "pass"),
        (RACY, "fail"),
        (f"Variant({RACY}, {REFILL})", "fail"),
        (f"Variant({RACY}, checked=False)", "unchecked"),
        (f"Variant(lambda: tensors.__imul__(2), {REFILL})", "pass"),
        (by_call({1: 2, 2: 2}, rest=3), "fail"),
    ],
)
def test_the_check_after_timing(run, built, status):
    outcome = run(built, kind=Loaded)["op"]
    assert (outcome["status"], outcome["time"]["value"]) == (status, 100)
    assert ("wrong on the check after timing" in (outcome["message"] or "")) == (status == "fail")


class Restoring(Loaded):
    """As the guards do, it puts back an input that a checked call has changed."""

    def measure(self, trials, quick):
        trials[0].undoings.append(lambda: np.copyto(trials[0].tensors, range(1, 9)))
        return super().measure(trials, quick)


USES_UP_ITS_INPUT = "lambda n=iter(range(99)): (2 * tensors, next(n) > 1 and tensors.fill(0))[0]"


@pytest.mark.parametrize(("built", "status"), [(USES_UP_ITS_INPUT, "pass"), (RACY, "fail")])
def test_an_input_that_is_restored_counts_as_a_reset(run, built, status):
    assert run(built, kind=Restoring)["op"]["status"] == status


def test_a_fault_under_load_fails_among_others_and_without_a_reference(run):
    built = f"{{'a': {by_call({})}, 'b': Variant({RACY}, tolerance=Tolerance(same_as='a'))}}"
    outcomes = run(built, kind=Loaded, reference=None)
    assert outcomes["b"]["message"].startswith("not bit-equal to a on the check after timing")


PLUGIN = """
    import contextlib
    from host_devices import Host, HostSession
    from ttprobe import hookimpl
    from ttprobe.plugin import Hazard, Instrument

    class Session(HostSession):
        def measure(self, trials, quick):
            from ttprobe._worker.recheck import recheck
            self.handle.was_timed = True
            for trial in trials:
                trial.call()
            for trial in trials:
                burst = lambda calls: contextlib.nullcontext(trial.call())
                recheck(trial, self, burst, 1, alone=len(trials) == 1)
            return super().measure(trials, quick)

    class Rechecking(Host):
        name = "rechecking"
        def open(self, setup, scratch):
            return Session(setup, True)

    class Strict(Instrument):
        name = "strict"
        def watch(self, device, call):
            call()
            if call.strict:
                yield Hazard("strict", "it was strict")

    class Advisor(Instrument):
        name = "advisor"
        hang_advice = "Try the advisor"

    @hookimpl
    def devices():
        return [Rechecking]

    @hookimpl
    def instruments():
        return [Strict, Advisor]
    """


@pytest.fixture
def installed(probe):
    probe.install("acme", {"theirs": PLUGIN}, plugins={"theirs": "theirs"})
    return probe


@pytest.mark.slow
def test_damage_during_timing_is_put_down_to_its_maker_alone(installed):
    built = """
        device.was_timed = False
        vandal = lambda: 2 * tensors.__iadd__(device.was_timed)
        return {"before": lambda: 2 * tensors, "vandal": vandal, "after": lambda: 2 * tensors}
        """
    outcome = installed(
        "run", installed.write("a.py", source(build_op=built)), "n=1", "--device", "rechecking"
    )
    statuses = {name: record["status"] for name, record in outcome.by("variant").items()}
    assert statuses == {"before": "pass", "vandal": "fail", "after": "pass"}
    assert "running before, vandal, after again, one at a time" in outcome.stderr


@pytest.mark.slow
def test_each_call_has_the_time_limit_and_the_setting_is_recorded(installed):
    slow = "lambda n=iter(range(1, 99)): stall() if next(n) == 25 else (time.sleep(0.08), 2 * tensors)[1]"
    installed.write("a.py", source(build_op=f"return {slow}"))
    outcome = installed.run("a.py", "n=1", "--repeat", "30", "--timeout", "1.2")
    assert outcome.cases[0]["message"] == (
        "no answer within 1.2 s while running op (call 25 of 30). If it is only slow, raise --timeout. "
        "Try the advisor"
    )
    refused = installed.run("a.py", "n=1", "--out", outcome.path, "--resume")
    assert "its --repeat was 30, and is now not given" in refused.stderr


@pytest.mark.slow
def test_repeat_and_strict_reach_the_worker_from_pytest(installed):
    installed.write("a.py", source())
    test = """
        import pytest, ttprobe
        def test(run_probe):
            (record,) = run_probe("a.py", "n=1", instruments=["strict"], check=False).cases
            assert (record["status"], record["repeat"]) == ("fail", {"calls": 3, "wrong": 3, "differed": 0})
            with pytest.raises(ttprobe.UsageError, match="whole number from 1"):
                ttprobe.run("a.py", repeat=2.5)
        """
    words = [installed.write("test_a.py", test), "--probe-device=host", "--probe-repeat=3", "--probe-strict"]
    outcome = installed.finish(installed.start(*words, command=(sys.executable, "-m", "pytest")))
    assert outcome.code == 0, outcome.stdout
