"""What an op should give, on host tensors, against torch."""

import pytest

pytestmark = pytest.mark.slow  # importing ttnn and torch


@pytest.fixture(scope="module", autouse=True)
def imports():
    global F, NoGolden, free_places, golden, torch, ttnn, x, w, b
    import torch
    import torch.nn.functional as F
    import ttnn

    from ttprobe_ops.golden import NoGolden, free_places, golden

    torch.manual_seed(0)
    x, w, b = (torch.randn(*shape).bfloat16().double() for shape in ((32, 64), (64, 64), (1, 64)))


def unary(name, *parameters):
    return ttnn.UnaryWithParam(getattr(ttnn.UnaryOpType, name), *parameters)


def fused(activation):
    return ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(
        in0_block_w=1, per_core_M=1, per_core_N=1, fused_activation=activation
    )


def test_every_argument_that_changes_the_values_is_followed():
    images = x.reshape(1, 1, 32, 64)
    pool = {"batch_size": 1, "input_h": 4, "input_w": 8, "channels": 64}
    pool |= {"kernel_size": [2, 2], "stride": [2, 2], "padding": [0, 0], "dilation": [1, 1]}
    small = 1e-4 * images
    grouped = small.reshape(32, 2, 32)
    centred = grouped - grouped.mean((0, 2), keepdim=True)
    cases = [
        ("linear", (x, w), {"bias": b, "dtype": ttnn.bfloat4_b}, x @ w + b),
        ("linear", (x, w), {"transpose_b": True, "activation": "gelu_approx"}, F.gelu(x @ w.T)),
        ("matmul", (x, w), {"program_config": fused(unary("RELU"))}, F.relu(x @ w)),
        ("matmul", (x, w), {"activation": unary("LEAKY_RELU", 0.25)}, F.leaky_relu(x @ w, 0.25)),
        ("matmul", (), {"input_tensor_b": w, "input_tensor_a": x}, x @ w),
        ("add", (x, b), {"activations": [unary("RELU")], "dtype": ttnn.bfloat8_b}, F.relu(x + b)),
        ("mul", (x, x), {"input_tensor_a_activations": [ttnn.UnaryOpType.SILU]}, F.silu(x) * x),
        ("maximum", (x, b), {"activations": [unary("NEG")]}, -torch.maximum(x, b)),
        ("subtract_", (x, 2.0), {}, x - 2),
        ("gt", (x, b), {}, x > b),
        ("gelu", (x,), {"fast_and_approximate_mode": True}, F.gelu(x)),
        ("leaky_relu", (x,), {"negative_slope": 0.5}, F.leaky_relu(x, 0.5)),
        ("unary_chain", (x, [unary("RELU"), unary("POWER", 3.0)]), {}, F.relu(x) ** 3),
        ("sum", (x, -1), {"keepdim": True, "scalar": 0.5}, x.sum(-1, keepdim=True) / 2),
        ("var", (x,), {"dim": 0}, x.var(0)),
        ("softmax", (x,), {"dim": 0, "numeric_stable": True}, x.softmax(0)),
        ("layer_norm", (x,), {"weight": b.reshape(1, 1, 2, 32)}, F.layer_norm(x, (64,), b[0], eps=1e-12)),
        ("rms_norm", (x,), {"residual_input_tensor": x, "epsilon": 1.0}, F.rms_norm(2 * x, (64,), eps=1.0)),
        ("group_norm", (small,), {"num_groups": 2}, centred / centred.std((0, 2), False, True)),
        ("reshape", (x, ttnn.Shape([64, 32])), {"memory_config": ttnn.L1_MEMORY_CONFIG}, x.reshape(64, 32)),
        ("slice", (x,), {"starts": [0, 0], "ends": [32, 64], "steps": [2, 1]}, x[::2]),
        ("pad", (x, [(0, 0), (0, 2)], 7.0), {}, F.pad(x, (0, 2), value=7)),
        ("typecast", (x, ttnn.bfloat4_b), {}, x),
        ("typecast", (x, ttnn.int32), {}, x.trunc()),
        ("to_memory_config", (x, ttnn.L1_MEMORY_CONFIG, ttnn.bfloat8_b), {}, x),
        ("full", ([2, 2], 0.1, ttnn.bfloat16), {}, torch.full((2, 2), 0.1)),
        ("max_pool2d", (images,), pool, x.reshape(2, 2, 4, 2, 64).amax((1, 3))),
        (
            "avg_pool2d",
            (images, *[*pool.values()][:7]),
            {"divisor_override": 1},
            x.reshape(2, 2, 4, 2, 64).sum((1, 3)),
        ),
        (
            "experimental.rotary_embedding",
            (images, 0 * images, 1 + 0 * images),
            {},
            torch.cat([-x[:, 32:], x[:, :32]], 1),
        ),
        (
            "transformer.scaled_dot_product_attention",
            (images, images, images),
            {"scale": 0.01},
            F.scaled_dot_product_attention(images, images, images, is_causal=True, scale=0.01),
        ),
    ]
    kept = x.clone()
    for name, args, kwargs, right in cases:
        (expected,) = golden(f"ttnn.{name}", args, kwargs)
        tolerance = 1e-3 if name == "group_norm" else 1e-12  # its epsilon, and float32
        assert torch.allclose(expected.double().flatten(), right.double().flatten(), 0, tolerance), name
    assert torch.equal(x, kept)


