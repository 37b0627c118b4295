"""Compiling ahead, and the regression gate, with real kernels."""

import re
import shutil
from pathlib import Path

from authors.pages import ROOT, python_files

PROBES = Path(__file__).with_name("probes")
ADD = python_files((ROOT / "README.md").read_text())["add.py"]
CALL = "ttnn.add(tensors[1], tensors[1])"


def test_the_readmes_probe_passes_and_compare_fails_twice_its_work(probe, run):
    for name, source in (("old", ADD), ("same", ADD), ("slow", ADD.replace(CALL, f"[{CALL}, {CALL}][1]"))):
        assert run(probe.write("add.py", source), "--out", f"{name}.jsonl").statuses == ["pass", "pass"]
    assert probe("compare", "old.jsonl", "same.jsonl").code == 0
    slower = probe("compare", "old.jsonl", "slow.jsonl")
    assert slower.code == 1
    assert "slower" in slower.stdout


def test_the_docs_instrument_is_shown_and_gated_and_changes_no_cycle(probe, run):
    counting = python_files((ROOT / "docs/instruments.md").read_text())["counting.py"]
    # Each count has one program of ours, the empty one that readies the dispatcher for timing.
    probe.install("acme", {"counting": counting.replace("100", "3")}, plugins={"count": "counting"})
    plain = run(probe.write("add.py", ADD))
    old = run("add.py", "--with", "count", "--out", "old.jsonl")
    assert [record["time"] for record in old.cases] == [record["time"] for record in plain.cases]
    assert old.cases[0]["measurements"] == [{"name": "programs", "value": 2, "unit": "", "better": "lower"}]
    for shown in ("table", "csv", "html"):
        assert "programs" in probe("report", "old.jsonl", "--format", shown).stdout

    more = "[ttnn.clone(tensors[1]), case.rows == 64 and ttnn.neg(tensors[1]), CALL][-1]".replace(
        "CALL", CALL
    )
    probe.write("add.py", ADD.replace(CALL, more).replace("build_op(", "build_op(case, "))
    new = run("add.py", "--with", "count", "--out", "new.jsonl")
    assert [(r["status"], r["message"]) for r in new.cases] == [("pass", None), ("fail", "4 programs")]
    gate = probe("compare", "old.jsonl", "new.jsonl", "--no-times")
    assert gate.code == 1
    assert re.search(r"programs.*worse|worse.*programs", gate.stdout)


def test_what_was_compiled_ahead_is_not_compiled_again(probe, run):
    shutil.copytree(PROBES, probe.folder / "probes", ignore=shutil.ignore_patterns("__pycache__"))
    cache = probe.root / "kernels"
    words = "probes/checks.py", "use=counts,in_place", "--compile-ahead", "1"
    cold = run(*words, env={"TT_METAL_CACHE": cache})
    assert "Compiling 2 cases ahead" in cold.stderr
    assert cold.statuses == ["pass"] * 5
    (kernels,) = cache.glob("*/kernels")  # the mock and the simulator share a build key

    def built(pattern):
        return [elf.stat().st_mtime for elf in kernels.glob(f"{pattern}/*/*/*.elf") if ".xip" not in elf.name]

    # The mock has no dispatcher, so those kernels are compiled as the simulator opens.
    assert max(built("copy")) < max(built("eltwise_binary*")) < min(built("cq_dispatch"))

    assert "cases ahead" not in run(*words, env={"TT_METAL_CACHE": cache}).stderr


def test_jobs_and_shards_give_the_cases_of_a_serial_check(probe):
    def cases(*flags):
        outcome = probe("check", probe.write("add.py", ADD), "rows=32..128:32", *flags, timeout=900)
        return [(record["case_id"], record["status"]) for record in outcome.cases]

    serial = sorted(cases())
    assert [status for _, status in serial] == ["compiled"] * 4
    assert sorted(cases("--jobs", "2")) == sorted(cases("--shard", "1/2") + cases("--shard", "2/2")) == serial
