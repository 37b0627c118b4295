"""Reads the precision of ops from ttnn's own objects. Each variant is a check, and no op runs."""

import tempfile
from pathlib import Path

import torch
import ttnn

import ttprobe_setup
from ttprobe import hookimpl, tt
from ttprobe_ops.precision.stock import precision_of

TEMPLATE = Path(ttprobe_setup.__file__).parent / "templates/kernels/compute.cpp"


def tensor(*shape, dtype="bfloat16", mean=0):
    return ttnn.from_torch(mean + torch.randn(shape), getattr(ttnn, dtype), layout=ttnn.TILE_LAYOUT)


def precision(call):
    found = []
    with tt.around_ops(lambda op: found.append(precision_of(op))):
        call()
    [only] = found
    return only


def a_matmul_has_its_config_or_ttnns_default():
    a, w = tensor(32, 96), tensor(96, 32)
    w8, a32 = tensor(96, 96, dtype="bfloat8_b"), tensor(32, 32, dtype="float32")
    config = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi4, fp32_dest_acc_en=True)
    calls = [
        lambda: a @ w,
        lambda: ttnn.matmul(a, w, core_grid=ttnn.CoreGrid(x=1, y=1)),
        lambda: ttnn.matmul(w8, w8),
        lambda: ttnn.matmul(a32, a32),
        lambda: ttnn.linear(
            input_tensor_b=w, input_tensor_a=a, compute_kernel_config=config, activation="relu"
        ),
        lambda: ttnn.matmul(a, a, transpose_a=True),
    ]
    assert [precision(call).name for call in calls] == [
        "ttnn.matmul at HiFi2 with bfloat16 sums",
        "ttnn.matmul at LoFi with bfloat16 sums",
        "ttnn.matmul of bfloat8_b at LoFi with bfloat16 sums",
        "ttnn.matmul of float32 at HiFi3 with float32 sums",
        "ttnn.linear at HiFi4 with float32 sums",
        "ttnn.matmul at HiFi2 with bfloat16 sums",
    ]


def each_kind_of_op_has_its_error():
    x, x32, batch = tensor(32, 32), tensor(32, 32, dtype="float32"), tensor(4, 32, 32)
    unknown = [
        lambda: ttnn.matmul(x, x, compute_kernel_config=ttnn.WormholeComputeKernelConfig()),
        lambda: ttnn.sum(batch, 0),
        lambda: ttnn.i0(x),
        lambda: ttnn.max(x, dim=-1, scalar=0.3),
    ]
    assert [precision(call) for call in unknown] == [None] * len(unknown)
    assert all(
        precision(call).exact for call in (lambda: ttnn.clone(x), lambda: ttnn.max(x, dim=-1), lambda: x[:3])
    )
    assert precision(lambda: x32 * 2).noise < precision(lambda: ttnn.gelu(x32)).noise < 1e-5
    fine = [lambda: ttnn.swish(x32), lambda: ttnn.cumsum(x32, -1), lambda: ttnn.sum(x32, 0)]
    assert all(precision(call).noise < 1e-5 for call in fine)
    assert precision(lambda: ttnn.sum(x32, -1, fast_and_approximate_mode=True)).noise > 1e-4
    assert precision(lambda: ttnn.identity(x32)).exact
    fast = precision(lambda: ttnn.gelu(x, fast_and_approximate_mode=True))
    assert precision(lambda: x * 2).noise < precision(lambda: ttnn.gelu(x)).noise < 0.01 < fast.noise
    far = tensor(32, 32, mean=20)
    assert (
        precision(lambda: ttnn.layer_norm(x)).condition
        < 2
        < 10
        < precision(lambda: ttnn.layer_norm(far)).condition
    )


def attention_loses_more_where_its_scores_are_large():
    def of(mean):
        q, k, v = tensor(1, 2, 64, 64, mean=mean), tensor(1, 2, 64, 64, mean=mean), tensor(1, 2, 64, 64)
        return precision(lambda: ttnn.transformer.scaled_dot_product_attention(q, k, v, is_causal=False))

    plain, large = of(0), of(5)
    assert (plain.cause, large.cause) == ("", "keeping its scores in bfloat16")
    assert plain.noise < 0.035 < 0.1 < large.noise


def a_custom_kernel_is_known_while_it_does_plain_arithmetic(folder):
    tensors = tensor(32, 64), tensor(64, 32), tensor(32, 32)

    def program(source, *, buffers=3, defines=None, **options):
        made = tt.Program(tt.cores(1), defines=defines)
        for index in range(buffers):
            made.buffer(index, 1)
        made.compute(source, **options)
        found = precision(lambda: made.run(*tensors))
        return found and found.name.removeprefix("ttnn.generic_op at ")

    assert program(TEMPLATE) == "HiFi4 with bfloat16 sums"
    assert program(TEMPLATE.read_text(), fidelity="HiFi2", fp32=True) == "HiFi2 with float32 sums"
    assert program(TEMPLATE, fp32=True, buffers=4) == "HiFi4 with bfloat16 sums"
    assert program(TEMPLATE, defines={"THEN": "exp_tile<true>(0);"}) is None
    (folder / "kernel.cpp").write_text(f'#include "own.h"\n{TEMPLATE.read_text()}')
    assert program(folder / "kernel.cpp") is None
    for header, is_known in [("// no gelu_tile(0) here", True), ("void then() { gelu_tile(0); }", False)]:
        (folder / "own.h").write_text(header)
        assert bool(program(folder / "kernel.cpp")) == is_known


def in_a_folder():
    with tempfile.TemporaryDirectory() as folder:
        a_custom_kernel_is_known_while_it_does_plain_arithmetic(Path(folder))


@hookimpl
def setup_tensors():
    return ()


@hookimpl
def build_op():
    return {
        "matmul": a_matmul_has_its_config_or_ttnns_default,
        "kinds": each_kind_of_op_has_its_error,
        "attention": attention_loses_more_where_its_scores_are_large,
        "kernel": in_a_folder,
    }
