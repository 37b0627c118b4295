"""Reads the arithmetic of ops from ttnn's own objects. Each variant is a check, and no op runs."""

import tempfile
from pathlib import Path

import torch
import ttnn

import ttprobe
from ttprobe import hookimpl, tt
from ttprobe._measure.verdict import arithmetic_of
from ttprobe._worker.steps import step_of

TEMPLATE = Path(ttprobe.__file__).parent / "_cli/templates/kernels/compute.cpp"


def tensor(*shape, dtype="bfloat16"):
    return ttnn.from_torch(torch.zeros(shape), getattr(ttnn, dtype), layout=ttnn.TILE_LAYOUT)


def step(call):
    steps = []
    with tt.around_ops(lambda op: steps.append(step_of(op))):
        call()
    [only] = steps
    return only


def a_matmul_has_its_config_or_ttnns_default():
    a, w, w8, a32 = (
        tensor(32, 96),
        tensor(96, 32),
        tensor(96, 96, dtype="bfloat8_b"),
        tensor(32, 32, dtype="float32"),
    )
    config = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi4, fp32_dest_acc_en=True)
    calls = [
        lambda: a @ w,
        lambda: ttnn.matmul(a, w, core_grid=ttnn.CoreGrid(x=1, y=1)),
        lambda: ttnn.matmul(w8, w8),
        lambda: ttnn.matmul(a32, a32),
        lambda: ttnn.linear(
            input_tensor_a=a, input_tensor_b=w, compute_kernel_config=config, activation="relu"
        ),
        lambda: ttnn.matmul(a, a, transpose_a=True),
    ]
    assert [(s.kind, s.fidelity, s.float32_sums, s.terms) for s in map(step, calls)] == [
        ("matmul", "HiFi2", False, 96),
        ("matmul", "LoFi", False, 96),
        ("matmul", "LoFi", False, 96),
        ("matmul", "HiFi3", True, 32),
        ("matmul", "HiFi4", True, 96),
        ("matmul", "HiFi2", False, 32),
    ]
    wide, tall = tensor(32, 4096), tensor(4096, 32)
    long_sum = step(lambda: ttnn.matmul(wide, tall, compute_kernel_config=config))
    assert arithmetic_of([long_sum]).bias < 0.01


def what_is_not_known_sets_no_limit():
    x, batch = tensor(32, 32), tensor(4, 32, 32)
    blocks = dict.fromkeys(["in0_block_w", "out_subblock_h", "out_subblock_w", "per_core_M", "per_core_N"], 1)
    fused = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=(1, 1),
        transpose_mcast=False,
        fused_activation=ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, 1.0),
        **blocks,
    )
    unknown = [
        lambda: ttnn.linear(x, x, activation="gelu"),
        lambda: ttnn.matmul(x, x, program_config=fused),
        lambda: ttnn.matmul(x, x, compute_kernel_config=ttnn.WormholeComputeKernelConfig()),
        lambda: ttnn.add(x, x, activations=[ttnn.UnaryOpType.EXP]),
        lambda: ttnn.gelu(x, fast_and_approximate_mode=True),
        lambda: ttnn.softmax(x, dim=-1),
        lambda: ttnn.sum(batch, 0),
        lambda: ttnn.matmul(),
        lambda: ttnn.clone(x),
    ]
    known = [
        lambda: ttnn.add(x, x, activations=[ttnn.UnaryOpType.RELU]),
        lambda: ttnn.gelu(x),
        lambda: ttnn.sum(batch, -1),
        lambda: ttnn.max(x, dim=-1),
        lambda: x * 2,
    ]
    assert [arithmetic_of([step(call)]).bias for call in unknown] == [None] * len(unknown)
    assert None not in [arithmetic_of([step(call)]).bias for call in known]


def a_custom_kernel_is_known_while_it_does_plain_arithmetic(folder):
    tensors = tensor(32, 64), tensor(64, 32), tensor(32, 32)

    def program(source, *, buffers=3, defines=None, **options):
        made = tt.Program(tt.cores(1), defines=defines)
        for index in range(buffers):
            made.buffer(index, 1)
        made.compute(source, **options)
        found = step(lambda: made.run(*tensors))
        return found.kind, found.fidelity, found.float32_sums and not found.may_spill

    assert program(TEMPLATE) == ("matmul", "HiFi4", False)
    assert program(TEMPLATE.read_text(), fidelity="HiFi2", fp32=True) == ("matmul", "HiFi2", True)
    assert program(TEMPLATE, fp32=True, buffers=4) == ("matmul", "HiFi4", False)
    assert program(TEMPLATE, defines={"THEN": "exp_tile<true>(0);"})[0] is None
    (folder / "kernel.cpp").write_text(f'#include "own.h"\n{TEMPLATE.read_text()}')
    assert program(folder / "kernel.cpp")[0] is None
    for header, kind in [("// no gelu_tile(0) here", "matmul"), ("void then() { gelu_tile(0); }", None)]:
        (folder / "own.h").write_text(header)
        assert program(folder / "kernel.cpp")[0] == kind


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
        "unknown": what_is_not_known_sets_no_limit,
        "kernel": in_a_folder,
    }
