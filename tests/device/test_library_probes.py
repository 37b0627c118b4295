"""matmul.fc1_l1w, matmul.dram_sharded and dispatch.disp_cost on the simulator."""


def test_weights_in_l1_are_bit_equal_and_give_the_ceiling(run):
    outcome = run("matmul.fc1_l1w", "shape=qkv", "small", device="sim")
    assert (outcome.code, outcome.statuses) == (0, ["pass"] * 4)
    assert [record["metrics"]["cores"] for record in outcome.cases[::2]] == ["4 of 2x2", "6 of 3x2"]
    cycles = [record["time"]["value"] for record in outcome.cases]
    findings = outcome.results.reports[0]["findings"]
    for dram, l1, finding in zip(cycles[::2], cycles[1::2], findings, strict=True):
        gain = f"at most {dram - l1} cycles, {(dram - l1) / dram:.1%} of the call"
        assert (gain if dram > l1 else f"nothing; weights in L1 save {dram - l1} cycles") in finding


def test_the_interleaved_bias_is_a_known_fault_in_the_inner_tile_columns(run):
    outcome = run("matmul.dram_sharded", "shape=1024x512", device="sim")
    assert (outcome.code, outcome.statuses) == (0, ["pass", "xfail", "pass"])
    wrong = outcome.by("bias")["interleaved"]
    assert wrong["accuracy"]["pcc"] > 0.99  # which the customary check would pass
    assert 0.12 < wrong["accuracy"]["rel_l2"] < 0.14
    assert wrong["metrics"]["weights intact"] is True
    assert len(wrong["metrics"]["error by block"]) == 8
    assert "tile columns 1-14 (14 of 16)" in outcome.stdout
    assert "WRONG with bias=interleaved" in " ".join(outcome.stdout.split())


def test_every_kind_of_op_is_checked_and_the_exposed_cost_is_reported(run):
    cases = ["per_core_N=3 bias=yes", "layer_norm", "add", "s2i", "gelu", "add eth"]
    outcome = run("dispatch.disp_cost", *(word for case in cases for word in ("--case", case)))
    assert (outcome.code, sorted(outcome.statuses)) == (0, ["pass"] * 15 + ["skip"])
    pairs = [record for record in outcome.cases if record["variant"] == "pair"]
    assert {(len(pair["outputs"]), pair["time"]["programs"]) for pair in pairs} == {(2, 2)}
    pair, x, s = (outcome.cases[index]["time"]["value"] for index in (2, 0, 1))
    figures = outcome.results.reports[0]["figures"]
    assert (len(figures), figures[0]["value"]) == (5, pair - x - s)
    assert "With worker dispatch, " in outcome.stdout


def test_ttnns_own_long_blocks_pass_where_the_columns_of_cores_divide_k(run):
    outcome = run("matmul.configs", "m=192", "k=5120", "n=1280", "family=2d", "top=1", device="sim:n150")
    assert outcome.statuses == ["pass", "pass"]
    assert outcome.by("variant")["default"]["accuracy"]["rel_l2"] > 0.02  # which blocks of 8 tiles stay under
