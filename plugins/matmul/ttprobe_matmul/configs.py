"""Which program config makes a ttnn.linear or ttnn.matmul fastest, against ttnn's own choice?

Give a shape, as in m=192 k=5120 n=1280, or a Tracy profile. The cases are its legal configs, the most
promising first. With neither, they are a few configs of an example.
"""

from __future__ import annotations

import math
import runpy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import torch
import ttnn

from ttprobe import Case, Param, Skip, Target, Variant, Work, hookimpl
from ttprobe_matmul import gains
from ttprobe_matmul.evaluation import bind, evaluate
from ttprobe_matmul.space import cost, source
from ttprobe_matmul.space import parameters as space
from ttprobe_matmul.space.nouns import TILE_BYTES, Matmul, parts, pieces
from ttprobe_matmul.space.source import Call, Operand
from ttprobe_matmul.values import Values, values_of

_READERS_GRID = (8, 10)
"""The DRAM-sharded family computes beside the banks. On an unharvested Blackhole those cores lie in here."""


class _Captured:
    """One case of a captured probe, through that probe's own hooks: the script's call on its own values."""

    def __init__(self, path: str, name: str, device: ttnn.MeshDevice) -> None:
        hooks, case = runpy.run_path(path), Case({"op": name})
        self.tensors = hooks["setup_tensors"](device, case)
        self.expected = hooks["reference"](case, self.tensors) or None
        self.variant = replace(hooks["build_op"](case, self.tensors), inconclusive=None)


@dataclass
class Tensors:
    device: ttnn.MeshDevice
    values: Values
    uploaded: dict[tuple[str, Operand], ttnn.Tensor] = field(default_factory=dict)
    captured: _Captured | None = None

    def of(self, call: Call) -> dict[str, ttnn.Tensor]:
        """Variants share an operand that they place alike."""
        for name, operand in call.operands.items():
            if (name, operand) not in self.uploaded:
                host, memory = (
                    self.values.tiled(name, evaluate(operand.dtype)),
                    evaluate(operand.memory, self.device),
                )
                self.uploaded[name, operand] = ttnn.to_device(host, self.device, memory)
        return {name: self.uploaded[name, operand] for name, operand in call.operands.items()}


@hookimpl
def parameters() -> dict[str, Param]:
    return space.declared()


@hookimpl
def cases(given: Case, target: Target) -> Iterator[dict[str, Any]]:
    return space.rows(given, target)


@hookimpl
def requires(case: Case, target: Target) -> dict[str, Any]:
    space.skip_unusable(case, target)
    grid, model = space.chip_of(case, target).grid, space.model_of(case)
    if "dram_sharded" in (case.family, model and model.config and model.config.family):
        grid = space.within(space.larger(grid, _READERS_GRID), target.grid)
    return {"grid": grid}


@hookimpl
def estimate(case: Case, target: Target) -> float | None:
    if None in (config := space.config_of(case)) or case.m is None:
        return None
    return cost.cycles(space.matmul_of(case), config, space.chip_of(case, target))


def _calls(case: Case) -> dict[str, Call]:
    matmul, config, model = space.matmul_of(case), space.config_of(case), space.model_of(case)
    # With no config, ttnn refuses weights that are sharded in DRAM.
    plain = replace(matmul, w_memory="dram") if matmul.w_memory == "dram_sharded" else matmul
    calls = {
        "config": source.configured(matmul, config),
        "default": source.unconfigured(plain, config, case.grid),
    }
    return {**calls, "model": model.call()} if model and not (model.lacking or model.captured) else calls


@hookimpl
def setup_tensors(device: ttnn.MeshDevice, case: Case) -> Tensors:
    tensors = Tensors(device, values_of(space.matmul_of(case)))
    if (model := space.model_of(case)) and model.captured:
        tensors.captured = _Captured(case.profile, model.captured, device)
    return tensors


@hookimpl
def build_op(device: ttnn.MeshDevice, case: Case, tensors: Tensors) -> dict[str, Variant]:
    matmul, model, variants = space.matmul_of(case), space.model_of(case), {}
    for name, call in _calls(case).items():
        own = model.matmul if model and name == "model" else matmul
        if name == "config":
            run, cores = bind(call, device, tensors.of(call)), _computing_cores(case, device)
        else:
            run, cores = _or_skip(call, tensors), None
        variants[name] = Variant(
            run,
            baseline=name == "default" and not tensors.captured,
            shared=name != "config",
            tolerance=tensors.values.tolerance(own),
            work=_work(own, cores),
            dtype=getattr(ttnn, own.out_dtype),
        )
    if model and tensors.captured:
        work = _work(model.matmul, None)
        variants["model"] = replace(tensors.captured.variant, baseline=True, shared=True, work=work)
    if model and model.lacking:
        variants["model"] = Variant(
            _skipping(f"the model's call cannot be made: {model.lacking}"), shared=True
        )
    return variants


def _or_skip(call: Call, tensors: Tensors) -> Callable[[], ttnn.Tensor]:
    """A call that is only there to compare with. That ttnn refuses it is no fault of the case's config."""
    try:
        run = bind(call, tensors.device, tensors.of(call))
    except RuntimeError as error:
        return _skipping(_refusal(error))
    has_run = False

    def attempt() -> ttnn.Tensor:
        nonlocal has_run
        try:
            out = run()
        except RuntimeError as error:
            if has_run or not str(error).startswith(("TT_FATAL", "TT_THROW")) or "TIMEOUT" in str(error):
                raise
            raise Skip(_refusal(error)) from None
        has_run = True
        return out

    return attempt


def _refusal(error: RuntimeError) -> str:
    reason = str(error).partition("backtrace:")[0].rpartition("info:")[2]
    return f"ttnn refuses it here: {' '.join(reason.split())}"


def _skipping(reason: str) -> Callable[[], ttnn.Tensor]:
    def skip() -> ttnn.Tensor:
        raise Skip(reason)

    return skip


def _computing_cores(case: Case, device: ttnn.MeshDevice) -> int:
    matmul, config = space.matmul_of(case), space.config_of(case)
    if config.family == "dram_sharded":
        return parts(matmul.tiles[2], parts(matmul.tiles[2], device.dram_grid_size().x))
    return min(math.prod(pieces(matmul, config)), math.prod(config.cores))


def _work(matmul: Matmul, cores: int | None) -> Work:
    mt, kt, nt = matmul.tiles
    tensors = (
        (matmul.a_memory, matmul.batch * mt * kt, matmul.a_dtype),
        (matmul.w_memory, matmul.w_batch * kt * nt, matmul.w_dtype),
        (matmul.out_memory, matmul.out_batch * mt * nt, matmul.out_dtype),
    )
    moved = sum(tiles * TILE_BYTES[dtype] for memory, tiles, dtype in tensors if memory.startswith("dram"))
    return Work(
        2 * matmul.out_batch * matmul.m * matmul.k * matmul.n, moved, cores=cores, fidelity=matmul.fidelity
    )


@hookimpl
def reference(tensors: Tensors) -> torch.Tensor | dict[str, Any]:
    expected = tensors.values.expected
    if tensors.captured:
        return {"config": expected, "default": expected, "model": tensors.captured.expected}
    return expected


@hookimpl
def as_python(case: Case, variant: str) -> str | None:
    call = _calls(case).get(variant)
    return call.script() if call else None


@hookimpl
def report(results: list[dict[str, Any]]) -> dict[str, Any]:
    return gains.report(results)
