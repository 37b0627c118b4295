"""A matmul's call, as Python source. The probe evaluates the same expressions that it prints."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from ttprobe.plugin import TILE
from ttprobe_matmul.space.families import trimmed
from ttprobe_matmul.space.nouns import INTERLEAVED, Config, Matmul, Pair, a_shard, pieces, w_shard

_INTERLEAVED = {"dram": "ttnn.DRAM_MEMORY_CONFIG", "l1": "ttnn.L1_MEMORY_CONFIG"}
_BANKS = "device.dram_grid_size().x"
_ACTIVATIONS = {"gelu": "GELU, 0.0", "gelu_approx": "GELU, 1.0", "sigmoid": "SIGMOID, 4.0, 0.0"}


class Operand(NamedTuple):
    shape: tuple[int, int, int, int]
    dtype: str
    memory: str


@dataclass(frozen=True)
class Call:
    """Every string is an expression in `ttnn` and `device`."""

    op: str
    operands: dict[str, Operand]
    """`a`, `w` and perhaps `bias`."""
    options: dict[str, str]
    bias_keyword: str = "bias"
    then: str | None = None
    """An activation that is a separate op."""

    def script(self) -> str:
        lines = ["import torch", "import ttnn", ""]
        lines.append("# `device` is your open device. Random values stand for your tensors.")
        for name, (shape, dtype, memory) in self.operands.items():
            values = f"ttnn.from_torch(torch.randn{shape}, dtype={dtype}, layout=ttnn.TILE_LAYOUT)"
            lines += [f"{name}_memory = {memory}", f"{name} = {values}"]
            lines.append(f"{name} = ttnn.to_device({name}, device, {name}_memory)")
        named = {name: text for name, text in self.options.items() if name.endswith("config")}
        lines += [f"{name} = {text}" for name, text in named.items()]
        bias = {self.bias_keyword: "bias"} if "bias" in self.operands else {}
        keywords = {**bias, **self.options, **{name: name for name in named}}
        lines.append(f"out = {_call(self.op, 'a', 'w', **keywords)}")
        if self.then:
            lines.append(f"out = ttnn.unary_chain(out, [{self.then}])")
        return "\n".join(lines)


def configured(matmul: Matmul, config: Config, *, fuse_activation: bool = True) -> Call:
    then = None if fuse_activation and matmul.fuses(config.family) else _activation(matmul)
    fused = replace(matmul, activation=None) if then else matmul
    options = {"program_config": program_config(fused, config), **_options(matmul)}
    return Call(_op(matmul), operands(matmul, config), options, then=then)


def unconfigured(matmul: Matmul, config: Config | None, grid: Pair | None) -> Call:
    """ttnn's own choice. `config` only lays out the sharded inputs."""
    options, then = _options(matmul), _activation(matmul)
    if grid:
        options["core_grid"] = f"ttnn.CoreGrid(x={grid[0]}, y={grid[1]})"
    # ttnn refuses the argument with a sharded input, and cannot fuse it with a batch of weights.
    if then and matmul.a_memory in INTERLEAVED and matmul.w_memory in INTERLEAVED and matmul.w_batch == 1:
        options["activation"], then = then, None
    return Call(_op(matmul), operands(matmul, config), options, then=then)


def minimal(matmul: Matmul, sizes: dict[str, int] | None, grid: Pair | None) -> Call:
    """`ttnn.experimental.minimal_matmul`, which a profile may name."""
    options = _options(matmul)
    if sizes and grid:
        cores = f"ttnn.CoreCoord{grid}"
        options["config"] = _call("ttnn.MinimalMatmulConfig", **sizes, compute_with_storage_grid_size=cores)
    if activation := _activation(matmul):
        options["fused_activation"] = activation
    return Call("ttnn.experimental.minimal_matmul", operands(matmul, None), options, "bias_tensor")


def program_config(matmul: Matmul, config: Config) -> str:
    family = config.family
    fields: dict[str, object] = {"in0_block_w": config.k_block}
    if family != "dram_sharded":
        fields = {"compute_with_storage_grid_size": f"ttnn.CoreCoord{config.cores}", **fields}
        fields["out_subblock_h"], fields["out_subblock_w"] = config.subblock
    if family not in ("dram_sharded", "batched"):
        fields["out_block_h"], fields["out_block_w"] = config.block
    fields["per_core_M"], fields["per_core_N"] = config.per_core
    if family == "batched":
        return _call("ttnn.MatmulMultiCoreReuseProgramConfig", **fields)
    fields["fused_activation"] = _activation(matmul)
    if family == "dram_sharded":
        return _call("ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig", **fields)
    fields["fuse_batch"] = config.fuse_batch
    if family.startswith("1d"):
        fields["mcast_in0"] = family == "1d_in0"
        return _call("ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig", **fields)
    fields["transpose_mcast"] = family == "2d_transposed"
    return _call("ttnn.MatmulMultiCoreReuseMultiCastProgramConfig", **fields)


