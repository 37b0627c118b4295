"""Which block size and ring depth make cmm_linear fastest, against ttnn.linear?

Both compute a @ w + bias for one of ViT-H's linear layers, from bf16 activations in L1 and bfloat8_b weights,
at HiFi2 with fp32 accumulation, into a sharded output.
"""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from typing import Any

import torch
import ttnn

from ttprobe import Case, Experiment, Param, Skip, Target, Variant, combine, hookimpl, tt
from ttprobe_matmul import library, routes
from ttprobe_matmul.cmm import Misfit, cmm_linear, spread_weights
from ttprobe_matmul.evaluation import bind, evaluate
from ttprobe_matmul.plan import Plan, default_kb, default_slots
from ttprobe_matmul.shapes import SHAPES, Shape
from ttprobe_matmul.space.parameters import larger
from ttprobe_matmul.weights import SpreadWeights

_ABLATIONS = ("CMM_NO_WEIGHT_READS", "CMM_NO_MATH")
_SMALL_RINGS = ("2x4", "4x2", "4x4", "8x3")
_MODEL_RINGS = ("2x8", "4x4", "8x3")
"""These follow the default, to show what it gains."""


@dataclass
class Tensors:
    host_a: torch.Tensor
    host_bias: torch.Tensor
    a: ttnn.Tensor
    w: ttnn.Tensor
    packed_w: SpreadWeights | None
    bias: ttnn.Tensor


def _configuration(text: str) -> str:
    if not (found := re.fullmatch(r"0*([1-9]\d*) *[x*\u00d7] *0*([1-9]\d*)", text, re.IGNORECASE)):
        raise ValueError("write KBxSLOTS with both at least 1, such as 8x3")
    return f"{found[1]}x{found[2]}"


