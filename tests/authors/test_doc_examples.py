"""Runs the examples of the reference pages that need no ttnn."""

import shutil
from xml.etree import ElementTree

import pytest

from authors.pages import block_commands, page, python_files, section


def test_the_report_example_gives_a_figure():
    names = {}
    exec(python_files(page("hooks.md"))["saving.py"], names)
    records = [
        {"case_id": "a", "variant": variant, "status": "pass", "params": {}, "time": time}
        for variant, time in [
            ("dram", {"value": 9, "unit": "cycles"}),
            ("l1", {"value": 5, "unit": "cycles"}),
        ]
    ]
    (figure,) = names["report"](records)["figures"]
    assert (figure["name"], figure["value"], figure["better"]) == ("saving", 4, "higher")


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
        return probe(*("host" if word == "wolfpine" else word for word in words)).code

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
