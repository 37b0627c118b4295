"""The checks and the cycle count, with real ttnn. The probe imports a sibling and asks for l1_small_size."""

import shutil
from pathlib import Path

import pytest

from ttprobe._results.reading import ResultFile

PROBES = Path(__file__).with_name("probes")


@pytest.fixture(scope="module")
def outcome(module_run):
    return module_run("checks.py")


@pytest.fixture
def use(outcome):
    return lambda name: {r["variant"]: r for r in outcome.cases if r["params"]["use"] == name}


def test_the_device_is_opened_with_the_probes_options(use):
    assert use("copies")["right"]["metrics"]["l1_small"] == 16384


def test_more_runtime_arguments_do_not_hit_the_cached_program(use):
    assert [use("copies")[name]["status"] for name in ("right", "fresh")] == ["pass", "pass"]


def test_a_raw_program_gets_no_other_variants_entry_in_the_cache_and_its_headers_are_noted(run):
    outcome = run("raw_programs.py")
    assert outcome.statuses == ["fail", "pass", "pass", "error", "error"]
    assert "with 2 runtime argument(s) on a core, and then with 8" in outcome.cases[3]["message"]
    assert "copy.cpp: No such file" in outcome.cases[4]["message"]
    noted = {name for record in ResultFile(outcome.path).sources for name in record["files"]}
    assert noted == {"raw_programs.py", "kernels/copy.cpp", "kernels/tile.hpp"}


def test_what_a_call_leaves_unwritten_in_a_reused_output_is_caught(use):
    record = use("copies")["one_tile"]
    assert record["status"] == "fail"
    assert "never written" in record["message"]
    assert record["time"]["value"] > 0


def test_a_new_output_cannot_pass_on_an_earlier_variants_answer(use):
    assert use("copies")["fresh_unwritten"]["status"] == "fail"


def test_a_fault_of_the_second_call_alone_is_caught(use):
    record = use("copies")["first_call_only"]
    assert record["status"] == "fail"
    assert "wrong on the second call" in record["message"]


def test_an_op_in_place_passes_with_or_without_a_reset(use):
    assert [use("in_place")[name]["status"] for name in ("with_reset", "without_reset")] == ["pass", "pass"]


def test_cycles_cover_every_program_of_the_call_and_no_other(use):
    once, twice, helped = (use("counts")[name]["time"] for name in ("once", "twice", "with_helpers"))
    assert (once["unit"], once["programs"], twice["programs"], helped["programs"]) == ("cycles", 1, 2, 1)
    assert twice["kernel_cycles"] == pytest.approx(
        2 * once["kernel_cycles"], abs=80
    )  # its tensors lie elsewhere
    assert twice["value"] - twice["kernel_cycles"] > 1.5 * (once["value"] - once["kernel_cycles"]) > 0
    assert helped == once


def test_unsigned_integers_keep_their_top_bit(use):
    record = use("integers")["op"]
    assert (record["status"], record["outputs"][0]["dtype"], record["time"]) == ("pass", "uint32", None)


def test_ttnns_refusal_is_one_line_and_costs_one_variant(use):
    record = use("refused")["misshapen"]
    assert record["status"] == "error"
    assert record["message"].startswith("ttnn: ")
    assert "checks.py:" in record["message"]
    assert "backtrace" not in record["message"]
    assert "backtrace" in Path(record["log"]).read_text()
    assert use("refused")["next"]["status"] == "pass"


def test_every_case_starts_with_the_same_memory(outcome):
    assert {r["metrics"]["held at the start"] for r in outcome.cases if r["metrics"]} == {0}
    assert outcome.stderr.count("kept device memory") == 1


def test_nothing_is_left_behind(outcome, module_probe):
    assert list(outcome.folder.iterdir()) == []
    assert module_probe.processes() == []


def test_resume_refuses_an_edited_kernel_header_and_a_new_run_uses_it(probe, run):
    shutil.copytree(PROBES, probe.folder / "a kernel's folder", ignore=shutil.ignore_patterns("__pycache__"))
    words = "a kernel's folder/checks.py", "use=counts", "--variants", "once", "--out", "r.jsonl"
    before = run(*words)
    assert run(*words, "--resume").code == before.code == 0

    header = probe.folder / "a kernel's folder/kernels/tile.hpp"
    header.write_text(header.read_text().replace("2048", "1024"))
    refused = run(*words, "--resume")
    assert refused.code == 2
    assert "tile.hpp has changed" in refused.stderr
    assert run(words[0], "use=copies", "--variants", "right").statuses == ["fail"]


def test_a_compiler_error_names_the_users_own_path_even_with_a_space_in_it(probe):
    shutil.copytree(PROBES, probe.folder / "mes noyaux é", ignore=shutil.ignore_patterns("__pycache__"))
    (record,) = probe("check", "mes noyaux é/faults.py", "fault=syntax_error", timeout=900).cases
    assert f"{probe.folder}/mes noyaux é/kernels/copy.cpp:17: " in record["message"]


@pytest.mark.parametrize("variable", ["TTPROBE_CACHE", "TT_METAL_CACHE"])
def test_a_cache_that_ttnn_cannot_compile_in_is_refused(probe, run, variable):
    outcome = run("checks.py", env={variable: probe.root / "my cache"})
    assert outcome.code == 2
    assert f"Set {variable} to a folder with no space" in outcome.stderr