def _define(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*(=[\w.+-]+)?", text, re.ASCII):
        raise ValueError("write a define as NAME or NAME=VALUE, with no spaces or quotes")
    return text


@hookimpl
def parameters(target: Target) -> dict[str, Param]:
    return {
        "shape": Param("fc2", "the layer", list(SHAPES["model"]), problem=True),
        "size": Param.size(target, "ViT-H's own, or 2x2 cores"),
        "cfgs": Param(
            None,
            "KBxSLOTS: K tiles in a block, blocks in the ring; none is cmm_linear's default and three others",
            parser=_configuration,
        ),
        "packed": Param(True, "lay the weights out beforehand, so that each DRAM bank is read in order"),
        "rot": Param(False, "start each column at another K block, to spread the load on DRAM banks"),
        "gelu": Param(False, "apply GELU to the activations: fused in cmm, ttnn.gelu in lib", problem=True),
        "layout": Param("out", "core rows carry M, or core columns do", ["out", "transposed"]),
        "v1": Param(False, "no multicast: every core reads its own operands"),
        "defs": Param(
            (),
            f"defines for the kernels, such as {' and '.join(_ABLATIONS)}",
            parser=_define,
            comma_list=True,
        ),
        "lib": Param(True, "run ttnn.linear as the baseline"),
    }


@hookimpl
def cases(given: Case) -> list[dict[str, Any]] | None:
    if given.cfgs:
        return None
    if given.size == "small":
        return [{"cfgs": cfgs} for cfgs in _SMALL_RINGS]
    return [{"cfgs": cfgs} for cfgs in dict.fromkeys(["{}x{}".format(*_ring(given)), *_MODEL_RINGS])]


def _shape(case: Case) -> Shape:
    return SHAPES[case.size][case.shape]


def _ring(case: Case) -> tuple[int, int]:
    if case.cfgs:
        kb, slots = map(int, case.cfgs.split("x"))
        return kb, slots
    shape = _shape(case)
    kb = default_kb(shape.kt, is_spread=case.packed)
    return kb, default_slots(shape.kt, shape.nt, kb)


def _baseline(case: Case) -> library.Baseline:
    return library.baseline(_shape(case), transposed=case.layout == "transposed", gelu=case.gelu)


@hookimpl
def requires(case: Case, target: Target) -> dict[str, Any]:
    shape = _shape(case)
    grid = shape.grid(case.layout == "transposed")
    # L1 also holds a share of the activations, which the device may spread over no more than this grid,
    # and two outputs while the second call is checked.
    tensors = (-(-shape.kt // shape.n_cores) + 2 * shape.nt) * tt.tile_bytes(ttnn.bfloat16)
    if case.lib:
        stock = _baseline(case)
        tensors, grid = tensors + stock.l1_bytes(), larger(grid, stock.config.cores)
    try:
        plan = Plan(shape.m_cores, shape.n_cores, shape.kt, shape.nt, *_ring(case), case.gelu)
        shares = routes.divide(plan.n_cores, plan.kb * plan.width, range(target.dram_banks))
        plan.check(target.l1_bytes - tensors, routes.relayed_tiles(shares) * case.packed)
    except Misfit as misfit:
        raise Skip(str(misfit)) from None
    return {"grid": grid}


@hookimpl
def setup_tensors(device: ttnn.MeshDevice, case: Case) -> Tensors:
    shape = _shape(case)
    a = (0.5 * torch.randn(1, 1, shape.m, shape.k)).bfloat16()
    w = (torch.randn(shape.k, shape.n) / shape.k**0.5).bfloat16()
    bias = (0.1 * torch.randn(1, 1, 1, shape.n)).bfloat16()
    return Tensors(
        host_a=a,
        host_bias=bias,
        a=tt.upload(a, device, memory=ttnn.L1_MEMORY_CONFIG),
        w=tt.upload(w, device, dtype=ttnn.bfloat8_b),
        packed_w=spread_weights(w, device, n_cores=shape.n_cores, kb=_ring(case)[0]) if case.packed else None,
        bias=tt.upload(bias, device),
    )


@hookimpl
def build_op(device: ttnn.MeshDevice, case: Case, tensors: Tensors) -> dict[str, Variant]:
    shape, transposed = _shape(case), case.layout == "transposed"
    memory = tt.block_sharded((shape.m, shape.n), shape.grid(transposed), transposed=transposed)
    work = shape.work(shape.m_cores * shape.n_cores)
    kb, slots = _ring(case)
    w = tensors.w if tensors.packed_w is None else tensors.packed_w
    options = {"kb": kb, "slots": slots, "rotate": case.rot, "gelu": case.gelu, "multicast": not case.v1}
    cmm = functools.partial(cmm_linear, tensors.a, w, tensors.bias, memory, defines=case.defs, **options)
    is_ablation = any(define.partition("=")[0] in _ABLATIONS for define in case.defs)
    variants = {"cmm": Variant(cmm, work=work, checked=not is_ablation)}

    if not case.lib:
        return variants
    stock = _baseline(case)
    call, operands = stock.call, {"a": tensors.a, "w": tensors.w, "bias": tensors.bias}
    for name, tensor in operands.items():
        if (place := evaluate(call.operands[name].memory, device)) != tensor.memory_config():
            operands[name] = ttnn.to_device(ttnn.from_device(tensor), device, place)

    def lib() -> ttnn.Tensor:
        a = ttnn.gelu(tensors.a, memory_config=ttnn.L1_MEMORY_CONFIG) if case.gelu else operands["a"]
        return bind(call, device, {**operands, "a": a})()

    work = shape.work(stock.cores, weights_in_dram=stock.matmul.w_memory.startswith("dram"))
    return {**variants, "lib": Variant(lib, baseline=True, work=work)}


@hookimpl
def reference(case: Case, tensors: Tensors) -> torch.Tensor:
    a = torch.nn.functional.gelu(tensors.host_a.double()).bfloat16() if case.gelu else tensors.host_a
    return a.double() @ ttnn.to_torch(tensors.w).double() + tensors.host_bias.double()


@hookimpl
def metrics(case: Case) -> dict[str, str]:
    shape = _shape(case)
    return {
        "MxKxN": f"{shape.m}x{shape.k}x{shape.n}",
        "cores": "{}x{}".format(*shape.grid(case.layout == "transposed")),
    }


@hookimpl
def report(results: list[dict[str, Any]]) -> dict[str, Any]:
    """For each layer, the fastest configuration that passed, and its ratio to lib in the same case."""
    findings, figures = [], []
    for layer in Experiment(results).by("shape", "size", "gelu", "dispatch"):
        if not (best := layer.best("cmm")):
            continue
        name = "{shape} {size}".format(**layer.params) + (" gelu" if layer.params["gelu"] else "")
        name += " eth" if layer.params["dispatch"] == "eth" else ""
        layout = ["layout"] if best.params["layout"] == "transposed" else []
        config = best.label("cfgs", "packed", "rot", "v1", "defs", *layout)
        finding = f"{name}: the best is {config}, at {combine([best.times['cmm']])['text']}"
        if ratio := best.ratio("cmm", "lib"):
            finding += f", {ratio['text']} of lib"
            figures.append({"name": "best cmm / lib", "params": layer.params, "better": "lower", **ratio})
        findings.append(f"{finding}.")
    return {
        "findings": findings or ["No configuration of cmm both passed and was timed."],
        "figures": figures,
    }
