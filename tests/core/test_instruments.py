"""Instruments and commands from an outside package, on the host device."""

import sys

import pytest
from click.testing import CliRunner

from support.probes import source
from support.site.host_devices import Host, HostCheck, HostSession
from ttprobe import UsageError
from ttprobe._cli import cli
from ttprobe._contract.messages import RunCase
from ttprobe._contract.settings import Settings
from ttprobe._supervisor.instruments import Instruments
from ttprobe._system.plugins import Plugins
from ttprobe._system.progress import StderrProgress
from ttprobe._worker import instrumentation
from ttprobe._worker.case import CaseRun
from ttprobe.plugin import Setup

RIGHT, WRONG = "lambda: 2 * tensors", "lambda: 3 * tensors"
HAZARD = "yield Hazard('stray_write', 'wrote past the end', 'writer.cpp:10')"
SAID = "wrote past the end [writer.cpp:10]"


def plugin(**instruments):
    """A module of instruments: name -> {a method's signature: its one line}."""
    lines = [
        "import os, time",
        "import numpy as np",
        "from ttprobe import Skip, UsageError, hookimpl",
        "from ttprobe.plugin import Attachment, Hazard, Instrument, Measurement",
        f"@hookimpl\ndef instruments(): return [{', '.join(map(str.title, instruments))}]",
    ]
    for name, methods in instruments.items():
        lines += [f"class {name.title()}(Instrument):", f"    name = {name!r}"]
        lines += [f"    def {signature}: {body}" for signature, body in methods.items()]
    return "\n".join(lines)


def inspecting(body):
    return {"inspect(self, device, call)": body}


def watching(body):
    return {"watch(self, device, call)": body}


@pytest.fixture
def install(probe, monkeypatch):
    """Install the module `theirs` as a plugin, for this process too."""
    monkeypatch.syspath_prepend(probe.site)
    monkeypatch.setattr(instrumentation, "_instances", {})
    yield lambda text: probe.install("acme", {"theirs": text}, plugins={"theirs": "theirs"})
    sys.modules.pop("theirs", None)


@pytest.fixture
def run(install, load, tmp_path):
    """One case in this process. Gives the outcome of its one variant."""

    def run(built=RIGHT, reference="return 2 * tensors", **instruments):
        install(plugin(**instruments))
        probe = load("calls = []", build_op=f"return {built}", reference=reference)
        session, modules = HostSession(Setup(), True), dict.fromkeys(instruments, "theirs")
        order = RunCase(
            "id", {"n": 1}, Settings(), instruments=modules, attach_to=str(tmp_path / "r-files/1")
        )
        (outcome,) = CaseRun(probe, session, session.target(), order, lambda event: None).run()
        return outcome

    return run


def values(outcome):
    return {each["name"]: each["value"] for each in outcome.get("measurements", [])}


def test_a_measurement_describes_itself_and_changes_no_time(run):
    outcome = run(
        "lambda: (calls.append(1), device.spend(len(calls)), 2 * tensors)[-1]",
        count=inspecting("yield Measurement('sum', call().sum(), unit='B', better='lower')"),
    )
    assert outcome["measurements"] == [{"name": "sum", "value": 72, "unit": "B", "better": "lower"}]
    assert (outcome["status"], outcome["time"]["value"], "hazards" in outcome) == ("pass", 2, False)


def test_the_call_resets_unless_it_is_told_not_to(run):
    outcome = run(
        "Variant(lambda: tensors.__imul__(2), reset=lambda: np.copyto(tensors, range(1, 9)))",
        count=inspecting("yield Measurement('a', call()[0]); yield Measurement('b', call(reset=False)[0])"),
    )
    assert values(outcome) == {"a": 2, "b": 4}


@pytest.mark.parametrize("method", [inspecting, watching])
@pytest.mark.parametrize(
    ("built", "status", "message"),
    [
        (RIGHT, "fail", SAID),
        (WRONG, "fail", f"{SAID}; relative L2"),
        (f"Variant({RIGHT}, known_fault='race')", "xfail", f"known fault (race): {SAID}"),
        (f"Variant({WRONG}, checked=False)", "unchecked", SAID),
    ],
)
def test_a_hazard_counts_as_a_wrong_output_does(run, method, built, status, message):
    outcome = run(built, guard=method(HAZARD))
    assert (outcome["status"], outcome["time"]["value"]) == (status, 100)
    assert outcome["message"].startswith(message)
    assert outcome["hazards"] == [
        {"kind": "stray_write", "message": "wrote past the end", "source": "writer.cpp:10"}
    ]


