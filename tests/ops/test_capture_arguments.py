"""Arguments and inputs as code, and a replay's reference. ttnn is real, and no device is opened."""

import pytest

pytestmark = pytest.mark.slow  # importing ttnn and torch

CORES = "ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 1), ttnn.CoreCoord(3, 2))])"
GRID = "compute_with_storage_grid_size=ttnn.CoreCoord(4, 2)"
AS_WRITTEN = [
    '[1, (2.5,), None, True, "a\\nb", float("-inf"), 1e30, slice(1, None, None), torch.float32]',
    "(ttnn.bfloat8_b, ttnn.ROW_MAJOR_LAYOUT, ttnn.MathFidelity.LoFi, ttnn.L1_WIDTH_SHARDED_MEMORY_CONFIG)",
    "ttnn.MemoryConfig(ttnn.TensorMemoryLayout.BLOCK_SHARDED, ttnn.BufferType.L1, "
    f"ttnn.ShardSpec({CORES}, [32, 64], ttnn.ShardOrientation.COL_MAJOR))",
    "ttnn.MemoryConfig(ttnn.BufferType.L1, "
    f"ttnn.NdShardSpec(shard_shape=ttnn.Shape([2, 32, 32]), grid={CORES}))",
    "ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(5, 5), ttnn.CoreCoord(5, 5)), "
    "ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(1, 0))])",
    f"ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig({GRID}, in0_block_w=2, out_subblock_h=1, "
    "out_subblock_w=2, out_block_h=2, per_core_M=4, per_core_N=2, fuse_batch=True, "
    "fused_activation=ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, 1.0), mcast_in0=False, untilize_out=True)",
    f"ttnn.MatmulMultiCoreReuseProgramConfig({GRID}, in0_block_w=2, out_subblock_h=1, out_subblock_w=2, "
    f"per_core_M=4, per_core_N=2, allowed_worker_cores={CORES})",
    "ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(in0_block_w=1, per_core_M=1, per_core_N=2, "
    "num_workers_per_dram_bank=2)",
    f"ttnn.LayerNormShardedMultiCoreProgramConfig({GRID}, subblock_w=1, block_h=2, block_w=3, inplace=True)",
    f"ttnn.SDPAProgramConfig({GRID}, q_chunk_size=32, k_chunk_size=64, exp_approx_mode=False)",
    f"ttnn.SoftmaxShardedMultiCoreProgramConfig({GRID}, subblock_w=1, block_h=2, block_w=3)",
    "ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi3, math_approx_mode=False, "
    "fp32_dest_acc_en=True, packer_l1_acc=False, dst_full_sync_en=True)",
    "ttnn.Conv2dConfig(weights_dtype=ttnn.bfloat8_b, act_block_h_override=64)",
    "ttnn.Op2DSliceConfig(slice_type=ttnn.Op2DSliceConfig.SliceTypeEnum.DRAMSliceWidth, num_slices=4)",
    "(ttnn.CoreGrid(x=3, y=2), ttnn.Tile([16, 32]), ttnn.SoftmaxDefaultProgramConfig())",
]


@pytest.fixture(scope="module", autouse=True)
def imports():
    global Contents, Input, Replay, Unwritable, spell, torch, ttnn, values_of
    import torch
    import ttnn

    from ttprobe_ops.capture.recording.contents import Contents
    from ttprobe_ops.capture.recording.inputs import Input, values_of
    from ttprobe_ops.capture.replay import Replay
    from ttprobe_ops.spelling import Unwritable, spell

    torch.manual_seed(0)


@pytest.mark.parametrize("code", AS_WRITTEN, ids=lambda code: code[:40])
def test_an_argument_is_written_as_the_code_that_made_it(code):
    assert spell(eval(code)) == code


def test_what_cannot_be_read_is_refused():
    for value in (ttnn.SubDeviceId(1), object(), torch.ones(2), print):
        with pytest.raises(Unwritable, match=type(value).__name__):
            spell([value])


def host(values):
    return ttnn.from_torch(values, ttnn.bfloat16 if values.is_floating_point() else ttnn.uint32)


def remade(values, name="x", *, op="add", known=True, keep_all=False, before=(), **others):
    """The values of the probe's input, and how they came about."""
    tensor = host(values)
    given = Input(op, len(before), name, {"before": [*map(host, before)], name: tensor, **others})
    made = values_of(given, Contents.of(values, tensor, hold=True) if known else None, keep_all)
    return (eval(made.code) if made.code else made.to_save), made


