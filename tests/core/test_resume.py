"""The `--out` file: nothing in it is lost, and `--resume` adds only what is missing."""

import resource

import pytest

from support.probes import at_n, source, stalled
from ttprobe import UsageError
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._results.reading import ResultFile
from ttprobe._results.recorder import Recorder
from ttprobe._results.resume import check_same_experiment
from ttprobe._system.paths import file_digest

OUT = ("--out", "r.jsonl")
RUN = {
    "type": "run",
    "format": 1,
    "run_id": "r",
    "device": {"kind": "card", "arch": "blackhole", "grid": [11, 10]},
    "ttnn": {"build": "first", "path": "/old/ttnn"},
    "seed": 0,
    "tolerance": None,
    "variants": ["a", "b"],
    "quick": False,
}


def by_run(outcome):
    """For each record, the run that made it, counted from 0."""
    ids = [run["run_id"] for run in outcome.results.runs]
    return [ids.index(record["run_id"]) for record in outcome.cases]


def test_a_killed_run_goes_on_where_it_stopped_and_repeats_no_crash(probe):
    body = """
        def last():
            if case.n == 2 and "BELL" in os.environ:
                stall()
            return 2 * tensors
        def crash():
            open("crashes", "a").write(".")
            os._exit(1)
        return {"a": crash, "b": last} if case.n == 2 else last
    """
    probe.write("a.py", source(build_op=body, report="return f'{len(results)} records'"))
    with stalled(probe, "run", "a.py", "--device", "host", *OUT):
        second_writer = probe.run("a.py", *OUT, "--overwrite")
    assert second_writer.code == 2
    assert "Another run is writing r.jsonl" in second_writer.stderr
    with (probe.folder / "r.jsonl").open("a") as file:
        file.write('{"type": "case", "run')

    outcome = probe.run("a.py", *OUT, "--resume")
    assert (outcome.code, outcome.statuses) == (1, ["pass", "crash", "pass", "pass"])
    assert by_run(outcome) == [0, 1, 1, 1]
    assert (probe.folder / "crashes").read_text() == "."
    assert "1 case done" in outcome.stderr
    assert outcome.results.warnings == []
    assert "Dropped a torn record" in outcome.stderr
    assert all("." in run["started"] for run in outcome.results.runs)  # two runs may share a second
    assert [run["planned"] for run in outcome.results.runs] == [{"a.py": 3}] * 2
    assert outcome.results.reports[0]["findings"] == ["4 records"]


@pytest.mark.slow
def test_a_wider_sweep_adds_its_new_cases_and_a_crash_counts_as_done(probe):
    probe.write("a.py", source(build_op=at_n(2, "os._exit(1)")))
    assert by_run(probe.run("a.py", "n=1,2", *OUT, "--resume")) == [0, 0]
    assert by_run(probe.run("a.py", *OUT, "--resume")) == [0, 0, 1]
    assert by_run(probe.run("a.py", *OUT, "--resume")) == [0, 0, 1]


@pytest.mark.slow
def test_a_variant_that_only_finished_cases_have_is_no_slip(probe):
    probe.write("a.py", source(build_op="return {f'v{case.n}': lambda: 2 * tensors}"))
    probe.run("a.py", "n=1", "--variants", "v1,v2", *OUT)
    assert probe.run("a.py", "n=1,2", "--variants", "v1,v2", *OUT, "--resume").code == 0


@pytest.mark.slow
def test_a_probe_that_did_not_load_is_tried_again(probe):
    probe.write("a.py", source("import helper"))
    assert probe.run("a.py", *OUT).statuses == ["error"]
    probe.write("helper.py", "")
    outcome = probe.run("a.py", *OUT, "--resume")
    assert (outcome.code, outcome.statuses) == (0, ["pass"] * 3)


@pytest.mark.slow
def test_results_are_replaced_only_when_asked_and_only_by_a_sound_call(probe):
    path = probe.run(probe.write("a.py", source()), *OUT).path
    before = path.read_bytes()
    for words, cause in [((), "Add --resume to continue it"), (("--overwrite", "m=1"), "no parameter 'm'")]:
        outcome = probe.run("a.py", *OUT, *words)
        assert (outcome.code, path.read_bytes()) == (2, before)
        assert cause in outcome.stderr
    assert "not a result file" in probe.run("a.py", "--out", "a.py", "--resume").stderr
    assert "continues the --out file" in probe.run("a.py", "--resume").stderr
    assert len(probe.run("a.py", "n=1", *OUT, "--overwrite").cases) == 1


