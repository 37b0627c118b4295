"""`probe run`, from the command line to the table."""

import json
import os
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from support.probes import at_n, source

PID = "return {'pid': os.getpid()}"
TWO_VARIANTS = """
    def call(cycles):
        device.spend(cycles * case.n)
        return 2 * tensors
    return {"mine": lambda: call(300), "lib": Variant(lambda: call(600), baseline=True)}
"""


def workers(outcome):
    """For each case in turn, which worker ran it, counted from 0."""
    pids = [record["metrics"]["pid"] for record in outcome.cases]
    return [list(dict.fromkeys(pids)).index(pid) for pid in pids]


@pytest.fixture(scope="module")
def plain_run(module_probe):
    module_probe.write("m\u00e9s sondes/helper.py", "FACTOR = 2")
    module_probe.write("input.txt", "here")
    text = source(
        "import helper\nprint('chatter')\nif __name__ == '__main__': sys.exit('not as a script')",
        build_op=TWO_VARIANTS,
        reference="return helper.FACTOR * tensors",
        metrics="return dict(pid=os.getpid(), read=open('input.txt').read(), tt=os.getenv('TT_METAL_X'))",
        report="return f'saw {len(results)} records'",
    )
    name = module_probe.write("m\u00e9s sondes/add.py", text)
    return module_probe.run(name, "n=1,2", "--note", "first", env={"TT_METAL_X": "kept"})


def test_the_table_goes_to_stdout_and_progress_to_stderr(plain_run):
    assert plain_run.code == 0
    for text in ("mine", "lib", "1,200", "saw 4 records", "4 pass"):
        assert text in plain_run.stdout
    assert "[1/2] add.py n=1\n" in plain_run.stderr
    assert "\x1b" not in plain_run.stdout + plain_run.stderr
    assert "chatter" not in plain_run.stdout + plain_run.stderr
    assert "chatter" in plain_run.path.with_name("ttnn.log").read_text()


def test_the_records(plain_run):
    records = [json.loads(line) for line in plain_run.path.read_text().splitlines()]
    assert [record["type"] for record in records] == ["run", "sources", *["case"] * 4, "report"]
    run, sources, mine, lib = records[:4]
    assert (run["format"], run["note"], run["planned"]) == (1, "first", {"add.py": 2})
    assert sources["files"].keys() == {"add.py", "helper.py"}
    assert mine["params"] == {"n": 1, "dispatch": "worker"}
    assert (mine["variants"], mine["baseline"], lib["baseline"]) == (["mine", "lib"], False, True)
    assert (mine["device"]["kind"], mine["time"]["value"], mine["accuracy"]["rel_l2"]) == ("host", 300, 0)
    assert mine["case_id"] == lib["case_id"] != records[4]["case_id"]


def test_a_file_runs_as_a_script_would_in_one_worker(plain_run):
    assert {(record["metrics"]["read"], record["metrics"]["tt"]) for record in plain_run.cases} == {
        ("here", "kept")
    }
    assert workers(plain_run) == [0] * 4


def test_nothing_is_left_lying_about(probe):
    probe.write("helper.py", "")
    probe.write("a.py", source("import helper"))
    outcome = probe.run("a.py")
    assert sorted(os.listdir(probe.folder)) == ["a.py", "helper.py"]
    assert sorted(os.listdir(outcome.path.parent)) == ["results.jsonl", "ttnn.log"]
    assert probe.processes() == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["a.py", "m=1"], "no parameter 'm'"),
        (["aa.py"], "Did you mean 'a.py'?"),
        *(
            pytest.param(words, cause, marks=pytest.mark.slow)
            for words, cause in [
                (["a"], "Did you mean the file a.py?"),
                (["a.PY"], "must end in .py, in lower case"),
                (["a.py", "n=one"], "whole number"),
                (["a.py", "--case", "nn=1"], "Did you mean 'n'?"),
                (["a.py", "--device", "hots"], "Did you mean 'host'?"),
                (["a.py", "--timeout", "0"], "above 0"),
                (["a.py", "--tolerance", "tight"], "not a tolerance"),
                (["a.py", "--shard", "0/2"], "1/4"),
                (["a.py", "--resume", "--overwrite"], "Choose one"),
                (["a.py", "--debug", "--jobs", "2"], "Leave out --jobs"),
                (["a.py", "--python", "nowhere"], "no such interpreter"),
                (["a.py", "--kernel-time"], "host has none"),
                (["a.py", "--out", "."], "Is a directory"),
                (["a.py", "--out", "/dev/null"], "not a regular file"),
            ]
        ),
    ],
    ids=str,
)
def test_a_wrong_call_exits_2_and_leaves_nothing(probe, words, cause):
    probe.write("a.py", source())
    outcome = probe.run("--out", "out.jsonl", *words)
    assert (outcome.code, outcome.stdout) == (2, "")
    assert cause in outcome.stderr
    assert os.listdir(probe.folder) == ["a.py"]
    assert list(probe.state.glob("runs/*")) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "code"), [("n=1,2", 0), ("n=1,2 --strict", 1), ("n=1 --strict", 0), ("n=2", 1), ("n=1,3", 1)]
)
def test_the_exit_status(probe, words, code):
    body = "if case.n == 2: raise Skip('even')\nreturn lambda: (case.n + 1) * tensors"
    assert probe.run(probe.write("a.py", source(build_op=body)), *words.split()).code == code