@pytest.mark.parametrize(
    "code",
    [
        "torch.randn(64, 64) / 30",
        "torch.rand(64, 64) + 0.5",
        "torch.randn(64, 64).exp()",
        "100 + torch.randn(4096)",
    ],
)
def test_without_their_values_floats_are_guessed_within_their_range(code):
    values = eval(code).bfloat16().float()
    again, made = remade(values)
    assert (again.shape, made.is_guess, torch.equal(again, values)) == (values.shape, True, False)
    assert values.min() <= again.min() and again.max() <= values.max()
    assert 0.7 < again.std() / values.std() < 1.1


def test_indices_and_masks_keep_their_values_and_on_request_all_do():
    plain = torch.randn(32, 32).bfloat16()
    for values, options in [
        (torch.randint(0, 999, (1, 64), dtype=torch.int32), {}),
        (torch.tensor([[7, 3]], dtype=torch.int32), {}),
        (torch.full((32, 32), -torch.inf).triu(1), {}),
        (torch.rand(32, 32).round(), {}),
        (torch.zeros(32, 32), {"name": "attn_mask"}),
        (plain, {"name": "attn_mask"}),
        (plain, {"keep_all": True}),
    ]:
        assert torch.equal(remade(values, **options)[0].double(), values.double())


def test_a_guess_suits_the_op():
    x, indices = torch.zeros(64, 64), torch.zeros(64, 8, dtype=torch.int32)
    for op in ("log", "sqrt", "rsqrt", "acosh", "atanh", "asin", "logit", "log1p", "erfinv"):
        values, made = remade(x, op=op, known=False)
        assert getattr(torch, op)(values.bfloat16()).isfinite().all() and "guess" in made.comment
    assert remade(x, op="divide_", known=False, before=[x])[0].min() >= 0.25
    assert remade(x)[0].std() > 0.9
    rows = remade(indices, op="embedding", known=False, weight=host(torch.zeros(5, 32)))[0]
    assert set(rows.flatten().tolist()) == {0, 1, 2, 3, 4}
    places = remade(indices, "index", op="scatter", known=False, before=[x], dim=-1)[0]
    assert all(len(set(row)) == 8 and max(row) < 64 for row in places.tolist())
    assert not remade(indices, "page_table", op="paged_fill_cache", known=False)[1].is_meaningful


def test_the_reference_follows_the_call_and_never_guesses():
    from ttprobe import Case

    replay, x = Replay(), host(torch.randn(32, 32))

    @replay.case()
    def chain(device):
        return lambda: ttnn.add(ttnn.exp(x), x)

    @replay.case()
    def no_golden(device):
        return lambda: ttnn.experimental.nlp_create_qkv_heads_vit(x)

    class OneChip:
        def get_num_devices(self):
            return 1

    def reference(op):
        prepared = replay.setup_tensors(OneChip(), Case({"op": op}))
        return replay.reference(Case({"op": op}), prepared), replay.metrics(prepared)

    values = ttnn.to_torch(x).double()
    assert torch.equal(reference("chain")[0][0], values.exp() + values)
    assert reference("no_golden") == ({}, {"no reference": "ttnn has no golden function for it"})


@pytest.mark.parametrize(
    ("captured", "device", "required"),
    [
        ((11, 10), (11, 10), (11, 10)),
        ((13, 10), (11, 10), (13, 10)),
        ((8, 8), (13, 10), (8, 8)),
        ((11, 10), (8, 8), (4, 4)),
    ],
)
def test_every_case_gets_the_scripts_grid_where_the_device_has_it(captured, device, required):
    from ttprobe import Case, Target

    replay = Replay(grid=captured)
    replay.case(requires={"grid": (4, 4)})(host)
    assert replay.requires(Case({"op": "host"}), Target("blackhole", device, 8, True, 1)) == {
        "grid": required
    }


def test_each_right_answer_passes_and_a_wrong_one_does_not():
    from ttprobe import Skip
    from ttprobe_ops.capture.reference import comparable, expected_of
    from ttprobe_ops.golden import NoGolden

    x = host(torch.tensor([[1.0, 5.0, 5.0, 0.1]]))

    def is_right(call, output):
        (expected,) = expected_of(call, 0)
        return bool((ttnn.to_torch(comparable(host(output), expected)).double() == expected.values).all())

    indices = [torch.tensor([index], dtype=torch.int32) for index in (0, 1, 2, 9)]
    assert [is_right(lambda: ttnn.argmax(x, dim=-1), each) for each in indices] == [False, True, True, False]
    answers = [torch.tensor([each]) for each in ([1.0, 1, 1, 1], [1.0, 1, 1, 0], [0.0, 1, 1, 0])]
    assert [is_right(lambda: ttnn.gt(x, 0.1), each) for each in answers] == [True, True, False]
    with pytest.raises(Skip, match="shape"):
        is_right(lambda: ttnn.exp(x), torch.ones(2, 2))
    with pytest.raises(NoGolden, match="NaN"):
        expected_of(lambda: ttnn.log(ttnn.neg(x)), 0)