def operands(matmul: Matmul, config: Config | None) -> dict[str, Operand]:
    """`config` is needed where an input is sharded in L1."""
    m, k, n = matmul.m, matmul.k, matmul.n
    a = (1, matmul.batch, k, m) if matmul.transpose_a else (1, matmul.batch, m, k)
    w = (1, matmul.w_batch, n, k) if matmul.transpose_b else (1, matmul.w_batch, k, n)
    found = {
        "a": Operand(a, f"ttnn.{matmul.a_dtype}", _a_memory(matmul, config)),
        "w": Operand(w, f"ttnn.{matmul.w_dtype}", _w_memory(matmul, config, matmul.tiles[1])),
    }
    if matmul.bias:
        # Beside DRAM-sharded weights ttnn accepts an interleaved bias, and then adds the wrong tiles of it.
        like_w = matmul.w_memory in ("width", "dram_sharded")
        memory = _w_memory(matmul, config, 1) if like_w else _INTERLEAVED["dram"]
        found["bias"] = Operand((1, 1, 1, n), f"ttnn.{matmul.bias_dtype}", memory)
    return found


def _a_memory(matmul: Matmul, config: Config | None) -> str:
    if matmul.a_memory in INTERLEAVED:
        return _INTERLEAVED[matmul.a_memory]
    assert config
    shard = a_shard(matmul, config)
    down, across = pieces(matmul, config)[0], matmul.tiles[1] // shard[1]
    if matmul.a_memory != "block":
        return _in_l1(matmul.a_memory, down * across, config.cores, shard)
    if config.family == "2d_transposed":
        return _in_l1("block", down * across, (down, across), shard, "COL_MAJOR")
    return _in_l1("block", down * across, (across, down), shard)


def _w_memory(matmul: Matmul, config: Config | None, tile_rows: int) -> str:
    if matmul.w_memory in INTERLEAVED:
        return _INTERLEAVED[matmul.w_memory]
    if matmul.w_memory == "dram_sharded":
        shape = f"[{TILE * tile_rows}, {TILE} * (({matmul.tiles[2] - 1} // {_BANKS}) + 1)]"
        return _sharded("width", "DRAM", _BANKS, f"{_BANKS}, 1", shape, "ROW_MAJOR")
    assert config
    down, across = pieces(matmul, config)
    shard = w_shard(matmul, config) if matmul.w_memory == "height" else (tile_rows, config.per_core[1])
    return _in_l1(matmul.w_memory, down * across, config.cores, shard)


def _in_l1(layout: str, count: int, grid: Pair, shard: Pair, orientation: str = "ROW_MAJOR") -> str:
    shape = str([TILE * side for side in shard])
    return _sharded(layout, "L1", str(count), "{}, {}".format(*trimmed(count, grid)), shape, orientation)


def _sharded(layout: str, buffer: str, count: str, grid: str, shape: str, orientation: str) -> str:
    cores = f"ttnn.num_cores_to_corerangeset({count}, ttnn.CoreCoord({grid}), row_wise=True)"
    return _call(
        "ttnn.MemoryConfig",
        f"ttnn.TensorMemoryLayout.{layout.upper()}_SHARDED",
        f"ttnn.BufferType.{buffer}",
        _call("ttnn.ShardSpec", cores, shape, f"ttnn.ShardOrientation.{orientation}"),
    )


def _op(matmul: Matmul) -> str:
    return "ttnn.linear" if matmul.bias else "ttnn.matmul"


def _activation(matmul: Matmul) -> str | None:
    name = matmul.activation
    return name and f"ttnn.UnaryWithParam(ttnn.UnaryOpType.{_ACTIVATIONS.get(name, name.upper())})"


def _options(matmul: Matmul) -> dict[str, str]:
    sharded = f"ttnn.L1_{matmul.out_memory.upper()}_SHARDED_MEMORY_CONFIG"  # ttnn works out the shards
    transposes = {"transpose_a": matmul.transpose_a, "transpose_b": matmul.transpose_b}
    return {
        **{name: "True" for name, is_on in transposes.items() if is_on},
        "compute_kernel_config": _call(
            "ttnn.init_device_compute_kernel_config",
            "device.arch()",
            math_fidelity=f"ttnn.MathFidelity.{matmul.fidelity}",
            math_approx_mode=matmul.approx,
            fp32_dest_acc_en=matmul.fp32,
            packer_l1_acc=matmul.l1_acc,
        ),
        "memory_config": _INTERLEAVED.get(matmul.out_memory, sharded),
        "dtype": f"ttnn.{matmul.out_dtype}",
    }


def _call(function: str, *arguments: str, **keywords: object) -> str:
    items = [*arguments, *(f"{name}={value}" for name, value in keywords.items())]
    return (
        f"{function}(\n"
        + "".join(f"    {item},\n".replace("\n", "\n    ").rstrip(" ") for item in items)
        + ")"
    )