def test_an_op_that_cannot_be_followed_gives_the_reason_and_no_values():
    index = torch.zeros(32, 64, dtype=torch.int32)
    both = {"activation": "relu", "program_config": fused(unary("GELU"))}
    cases = [
        ("generic_op", ([x, x], None), {}, "ttnn has no golden function"),
        ("scatter", (x, 0, index, x), {"reduce": "add"}, "ignores reduce"),
        ("embedding", (index, w), {"padding_idx": 0}, "ignores padding_idx"),
        ("linear", (x, w), {"in0_column_offset": 32}, "ignores in0_column_offset"),
        ("plus_one", (index, None, True), {}, "ignores argument 3"),
        ("linear", (x, w), both, "both as an argument and in its program config"),
        ("linear", (x, w), {"bias": x}, "several rows"),
        ("add", (x, x), {"activations": [unary("I0")]}, "activation I0"),
        ("add", (x, w), {}, "raised RuntimeError"),
        ("rand", ([32, 32],), {}, "no values to compare"),
        ("typecast", (x, ttnn.uint16), {}, "rounds or wraps"),
        ("topk", (x, 32), {"sorted": False}, "any order"),
        ("all_gather", (x, 0), {}, "across chips"),
        ("relu_bw", (x, x), {}, "backward"),
    ]
    for name, args, kwargs, reason in cases:
        with pytest.raises(NoGolden, match=reason):
            golden(f"ttnn.{name}", args, kwargs)


def test_heads_split_and_merge_as_attention_needs_them():
    fused = torch.arange(2 * 32 * 256.0).reshape(2, 1, 32, 256)
    heads = {"num_heads": 4, "num_kv_heads": 2}
    q, k, v = golden("ttnn.experimental.nlp_create_qkv_heads", (fused,), heads)
    assert (q[1, 3, 5, 7], k[1, 1, 7, 5], v[1, 0, 5, 7]) == tuple(fused[1, 0, 5, [103, 167, 199]])
    assert torch.equal(golden("ttnn.experimental.nlp_concat_heads", (q,), {})[0], fused[..., :128].double())
    q, k, _ = golden("ttnn.experimental.nlp_create_qkv_heads_decode", (fused[:1],), heads)
    assert (q[0, 5, 3, 7], k[0, 5, 1, 7]) == tuple(fused[0, 0, 5, [103, 167]])
    (merged,) = golden("ttnn.experimental.nlp_concat_heads_decode", (q,), {"num_heads": 4})
    assert torch.equal(merged, fused[:1, ..., :128].double())


def test_a_paged_cache_is_written_where_its_table_says():
    cache, table = torch.zeros(4, 1, 32, 2), torch.tensor([[2, 0], [1, 3]])
    at = {"update_idxs_tensor": torch.tensor([33, -1]), "page_table": table}
    (updated,) = golden("ttnn.experimental.paged_update_cache", (cache, torch.ones(1, 2, 1, 2)), at)
    assert updated.nonzero().tolist() == [[0, 0, 1, 0], [0, 0, 1, 1]]
    rows = torch.ones(1, 1, 40, 2)
    (filled,) = golden("ttnn.experimental.paged_fill_cache", (cache, rows, table), {"batch_idx": 1})
    assert filled.sum((1, 2, 3)).tolist() == [0, 64, 0, 16]


def test_a_padded_reshape_keeps_the_part_that_counts():
    assert torch.equal(golden("ttnn.reshape", (x, (1, 4, 64), (1, 32, 64)), {})[0], x[None, :4])
    with pytest.raises(NoGolden, match="what is padding"):
        golden("ttnn.reshape", (x[:5], (2, 4, 32), (2, 32, 32)), {})


def test_ties_leave_the_order_of_their_indices_free():
    values, indices = golden(ttnn.sort, [torch.tensor([[3.0, 1.0, 1.0, 2.0]])], {})
    assert free_places(values) is None
    assert free_places(indices).tolist() == [[True, True, False, False]]
