"""The ops of CLIP's large text encoder, rebuilt from the rows of a Tracy profile of a Wormhole."""

import torch
import ttnn
from model_ops import ROWS, TOKENS, Op, layer_norm, matmul, precise

from ttprobe import Param, hookimpl

WIDTH, HEADS, WIDE = 1280, 20, 5120
HIDDEN, INNER = (1, 1, TOKENS, WIDTH), (1, 1, TOKENS, WIDE)
BY_TOKEN, BY_HEAD, SCORES = (1, TOKENS, HEADS, 64), (1, HEADS, TOKENS, 64), (1, HEADS, TOKENS, TOKENS)


def of(*shapes):
    return [(shape, {}) for shape in shapes]


def linear(k, n):
    def call(x, weights, bias):
        config = ttnn.MinimalMatmulConfig(
            M_block_size=2,
            K_block_size=8,
            N_block_size=8,
            subblock_h=2,
            subblock_w=2,
            compute_with_storage_grid_size=ttnn.CoreCoord(8, 8),
        )
        return ttnn.experimental.minimal_matmul(
            x, weights, bias_tensor=bias, config=config, compute_kernel_config=precise(x)
        )

    return Op(64, of((1, 1, TOKENS, k), (k, n), (1, n)), call, lambda x, weights, bias: x @ weights + bias)


def moved(cores, shape, name, *arguments):
    return Op(
        cores,
        of(shape),
        lambda x: getattr(ttnn, name)(x, *arguments),
        lambda x: getattr(torch, name)(x, *arguments),
    )


OPS = {
    "embedding": Op(
        2,
        [((1, TOKENS), {"dtype": ttnn.uint32}), ((77, WIDTH), ROWS)],
        ttnn.embedding,
        lambda positions, table: table[positions.long()],
    ),
    "tilize": Op(
        40, [(HIDDEN, ROWS)], lambda x: ttnn.tilize_with_val_padding(x, [1, 1, 32, WIDTH], 0.0), torch.clone
    ),
    "add": Op(64, of(HIDDEN, HIDDEN), ttnn.add, torch.add),
    "layer_norm": Op(
        1,
        of(HIDDEN, (1, WIDTH), (1, WIDTH)),
        layer_norm,
        lambda x, weight, bias: torch.nn.functional.layer_norm(x, [WIDTH], weight[0], bias[0]),
    ),
    "projection": linear(WIDTH, WIDTH),
    "scale": Op(64, of(HIDDEN), lambda x: ttnn.multiply(x, 0.125), lambda x: x * 0.125),
    "split_heads": moved(38, HIDDEN, "reshape", BY_TOKEN),
    "heads_first": moved(64, BY_TOKEN, "transpose", 1, 2),
    "transpose": moved(64, BY_HEAD, "transpose", 2, 3),
    "scores": Op(1, of(BY_HEAD, (1, HEADS, 64, TOKENS)), matmul, torch.matmul),
    "softmax": Op(
        64,
        of(SCORES),
        lambda x: ttnn.softmax(x, -1, numeric_stable=True, compute_kernel_config=precise(x)),
        lambda x: x.softmax(-1),
    ),
    "values": Op(2, of(SCORES, BY_HEAD), matmul, torch.matmul),
    "tokens_first": moved(64, BY_HEAD, "transpose", 1, 2),
    "merge_heads": moved(40, BY_TOKEN, "reshape", HIDDEN),
    "fc1": linear(WIDTH, WIDE),
    "erf": Op(64, of(INNER), ttnn.erf, torch.erf),
    "add_one": Op(64, of(INNER), lambda x: ttnn.add(x, 1.0), lambda x: x + 1),
    "multiply": Op(64, of(INNER, INNER), ttnn.multiply, torch.multiply),
    "fc2": linear(WIDE, WIDTH),
    "transpose_weights": moved(64, (1, 1, WIDTH, WIDTH), "transpose", 2, 3),
    "text_projection": Op(40, of((1, 1, 1, WIDTH), (1, 1, WIDTH, WIDTH)), matmul, torch.matmul),
}


@hookimpl
def parameters():
    return {"op": Param(list(OPS), choices=list(OPS))}


@hookimpl
def setup_tensors(device, case):
    return OPS[case.op].upload(device)


@hookimpl
def build_op(case, tensors):
    return lambda: OPS[case.op].call(*tensors)


@hookimpl
def reference(case, tensors):
    return OPS[case.op].reference(*(ttnn.to_torch(tensor).double() for tensor in tensors))
