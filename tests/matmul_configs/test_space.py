"""Which configs matmul.configs lists. That ttnn takes them is measured by benchmarks/configs."""

import ast
import math

import pytest

from ttprobe import Case, Skip, Target, UsageError
from ttprobe_matmul.space import cost, l1, parameters, source
from ttprobe_matmul.space.families import Wanted
from ttprobe_matmul.space.nouns import FAMILIES, Chip, Config, Matmul, pieces
from ttprobe_matmul.space.shortlist import legal, shortlist

P150 = Target("blackhole", (11, 10), 8, False, 1_461_120)
CHIP = Chip((11, 10), 8, 1_461_120, 110)
FEW = Chip((3, 2), 8, 1_461_120, 6)
FC2 = {"m": 192, "k": 5120, "n": 1280}


def rows(target=P150, **typed):
    defaults = {name: spec.default for name, spec in parameters.declared().items()}
    return list(parameters.rows(Case(defaults | typed), target))


def families_of(**typed):
    return {row["family"] for row in rows(**{"m": 64, "k": 128, "n": 128, "grid": (2, 2), **typed})}


def test_every_config_divides_fits_the_registers_and_has_no_idle_row_or_column():
    matmul = Matmul(70, 180, 200, batch=2, fp32=True)
    configs = list(legal(matmul, FEW, Wanted()))
    assert len(set(configs)) == len(configs) > 500
    for config in configs:
        assert 6 % config.k_block == 0 and math.prod(config.subblock) <= 4
        for side in (0, 1):
            assert (
                config.per_core[side] % config.block[side] == config.block[side] % config.subblock[side] == 0
            )
        (x, y), (down, across) = config.cores, pieces(matmul, config)
        assert x <= 3 and y <= 2 and x * (y - 1) < down * across <= x * y
        if config.family.startswith("2d"):
            assert config.cores == ((across, down) if config.family == "2d" else (down, across))


def test_the_placement_and_the_batch_decide_the_families():
    assert families_of() == set(FAMILIES) - {"dram_sharded"}
    assert families_of(a_memory="block") == {"2d", "2d_transposed"}
    assert families_of(out_memory="width") == {"1d_in0"}
    assert families_of(a_memory="height") == {"1d_in1", "batched"}
    assert families_of(a_memory="height", batch=2) == {"1d_in1"}
    assert families_of(a_memory="height", batch=2, w_batch=2) == {"batched"}
    assert families_of(w_batch=4) == {"1d_in1"}
    assert families_of(w_memory="dram_sharded", m=32) == {"dram_sharded"}
    assert families_of(w_memory="dram_sharded", grid=(8, 2)) == {"2d"}


def test_buffers_are_sized_as_ttnn_sizes_them():
    """ttnn 0.81.1 reports buffers of 131072, 131072 and 32768 bytes for the first, and refuses the second."""
    matmul, config = Matmul(256, 4096, 256), Config("2d", (2, 2), (4, 4), True, 8, (4, 4), (1, 2))
    assert l1.buffer_bytes(matmul, config, CHIP) == 294_912
    assert l1.buffer_bytes(matmul, config._replace(k_block=128), CHIP) == 2_241_664 - (1_572_864 - 1_461_120)
    assert {each.k_block for each in legal(matmul, CHIP, Wanted("2d", per_core=(4, 4), block=(4, 4)))} == {
        1, 2, 4, 8, 16, 32,
    }  # fmt: skip


def test_a_short_list_has_every_family_and_starts_with_the_lowest_estimate():
    matmul = Matmul(128, 128, 128)
    everything = list(legal(matmul, FEW, Wanted()))
    listed = shortlist(matmul, FEW, Wanted(), 30)
    costs = [cost.cycles(matmul, config, FEW) for config in listed]
    assert len(listed) == 30 and set(listed) < set(everything) and costs == sorted(costs)
    assert {config.family for config in listed} == {config.family for config in everything}
    assert costs[0] <= 1.02 * min(cost.cycles(matmul, config, FEW) for config in everything)
    assert set(shortlist(matmul, FEW, Wanted(), len(everything))) == set(everything)
    assert all(cost.least_cycles(matmul, each) <= cost.cycles(matmul, each, FEW) for each in everything)


def test_typed_fields_reach_any_legal_config_and_name_each_listed_one():
    poor = {"family": "1d_in0", "cores": (2, 4), "per_core": (6, 5), "k_block": 1, "block": (1, 1)}
    assert [row["subblock"] for row in rows(**FC2, **poor)] == [(1, 1)]
    for typed in (
        FC2,
        {"m": 64, "k": 64, "n": 64, "batch": 6, "w_batch": 6},
        {**FC2, "m": 8, "family": "dram_sharded"},
    ):
        for row in rows(**typed, top=12):
            assert rows(**row) == [row]


def test_with_no_shape_there_is_a_short_example():
    simulator = Target("blackhole", (2, 2), 8, True, 1_461_120)
    assert [len(rows(target)) for target in (P150, simulator)] == [6, 6]
    assert [{row["m"] for row in rows(target)} for target in (P150, simulator)] == [{192}, {64}]
    assert {row["family"] for row in rows(family="dram_sharded")} == {"dram_sharded"}


@pytest.mark.parametrize(
    ("typed", "kind", "message"),
    [
        ({"m": 32}, UsageError, "Give k and n too"),
        ({"rank": 1}, UsageError, "Give profile=FILE"),
        ({**FC2, "grid": (12, 10)}, Skip, "larger than this device's 11x10"),
        ({**FC2, "batch": 2, "w_batch": 3}, Skip, "must be equal"),
        ({**FC2, "family": "dram_sharded"}, Skip, "needs m up to 32"),
        ({**FC2, "family": "2d", "a_memory": "width"}, Skip, "2d takes a_memory=dram,l1,block"),
        ({**FC2, "k_block": 7}, Skip, "has this k_block"),
        ({**FC2, "w_memory": "l1", "grid": (1, 1), "n": 65536}, Skip, "fits 1x1 cores and their L1"),
        ({"m": 1 << 20, "k": 1 << 20, "n": 1}, Skip, "values"),
    ],
)
def test_what_has_no_config_says_why(typed, kind, message):
    with pytest.raises(kind, match=message):
        rows(**typed)


def first_call(matmul, family):
    return source.configured(matmul, shortlist(matmul, CHIP, Wanted(family), 1)[0])


@pytest.mark.parametrize(("family", "memory"), [("dram_sharded", "width"), ("2d", "dram")])
def test_dram_sharded_weights_get_a_sharded_bias(family, memory):
    matmul = Matmul(32, 1024, 512, bias=True, a_memory=memory, w_memory="dram_sharded", out_memory=memory)
    call = first_call(matmul, family)
    assert "WIDTH_SHARDED" in call.operands["bias"].memory and "DRAM" in call.operands["bias"].memory
    ast.parse(call.script())


def test_an_activation_is_not_fused_where_ttnn_adds_the_bias_afterwards():
    for w_batch, family, is_fused in ((1, "2d", True), (2, "2d", False), (2, "batched", False)):
        call = first_call(Matmul(64, 64, 64, 2, w_batch, bias=True, activation="silu"), family)
        assert ("SILU" in call.options["program_config"], call.then is None) == (is_fused, is_fused)
        assert call.script().count("SILU") == 1