@pytest.mark.slow
def test_single_cases_and_chosen_variants(probe):
    probe.write("a.py", source(build_op=TWO_VARIANTS))
    outcome = probe.run("a.py", "--case", "n=5", "--case", "n=7", "--case", "n=5", "--variants", "LIB")
    assert [(record["params"]["n"], record["variants"]) for record in outcome.cases] == [
        (5, ["lib"]),
        (7, ["lib"]),
    ]
    misspelt = probe.run("a.py", "--variants", "lib,mien")
    assert (misspelt.code, misspelt.statuses) == (2, ["pass"] * 3)
    assert "Did you mean 'mine'?" in misspelt.stderr


def test_cases_are_grouped_by_set_up(probe):
    text = source(
        requires="return {'l1_small_size': 8} if case.n == 2 else None",
        setup_tensors="assert bool(device.setup.options) == (case.n == 2)\nreturn np.ones(2)",
        metrics=PID,
    )
    outcome = probe.run(probe.write("a.py", text))
    assert (list(outcome.by("n")), workers(outcome)) == ([1, 3, 2], [0, 0, 1])


@pytest.mark.slow
def test_a_leak_gets_the_next_case_a_new_device(probe):
    setup = "assert not device.held\nif case.n in (2, 3): device.held.append(1)\nreturn np.ones(2)"
    outcome = probe.run(probe.write("a.py", source(setup_tensors=setup, metrics=PID)), "n=1..5")
    assert (outcome.code, workers(outcome)) == (0, [0, 0, 1, 2, 2])
    assert outcome.stderr.count("kept device memory") == 1


@pytest.mark.slow
def test_fresh_device(probe):
    assert workers(probe.run(probe.write("a.py", source(metrics=PID)), "--fresh-device")) == [0, 1, 2]


@pytest.mark.slow
def test_a_case_may_ask_for_another_set_up_a_few_times(probe):
    body = """
        if case.n == 2 or not device.setup.options:
            raise Reopen({"trace_region_size": 9}, "it needs room")
        return lambda: 2 * tensors
    """
    text = source("from ttprobe._worker.trial import Reopen", build_op=body)
    outcome = probe.run(probe.write("a.py", text), "n=1,2")
    assert outcome.statuses == ["pass", "error"]
    assert "again and again, and still it needs room" in outcome.cases[1]["message"]


@pytest.mark.slow
def test_save_failures(probe):
    probe.write("a.py", source(build_op=at_n(2, "return tensors")))
    saved = Path(probe.run("a.py", "--save-failures", "--out", "out/r.jsonl").by("n")[2]["saved"])
    assert list((probe.folder / "out/r-failures").glob("*/*")) == [saved]


@pytest.mark.slow
def test_jobs_and_shards_give_the_cases_of_a_serial_run(probe):
    text = source(
        build_op=at_n(4, "os._exit(1)"), metrics="return {'x': np.random.rand()}", report="return 'hi'"
    )
    words = probe.write("a.py", text), "n=1..7"

    def essence(*outcomes):
        return sorted((r["case_id"], r["status"], r["metrics"]) for each in outcomes for r in each.cases)

    serial, shards = probe.run(*words), [probe.run(*words, "--shard", f"{i}/2") for i in (1, 2)]
    assert len(serial.cases) == 7
    assert essence(serial) == essence(probe.run(*words, "--jobs", "2")) == essence(*shards)
    assert len({shard.results.runs[0]["shard"]["sweep"] for shard in shards}) == 1
    assert [shard.results.runs[0]["planned"]["a.py"] for shard in shards] == [4, 3]