def test_a_hazard_needs_no_reference(run):
    assert run(reference=None, guard=inspecting(HAZARD))["status"] == "fail"


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        (inspecting("1 / 0"), "ZeroDivisionError: division by zero [theirs.py:"),
        (inspecting("raise SystemExit(3)"), "sys.exit(3)"),
        (inspecting("yield 4"), "must yield a Measurement, Hazard or Attachment, not 4"),
        (inspecting("yield Measurement('a', '4')"), "must be one number"),
        (inspecting("yield Measurement('a', 4, better='less')"), "'lower', 'higher' or None"),
        (inspecting("yield from (Measurement(str(n), n) for n in range(10**9))"), "takes 100"),
        (watching("1 / 0"), "ZeroDivisionError"),
        (watching("call(); 1 / 0"), "ZeroDivisionError"),
        (watching("call(); call()"), "may make the call once"),
        ({"__init__(self)": "1 / 0"}, "ZeroDivisionError"),
    ],
)
def test_an_instrument_that_raises_is_named_and_costs_no_result(run, methods, cause):
    outcome = run(bad=methods, good=inspecting("yield Measurement('fine', 1)"))
    assert (outcome["status"], outcome["time"]["value"], values(outcome)["fine"]) == ("pass", 100, 1)
    assert outcome["failed_instruments"] == ["bad"]
    assert outcome["message"].startswith("the instrument bad raised: ")
    assert cause in outcome["message"]


@pytest.mark.parametrize("body", ["call()", "\n        try: call()\n        except Exception: pass"])
def test_a_watched_call_that_raises_is_the_variants_error(run, body):
    outcome = run("lambda: [][0]", spy=watching(body))
    assert (outcome["status"], "failed_instruments" in outcome) == ("error", False)
    assert outcome["message"].startswith("IndexError")


def test_a_skip_is_no_failure_and_names_do_not_clash(run):
    same = inspecting("yield Measurement('n', 1); yield Measurement('n', len(self.name))")
    outcome = run(a=same, bb=same, c=inspecting("raise Skip('no matmul here')"))
    assert (values(outcome), outcome["message"]) == ({"n": 1, "bb.n": 2}, "c: no matmul here")
    assert outcome["measured_by"] == {"n": "a", "bb.n": "bb"}
    assert "failed_instruments" not in outcome


def test_bulky_data_lies_beside_the_result_file_whatever_its_name(run, tmp_path):
    (attached,) = run(line=inspecting("yield Attachment('../a b.json', 'é')"))["attachments"]
    assert (attached["name"], (tmp_path / attached["path"]).read_bytes()) == ("../a b.json", "é".encode())
    assert (tmp_path / attached["path"]).parent == tmp_path / "r-files/1"


@pytest.fixture
def choose(install):
    install(
        plugin(
            usual={"is_default(self, device)": "return device.simulated"},
            picky={"prepare(self, device)": "raise UsageError(f'not on {device.name}')"},
            broken={"is_default(self, device)": "1 / 0"},
            plain={},
        )
    )

    def choose(wanted=(), unwanted=(), device=Host):
        instruments = Instruments(StderrProgress())
        instruments.choose(Plugins(), device(), wanted, unwanted)
        return list(instruments.modules)

    return choose


def test_which_instruments_are_on(choose, capsys):
    assert choose(["PLAIN"]) == ["plain", "usual"]
    assert "The instrument broken raised" in capsys.readouterr().err
    assert choose(unwanted=["usual"]) == choose(device=HostCheck) == []


@pytest.mark.parametrize(
    ("wanted", "unwanted", "cause"),
    [
        (["plian"], [], "no instrument 'plian'. Did you mean 'plain'"),
        ([], ["usal"], "Did you mean 'usual'"),
        (["plain"], ["plain"], "both name plain"),
        (["picky"], [], "not on host"),
        (["kernel-time"], [], "--kernel-time reads a card's profiler, and host has none"),
    ],
)
def test_a_wrong_choice_is_refused(choose, wanted, unwanted, cause):
    with pytest.raises(UsageError, match=cause):
        choose(wanted, unwanted)


