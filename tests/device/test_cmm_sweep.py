"""matmul.cmm_sweep and cmm_linear on the simulator."""

import pytest

OPTIONS = {
    "proj": "proj cfgs=4x1 packed=no lib=no",
    "transposed": "qkv cfgs=1x2 packed=no transposed",
    "fc1": "fc1 cfgs=2x2 rot",
    "v1": "proj cfgs=2x2 v1 gelu lib=no",
    "defs": "proj cfgs=4x1 packed=no defs=CMM_NO_MATH,OTHER=2 lib=no",
    "kb": "fc2 cfgs=3x2",
    "ring": "fc2 cfgs=16x99",
    "grid": "qkv model cfgs=8x2 transposed",
    "eth": "fc2 cfgs=8x2 eth",
}


@pytest.fixture(scope="module")
def options(module_run):
    outcome = module_run(
        "matmul.cmm_sweep", *(word for case in OPTIONS.values() for word in ("--case", case))
    )
    assert outcome.code == 0, outcome.stdout

    def records(name):
        words = {word for word in OPTIONS[name].split() if "=" not in word or word.startswith("cfgs")}

        def typed(params):
            flags = {flag for flag in ("rot", "v1", "gelu") if params[flag]}
            chosen = {params[name] for name in ("shape", "size", "layout", "dispatch")} - {
                "small",
                "out",
                "worker",
            }
            return {f"cfgs={params['cfgs']}", *flags, *chosen}

        return [
            r
            for r in outcome.cases
            if typed(r["params"]) == words and bool(r["params"]["defs"]) == (name == "defs")
        ]

    return records


def test_the_small_sweep_beats_the_library(run):
    outcome = run("matmul.cmm_sweep")
    assert (outcome.code, outcome.statuses) == (0, ["pass"] * 8)
    assert min(record["accuracy"]["pcc"] for record in outcome.cases) > 0.9999
    cycles = {(r["params"]["cfgs"], r["variant"]): r["time"]["value"] for r in outcome.cases}
    best = min((cfgs for cfgs, _ in cycles), key=lambda cfgs: cycles[cfgs, "cmm"])
    ratio = cycles[best, "cmm"] / cycles[best, "lib"]
    # Each side has a bound of its own, so that neither a slower kernel nor a weaker baseline passes.
    assert cycles[best, "cmm"] <= 3448 < cycles[best, "lib"] <= 5610
    assert (
        f"the best is cfgs={best} packed, at {cycles[best, 'cmm']:,} cycles, {ratio:.2f} of lib."
        in outcome.stdout
    )
    roofline = outcome.cases[0]["roofline"]
    assert (roofline["bound"], roofline["compute_floor"]) == ("compute", 32 * 2 * 16)
    assert "tflops" not in roofline


def test_the_originals_command_line(run):
    outcome = run("matmul.cmm_sweep", "worker", "shape=fc2", "cfgs=16x3", "packed", "rot", "gelu", "lib")
    assert outcome.statuses == ["pass", "pass"]
    assert (
        outcome.by("variant")["cmm"]["time"]["value"] <= 0.70 * outcome.by("variant")["lib"]["time"]["value"]
    )


@pytest.mark.parametrize(("name", "variants"), [("proj", 1), ("transposed", 2), ("fc1", 2), ("v1", 1)])
def test_each_option_passes(options, name, variants):
    assert [record["status"] for record in options(name)] == ["pass"] * variants


def test_defines_reach_the_kernels(options):
    (ablated,), (whole,) = options("defs"), options("proj")
    assert ablated["status"] == "unchecked"
    assert ablated["accuracy"]["rel_l2"] > 0.9
    assert ablated["time"]["value"] < whole["time"]["value"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("kb", "kb=3 does not divide K's 16 tiles; these do: 1, 2, 4, 8, 16"),
        ("ring", "a ring of 99 x 16 x 2 tiles takes 3,446,784 B"),
        ("grid", "needs 6x12 cores, and this device has 2x2"),
        ("eth", "Use dispatch=worker"),
    ],
)
def test_a_misfit_is_a_skip_with_its_numbers(options, name, said):
    (record,) = options(name)
    assert record["status"] == "skip"
    assert said in record["message"]


def test_cmm_linear_at_its_edges(run):
    records = run("cmm_edges.py", device="sim").by("edge")
    refused = records.pop("wrong_dtype")
    assert {edge: record["message"] for edge, record in records.items() if record["status"] != "pass"} == {}
    assert len(records) == 15
    assert "w must be BFLOAT8_B in tiles, not BFLOAT16" in refused["message"]


def test_each_weight_is_read_from_dram_once_unless_every_core_reads_its_own(probe):
    cases = [
        word for case in ("packed=no", "packed", "v1") for word in ("--case", f"proj cfgs=4x1 lib=no {case}")
    ]
    outcome = probe("profile", "matmul.cmm_sweep", *cases, "--device", "sim:2x2", timeout=600)
    assert outcome.statuses == ["pass"] * 3
    weights, most_bias = 8 * 4 * 1088, 2 * 4 * 2048
    reads = [divmod(record["profile"]["dram_bytes"], weights) for record in outcome.cases]
    assert [times for times, _ in reads] == [1, 1, 2]
    assert max(rest for _, rest in reads) <= most_bias


def test_the_readmes_command_sweeps_the_real_fc2(run):
    outcome = run("matmul.cmm_sweep", device="sim")
    assert (outcome.code, outcome.statuses) == (0, ["pass"] * 8)
    assert {record["metrics"]["MxKxN"] for record in outcome.cases} == {"192x5120x1280"}
    cycles = {(r["params"]["cfgs"], r["variant"]): r["time"]["value"] for r in outcome.cases}
    assert len(cycles) == 8
    assert min(cycles.values()) == cycles["2x80", "cmm"] <= 23070 < cycles["2x80", "lib"] <= 46833


def test_the_shortest_layer_keeps_three_quarters_of_its_roofline(run):
    (record,) = run("matmul.cmm_sweep", "shape=proj", "cfgs=2x24", "lib=no", device="sim").cases
    assert record["status"] == "pass"
    assert record["roofline"]["compute_floor"] >= 0.75 * record["time"]["kernel_cycles"]


def test_a_baseline_whose_weights_are_in_l1_compiles_at_model_size(probe):
    outcome = probe("check", "matmul.cmm_sweep", "shape=fc1", "cfgs=2x80", timeout=600)
    assert (outcome.code, outcome.statuses) == (0, ["compiled"] * 2), outcome.stdout
