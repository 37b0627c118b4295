"""A captured matmul as the words of `probe tune matmul.configs`."""

from __future__ import annotations

import math
from typing import Any

import ttnn

_MATMULS = ("ttnn.linear", "ttnn.matmul", "ttnn.experimental.minimal_matmul")
_DTYPES = ("bfloat16", "bfloat8_b", "bfloat4_b", "float32")
_ACTIVATIONS = (None, "relu", "relu6", "gelu", "gelu_approx", "silu", "sigmoid", "tanh")
_NOT_SEARCHED = {"num_workers_per_dram_bank": 1, "gather_in0": False, "untilize_out": False}
"""Fields of a program config that the search always leaves at these values."""
_DEFAULTS = {
    **dict.fromkeys(("batch", "w_batch"), 1),
    **dict.fromkeys(("transpose_a", "transpose_b", "bias", "fp32", "approx"), False),
    **dict.fromkeys(("a_dtype", "w_dtype", "bias_dtype"), "bfloat16"),
    **dict.fromkeys(("a_memory", "w_memory", "out_memory"), "dram"),
    "activation": None,
    "l1_acc": True,
}


def tune_words(op: str, arguments: dict[str, Any]) -> str | None:
    """None unless it is a matmul that the search can state."""
    if op not in _MATMULS:
        return None
    try:
        return _words(op, arguments)
    except (
        AttributeError,
        TypeError,
        ValueError,
        IndexError,
        RuntimeError,
    ):  # the op is captured all the same
        return None


def _words(op: str, arguments: dict[str, Any]) -> str | None:
    given = {name: value for name, value in arguments.items() if value is not None}
    config = given.get("program_config")
    is_confined = getattr(config, "allowed_worker_cores", None) is not None
    if is_confined or any(getattr(config, name, usual) != usual for name, usual in _NOT_SEARCHED.items()):
        return None
    inputs = list(given.values())[:2]
    a = given.get("input_tensor_a", given.get("input_tensor", inputs[0]))
    w = given.get("input_tensor_b", given.get("weight_tensor", inputs[1]))
    bias, output = given.get("bias", given.get("bias_tensor")), given.get("optional_output_tensor")
    transposes = {name: bool(given.get(name)) for name in ("transpose_a", "transpose_b")}
    (*a_batch, m, k), (*w_batch, _, n) = map(_matrices, (a, w), transposes.values())
    out_dtype = given.get("dtype", (a if output is None else output).dtype)
    out_memory = given.get(
        "memory_config", ttnn.DRAM_MEMORY_CONFIG if output is None else output.memory_config()
    )
    values = {
        "m": m,
        "k": k,
        "n": n,
        "batch": math.prod(a_batch),
        "w_batch": math.prod(w_batch),
        **transposes,
        "bias": bias is not None,
        "activation": _activation(given),
        "a_dtype": a.dtype.name.lower(),
        "w_dtype": w.dtype.name.lower(),
        "bias_dtype": "bfloat16" if bias is None else bias.dtype.name.lower(),
        "out_dtype": out_dtype.name.lower(),
        **_precision(op, given, a, w, out_dtype),
        "a_memory": _memory(a.memory_config()),
        "w_memory": _memory(w.memory_config()),
        "out_memory": _memory(out_memory),
    }
    if (
        values["activation"] not in _ACTIVATIONS
        or any(value not in _DTYPES for name, value in values.items() if name.endswith("dtype"))
        or not {values["a_memory"], values["out_memory"]} <= {"dram", "l1", "height", "width", "block"}
        or values["w_memory"] not in ("dram", "l1", "height", "width", "dram_sharded")
        or (values["batch"] != values["w_batch"] and 1 not in (values["batch"], values["w_batch"]))
    ):
        return None
    defaults = {**_DEFAULTS, "out_dtype": values["a_dtype"]}
    return " ".join(
        f"{name}={('no', 'yes')[value] if isinstance(value, bool) else value}"
        for name, value in values.items()
        if name not in defaults or value != defaults[name]
    )


def _matrices(tensor: ttnn.Tensor, transposed: bool) -> list[int]:
    *batch, rows, columns = [1, *map(int, tensor.shape)]
    return [*batch, columns, rows] if transposed else [*batch, rows, columns]


def _activation(given: dict[str, Any]) -> str | None:
    fused = getattr(given.get("program_config"), "fused_activation", None)
    activation = fused or given.get("activation") or given.get("fused_activation")
    if activation is None or isinstance(activation, str):
        return activation
    if isinstance(activation, (tuple, list)):
        activation = ttnn.UnaryWithParam(*activation)
    name: str = getattr(activation, "op_type", activation).name.lower()
    return "gelu_approx" if name == "gelu" and any(getattr(activation, "params", ())) else name


def _precision(
    op: str, given: dict[str, Any], a: ttnn.Tensor, w: ttnn.Tensor, out_dtype: Any
) -> dict[str, Any]:
    if not (config := given.get("compute_kernel_config")):
        if "minimal" in op or not hasattr(ttnn, "create_matmul_attributes"):
            return {}  # ttnn does not tell its default, so the search takes its own
        config = _default_config(given, a, w, out_dtype)
    return {
        "fidelity": config.math_fidelity.name,
        "fp32": config.fp32_dest_acc_en,
        "l1_acc": config.packer_l1_acc,
        "approx": config.math_approx_mode,
    }


def _default_config(given: dict[str, Any], a: ttnn.Tensor, w: ttnn.Tensor, out_dtype: Any) -> Any:
    """ttnn's own choice, which depends on the dtypes and on whether the call has a config or a grid."""
    parameters = ttnn.MatmulParams()
    parameters.output_dtype = out_dtype
    if config := given.get("program_config"):
        parameters.program_config = config
    elif "core_grid" in given:  # Python cannot pass it, and any config has the same effect on the precision
        parameters.program_config = ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(
            in0_block_w=1, per_core_M=1, per_core_N=1
        )
    return ttnn.create_matmul_attributes(a, w, parameters, []).compute_kernel_config


def _memory(config: ttnn.MemoryConfig) -> str:
    buffer, layout = (
        config.buffer_type.name.lower(),
        config.memory_layout.name.lower().removesuffix("_sharded"),
    )
    if layout == "interleaved":
        return str(buffer)
    return str(layout) if buffer == "l1" else "dram_sharded" if layout == "width" else "other"