@pytest.mark.slow
def test_a_hang_is_explained_and_an_instrument_that_dies_is_left_out(probe, install):
    install(
        plugin(
            spy={
                "environment(self, scratch)": "return {'NOTES': scratch / 'notes'}",
                **watching("open(os.environ['NOTES'], 'w').write(str(os.getpid())); call()"),
                "explain_hang(self, scratch, log)": "os.kill(int((scratch / 'notes').read_text()), 0); "
                "yield Hazard('deadlock', 'the reader waits', 'reader.cpp:7')",
            },
            fatal=inspecting("os._exit(5) if call().size == 8 else time.sleep(60)"),
        )
    )
    tensors = "return np.arange(1.0, 7 + case.n)"
    probe.write(
        "a.py",
        source(setup_tensors=tensors, build_op="return lambda: stall() if case.n == 1 else 2 * tensors"),
    )
    outcome = probe.run("a.py", "--with", "spy,fatal", "--timeout", "1")
    assert outcome.statuses == ["hang", "pass", "pass"]
    hung, crashed, slow = outcome.cases
    assert hung["message"] == "the reader waits [reader.cpp:7]; no answer within 1 s while running op"
    assert [hazard["kind"] for hazard in hung["hazards"]] == ["deadlock"]
    assert crashed["failed_instruments"] == slow["failed_instruments"] == ["fatal"]
    assert "fatal is off after a crash" in crashed["message"]
    assert "fatal is off after a hang" in slow["message"]
    assert outcome.results.runs[0]["with"] == ["fatal", "spy"]
    assert (
        "its --with was fatal,spy, and is now not given"
        in probe.run("a.py", "--out", outcome.path, "--resume").stderr
    )


@pytest.mark.slow
def test_a_check_stays_on_after_its_worker_died_and_nothing_passes_without_it(probe, install):
    check = plugin(
        guard=watching(
            "n = call().size - 6; first = not os.path.exists(f'{n}'); open(f'{n}', 'w').close()\n"
            "        if n == 2 or (n == 1 and first): os._exit(5)\n"
            "        yield Hazard('stray_write', 'found') if n == 1 else 1 / 0"
        )
    ).replace("call): n =", "call):\n        n =")
    install(f"{check}\n    required = True")
    probe.write("a.py", source(setup_tensors="return np.arange(1.0, 7 + case.n)"))
    died_once, died_twice, raised = probe.run("a.py", "--with", "guard").cases
    assert (died_once["status"], died_once["message"]) == ("fail", "found")
    assert (died_twice["status"], "--without guard" in died_twice["message"]) == ("crash", True)
    assert (raised["status"], raised["failed_instruments"]) == ("unchecked", ["guard"])


@pytest.mark.slow
def test_an_instruments_time_is_not_the_cases(probe, install):
    install(plugin(slow=watching("time.sleep(0.4); call()")))
    probe.write("a.py", source(build_op=f"return dict.fromkeys('abcd', {RIGHT})"))
    records = probe.run("a.py", "n=1", "--with", "slow", "--timeout", "2.5").cases
    assert [(record["status"], record["message"]) for record in records] == [("pass", None)] * 4


COMMAND = """
    import click
    from ttprobe import UsageError, hookimpl

    @click.command("NAME")
    @click.argument("who")
    def greet(who):
        "Say hello."
        if who == "nobody":
            raise UsageError("Name somebody.")
        click.echo(f"hello {who}")

    @hookimpl
    def commands():
        return [greet]
    """


def test_a_plugin_adds_a_command(install):
    install(COMMAND.replace("NAME", "greet"))
    right, refused, misspelt, helped = (
        CliRunner().invoke(cli, words.split()) for words in ("greet you", "greet nobody", "gret", "--help")
    )
    assert (right.exit_code, right.stdout) == (0, "hello you\n")
    assert (refused.exit_code, refused.stderr) == (2, "Error: Name somebody.\n")
    assert "Did you mean 'greet'?" in misspelt.stderr
    assert "Say hello." in helped.stdout


def test_a_bundled_command_cannot_be_taken_over_and_loads_no_plugin(install):
    install(COMMAND.replace("NAME", "list"))
    assert "matmul.cmm_sweep" in CliRunner().invoke(cli, ["list"]).stdout
    assert "theirs" not in sys.modules
    assert "the name 'list' is already taken" in CliRunner().invoke(cli, ["--help"]).stderr