@pytest.mark.slow
def test_jobs_run_side_by_side(probe):
    os.mkfifo(probe.folder / "meet")
    setup = "open('meet', 'r' if case.n == 1 else 'w').close()\nreturn np.ones(2)"
    outcome = probe.run(probe.write("a.py", source(setup_tensors=setup)), "n=1,2", "--jobs", "2")
    assert outcome.statuses == ["pass", "pass"]


@pytest.mark.slow
def test_a_worker_runs_in_an_environment_without_ttprobe(probe):
    other = probe.root / "other env"
    venv.create(other, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": other}))
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / folder.name).symlink_to(folder)
    text = source(metrics="return {'prefix': sys.prefix}", build_op=at_n(2, "raise KeyError"))
    outcome = probe.run(probe.write("a.py", text), "--python", other)
    assert outcome.cases[0]["metrics"] == {"prefix": str(other)}
    assert "in call: raise KeyError]" in outcome.cases[1]["message"]
    broken = probe.run("a.py", "--python", "false")
    assert broken.code == 2
    assert "A worker does not start in" in broken.stderr


@pytest.mark.slow
def test_live_shows_prints(probe):
    outcome = probe.run(probe.write("a.py", source(build_op=at_n(2, "print('from the call')"))), "--live")
    assert outcome.stderr.count("from the call\n") == 2
    assert "from the call" not in outcome.stdout


@pytest.mark.slow
def test_breakpoint(probe):
    probe.write("a.py", source(setup_tensors="breakpoint()\nreturn np.ones(2)"))
    env = {"PYTHONBREAKPOINT": None}
    outcome = probe.run("a.py", "n=2", "--debug", "--timeout", "0.001", input="p case.n * 21\nc\n", env=env)
    assert outcome.statuses == ["pass"]
    assert "(Pdb) 42" in outcome.stderr
    assert "needs --debug" in probe.run("a.py", "n=2", env=env).cases[0]["message"]


@pytest.mark.slow
def test_a_long_run_shows_only_what_went_wrong(probe):
    body = "if case.n < 100: raise Skip('early')\nreturn lambda: tensors * (2 + (case.n == 555))"
    outcome = probe.run(probe.write("a.py", source(build_op=body)), "n=1..600")
    assert "555" in outcome.stdout
    assert "500 pass" in outcome.stdout
    assert "probe report" in outcome.stdout
    assert len(outcome.stdout.splitlines()) < 40


SCRIPT = """
    import sys, ttprobe
    options = dict(device="host", quiet=True)
    results = ttprobe.run("a.py", params={"n": range(4, 6)}, out="r.jsonl", **options)
    print(results.ok, [record["params"]["n"] for record in results.cases], results.reports[0]["findings"])
    for wrong in ({"params": {"n": []}}, {"seed": -1}, {"out": "r.jsonl"}):
        try:
            ttprobe.run("a.py", **wrong, **options)
        except ttprobe.UsageError as error:
            print(str(error)[:22])
    from ttprobe._cli import cli
    for command in ("run", "list", "show", "doctor"):
        cli.get_command(cli.context_class(cli), command)
    print(sorted({"numpy", "torch", "ttnn", "a"} & sys.modules.keys()))
"""


def test_a_script_gets_results_and_imports_nothing_heavy(probe):
    probe.write("a.py", source(report="return 'done'"))
    outcome = probe.finish(probe.start(probe.write("script.py", SCRIPT), command=[sys.executable]))
    assert outcome.stderr == ""
    assert outcome.stdout.splitlines() == [
        "True [4, 5] ['done']",
        "params gives n 0 value",
        "The seed -1 must be a ",
        "r.jsonl already exists",
        "[]",
    ]


def test_a_parameter_typed_as_a_flag_is_shown_its_form(probe):
    outcome = probe.run(probe.write("a.py", source()), "--depth", "2")
    assert outcome.code == 2
    assert "is written depth=VALUE" in outcome.stderr
