"""Runs the examples of the reference pages that need no ttnn."""

import shutil
from xml.etree import ElementTree

import pytest

from authors.pages import block_commands, page, python_files, section

# As the first release's page had it. Users have copied it, so it must keep working.
RELEASED_SAVING = """
from ttprobe import combine, hookimpl


@hookimpl
def report(results):
    timed = {(r["case_id"], r["variant"]): r for r in results if r["status"] == "pass" and r["time"]}
    figures = []
    for (case_id, variant), dram in timed.items():
        if variant == "dram" and (l1 := timed.get((case_id, "l1"))):
            saving = combine([dram["time"]], minus=[l1["time"]])
            figures.append({"name": "saving", "params": dram["params"], "better": "higher", **saving})
    return {"figures": figures}
"""


def test_the_report_example_and_the_released_one_give_their_figures():
    records = [
        {
            "case_id": str(kb),
            "variant": variant,
            "status": "pass",
            "params": {"shape": "fc1", "kb": kb},
            "time": {"value": cycles, "unit": "cycles"},
        }
        for kb, variant, cycles in [(2, "dram", 900), (2, "l1", 800), (4, "dram", 1000), (4, "l1", 500)]
    ]
    today, released = {}, {}
    exec(python_files(page("hooks.md"))["saving.py"], today)
    exec(RELEASED_SAVING, released)

    report = today["report"](records)
    assert report["findings"] == ["fc1: kb=4 is best, and saves 500 cycles."]
    assert [(figure["params"], figure["value"]) for figure in report["figures"]] == [({"shape": "fc1"}, 0.5)]
    figures = released["report"](records)["figures"]
    assert [(f["name"], f["value"], f["better"]) for f in figures] == [
        ("saving", n, "higher") for n in (100, 500)
    ]


@pytest.mark.slow
def test_the_plugin_examples_work_together(probe, python, adder):
    files = python_files(page("plugins.md"))
    probe.write("test_team.py", files.pop("test_team.py"))
    plugins = {name.removesuffix(".py"): source for name, source in files.items()}
    probe.install(
        "team", {"adder": adder, **plugins}, probes={"team.add": "adder"}, plugins={n: n for n in plugins}
    )

    run = probe("run", "team.add", "rows=32", "act=pass,crash", "--device", "cpu")
    assert "\ateam.add: crash" in run.stderr
    assert probe("report", run.path, "--format", "tally").stdout == "crash 1\npass 1\n"
    assert "2 passed" in python("-m", "pytest", "--probe-device", "cpu").stdout


@pytest.mark.slow
def test_the_workflow_passes_and_then_catches_a_slowdown(probe, adder):
    probe.install("team", {"adder": adder}, probes={"team.add": "adder"})

    def on_host(words):
        if words[0] == "check":
            words = ["run", *words[1:], "--device", "host-check"]
        return probe(*("host" if word == "sim" else word for word in words)).code

    (baseline,) = block_commands(section(page("ci.md"), "The baseline"))
    workflow = block_commands(section(page("ci.md"), "A workflow to copy"))
    steps = [words for words in workflow if words[0] not in ("setup", "list")]  # these two need ttnn
    assert [on_host(words) for words in (baseline, *steps)] == [0] * (1 + len(steps))
    assert ElementTree.parse(probe.folder / "results/junit.xml").getroot().get("tests") == "2"

    shutil.rmtree(probe.folder / "results")
    module = probe.site / "adder.py"
    slower = module.read_text().replace("build_op(case", "build_op(device, case")
    module.write_text(slower.replace("lambda: factor", "lambda: device.spend(200) or factor"))
    gate = [words for words in steps if words[0] in ("run", "compare")]
    assert [on_host(words) for words in gate] == [0, 1]


@pytest.mark.slow
def test_a_plugin_file_needs_no_package(probe, adder):
    files = {**python_files(page("architecture.md")), **python_files(page("plugins.md")), "adder.py": adder}
    files["programs.py"] = files["programs.py"].replace("device.num_program_cache_entries()", "7")
    for name, source in files.items():
        probe.write(name, source)
    listed = {"TTPROBE_PLUGINS": "programs.py:times.py:cpu.py:absent.py"}

    run = probe("run", "adder.py", "rows=32", "--device", "cpu", "--with", "programs", env=listed)
    assert run.statuses == ["pass"]
    assert [each["value"] for each in run.cases[0]["measurements"]] == [7]
    assert "\nTimes\n" in run.stdout
    assert "absent.py' is broken: FileNotFoundError" in run.stderr
    assert probe("report", run.path, "--format", "times", env=listed).stdout.startswith("rows=32 ")
    assert not (probe.folder / "__pycache__").exists()