@pytest.mark.slow
def test_any_edited_source_is_refused(probe):
    kernel = probe.folder / probe.write("kernels/k.cpp", '#include "k.h"')
    launch = f"""
        import late
        sys.modules["ttnn"] = late.stand_in
        os.makedirs(folder := os.environ["TT_METAL_LOGS_PATH"] + "/generated/inspector", exist_ok=True)
        open(folder + "/kernels.yaml", "w").write("- kernel:\\n    source: {kernel}\\n")
        return np.ones(2)
    """
    files = {
        "a.py": source("import early", parameters="import planned\nreturn {}", setup_tensors=launch),
        "early.py": "",
        "planned.py": "",
        "late.py": "import types\nstand_in = types.SimpleNamespace(__file__='/t/t.py')",
        "kernels/k.h": "",
    }
    for name, text in files.items():
        probe.write(name, text)
    env = {"TT_METAL_LOGS_PATH": probe.root}
    assert probe.run("a.py", *OUT, env=env).statuses == ["pass"]
    noted = {name for record in ResultFile(probe.folder / "r.jsonl").sources for name in record["files"]}
    assert noted == {*files, "kernels/k.cpp"}
    probe.write("kernels/k.h", "// edited")
    outcome = probe.run("a.py", *OUT, "--resume", env=env)
    assert outcome.code == 2
    assert "k.h has changed since" in outcome.stderr


@pytest.mark.slow
def test_an_edit_during_the_run_is_pointed_out(probe):
    probe.write("a.py", source(build_op=at_n(1, "open('a.py', 'a').write('# edited'); os._exit(1)")))
    assert probe.run("a.py").stderr.count("a.py was edited during the run") == 1


@pytest.mark.slow
def test_another_device_or_build_is_refused_and_the_file_is_untouched(probe):
    path = probe.run(probe.write("a.py", source()), *OUT).path
    before = path.read_bytes()
    for env, cause in [({"HOST_BUILD": "second"}, "another ttnn build"), ({"HOST_GRID": "2x2"}, "the grid")]:
        outcome = probe.run("a.py", *OUT, "--resume", env=env)
        assert (outcome.code, path.read_bytes()) == (2, before)
        assert cause in outcome.stderr


@pytest.fixture
def check(tmp_path):
    (tmp_path / "a.py").touch()
    recorder = Recorder(tmp_path / "r.jsonl", "r", lambda record: None)
    recorder.begin(RUN, overwrite=False)
    recorder.note_sources("a.py", {"a.py": file_digest(tmp_path / "a.py")})
    recorder.close()
    probes = [ProbeRef("a.py", file=str(tmp_path / "a.py"))]
    return lambda changes: check_same_experiment(ResultFile(recorder.path), {**RUN, **changes}, probes)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"device": {"kind": "ttsim"}}, "run on card, not ttsim"),
        ({"device": {"kind": "card", "arch": "wormhole"}}, "the arch blackhole"),
        ({"device": {"kind": "card", "grid": [13, 10]}}, "the grid"),
        ({"ttnn": {"build": "second"}}, r"another ttnn build \(/old/ttnn\)"),
        ({"seed": 1}, "--seed was 0, and is now 1"),
        ({"tolerance": "5%"}, "--tolerance was not given, and is now 5%"),
        ({"variants": ["a"]}, "--variants was a,b, and is now a"),
        ({"quick": True}, "--quick was not given, and is now given"),
    ],
)
def test_each_refusal_names_what_differs(check, changes, cause):
    with pytest.raises(UsageError, match=cause):
        check(changes)


def test_a_respelt_option_is_accepted_and_a_deleted_source_is_not(check, tmp_path):
    check({"variants": ["B", "a"], "note": "another"})
    (tmp_path / "a.py").unlink()
    with pytest.raises(UsageError, match=r"a\.py has changed since"):
        check({})


@pytest.mark.slow
@pytest.mark.parametrize(("room", "some_finish"), [(6000, True), (500, False)])
def test_a_full_disk_keeps_every_finished_case(probe, room, some_finish):
    words = "run", probe.write("a.py", source(report="return 'done'")), "n=1..20", "--device", "host", *OUT
    env = {"PYTHONDONTWRITEBYTECODE": "1"}  # the limit would tear bytecode files too
    process = probe.start(
        *words, env=env, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    full = probe.finish(process)
    assert (full.code, probe.processes()) == (2, [])
    assert "Make room" in full.stderr
    kept = len(full.cases) if some_finish else 0
    assert (0 < kept < 20) == some_finish
    resumed = probe(*words, "--resume")
    assert (resumed.statuses, resumed.results.warnings) == (["pass"] * 20, [])
    assert f"{kept} cases done" in resumed.stderr
