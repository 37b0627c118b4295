"""One row of a Tracy profile as a matmul, with the config that the model gave it."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from ttprobe.plugin import FIDELITY_PASSES
from ttprobe_matmul.space import families, source
from ttprobe_matmul.space.nouns import ACTIVATIONS, INTERLEAVED, TILE_BYTES, Config, Matmul, Pair, pieces

_OPS = ("matmul", "matmuldeviceoperation")
_MINIMAL_OPS = ("minimalmatmulop", "minimalmatmuldeviceoperation")
_MINIMAL_SIZES = ("M_block_size", "K_block_size", "N_block_size", "subblock_h", "subblock_w")
_NOTHING = ("", "std::nullopt", "nullopt", "None")
_MEMORIES = {
    "DRAM_INTERLEAVED": "dram",
    "L1_INTERLEAVED": "l1",
    "L1_HEIGHT_SHARDED": "height",
    "L1_WIDTH_SHARDED": "width",
    "L1_BLOCK_SHARDED": "block",
    "DRAM_WIDTH_SHARDED": "dram_sharded",
}
_FAMILIES = {
    "MatmulMultiCoreReuseMultiCastProgramConfig": "2d",
    "MatmulMultiCoreReuseMultiCast1DProgramConfig": "1d_in1",
    "MatmulMultiCoreReuseProgramConfig": "batched",
    "MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig": "dram_sharded",
}


class Unusable(Exception):
    """Why a row cannot be tuned."""


@dataclass(frozen=True)
class ModelCall:
    matmul: Matmul
    config: Config | None = None
    """None where the model left the choice to ttnn."""
    grid: Pair | None = None
    """Its `core_grid`, or the grid of a minimal matmul."""
    minimal: tuple[int, ...] | None = None
    """The block sizes, if any, where the op was `minimal_matmul`."""
    fuses_activation: bool = True
    """False where it stood beside the config and not in it, which makes it a further op."""
    lacking: str | None = None
    """Why the call cannot be made again, though its matmul can be tuned."""
    captured: str | None = None
    """The case of a captured probe that makes the call, in place of `call`."""

    def call(self) -> source.Call:
        if self.minimal is not None:
            return source.minimal(
                self.matmul, dict(zip(_MINIMAL_SIZES, self.minimal, strict=False)), self.grid
            )
        if self.config:
            return source.configured(self.matmul, self.config, fuse_activation=self.fuses_activation)
        return source.unconfigured(self.matmul, None, self.grid)


def parse(row: dict[str, str]) -> ModelCall:
    op = row["OP CODE"]
    if op.casefold() not in _OPS + _MINIMAL_OPS:
        raise Unusable(f"{op} is not a plain matmul")
    attributes = {
        name: text
        for name, text in re.findall(r"'(\w+)': *'([^']*)'", row.get("ATTRIBUTES", ""))
        if text not in _NOTHING
    }
    if "compute_kernel_config" not in attributes:
        raise Unusable("its ATTRIBUTES have no compute_kernel_config")
    matmul = _matmul(row, attributes)
    try:
        if op.casefold() in _MINIMAL_OPS:
            text = attributes.get("config", "")
            sizes = tuple(_number(text, name) for name in _MINIMAL_SIZES if text)
            call = ModelCall(matmul, grid=_grid(text), minimal=sizes)
        else:
            text = attributes.get("program_config", "")
            config = _config(matmul, text) if text else None
            grid = None if config else _grid(attributes.get("user_core_coord", ""))
            call = ModelCall(matmul, config, grid, fuses_activation="op_type" in text)
        _check_repeatable(call, row, attributes)
    except Unusable as reason:
        return ModelCall(matmul, lacking=str(reason))
    return call


def _check_repeatable(call: ModelCall, row: dict[str, str], attributes: dict[str, str]) -> None:
    matmul, compute = call.matmul, attributes["compute_kernel_config"]
    config = attributes.get("program_config", "")
    if not call.config and {matmul.a_memory, matmul.w_memory} - {*INTERLEAVED, "dram_sharded"}:
        raise Unusable("the profile does not say how the inputs were cut into shards")
    for setting, is_on in (
        ("global_cb", "global_cb" in attributes),
        ("dst_full_sync_en", _flag(compute, "dst_full_sync_en")),
        ("throttle_level", _field(compute, "throttle_level") not in ("", "NO_THROTTLE")),
        ("num_workers_per_dram_bank", _field(config, "num_workers_per_dram_bank") not in ("", "1")),
        ("allowed_worker_cores", _cores(config, "allowed_worker_cores") not in ([], _corners(config))),
        ("hop_cores", bool(_cores(config, "hop_cores"))),
        ("stream_in1", _flag(config, "stream_in1")),
        ("untilize_out", _flag(config, "untilize_out")),
    ):
        if is_on:
            raise Unusable(f"this probe cannot set {setting}")
    is_dram_sharded = matmul.w_memory == "dram_sharded"
    if is_dram_sharded and matmul.bias and "INTERLEAVED" in row.get("INPUT_2_MEMORY", "").upper():
        raise Unusable("its DRAM-sharded weights have an interleaved bias, which ttnn can add wrongly")


def _matmul(row: dict[str, str], attributes: dict[str, str]) -> Matmul:
    (*a_batch, m, k), (*w_batch, w_k, n) = _shape(row, "INPUT_0"), _shape(row, "INPUT_1")
    transpose_a, transpose_b = (attributes.get(f"transpose_{x}") in ("true", "1") for x in "ab")
    m, k = (k, m) if transpose_a else (m, k)
    w_k, n = (n, w_k) if transpose_b else (w_k, n)
    if k != w_k:
        raise Unusable(f"its inputs have different inner sizes, {k} and {w_k}")
    batches = math.prod(a_batch), math.prod(w_batch)
    if a_batch != w_batch and 1 not in batches:
        raise Unusable(f"the batch dimensions {a_batch} and {w_batch} broadcast only in part")
    if (tile := re.search(r"tile_shape=\{(\d+)\W+(\d+)", attributes.get("output_tile", ""))) and (
        tile.groups() != ("32", "32")
    ):
        raise Unusable(f"its tiles are {tile[1]}x{tile[2]}, not 32x32")
    has_bias = bool(row.get("INPUT_2_X"))
    if has_bias and math.prod(_shape(row, "INPUT_2")[:3]) not in (1, 32):  # older versions give it padded
        raise Unusable("its bias is not one row")
    compute = attributes["compute_kernel_config"]
    if (fidelity := _field(compute, "math_fidelity")) not in FIDELITY_PASSES:
        raise Unusable(f"it has the fidelity {fidelity!r}")
    return Matmul(
        m,
        k,
        n,
        *batches,
        transpose_a,
        transpose_b,
        bias=has_bias,
        activation=_activation(attributes),
        a_dtype=_dtype(row, "INPUT_0"),
        w_dtype=_dtype(row, "INPUT_1"),
        bias_dtype=_dtype(row, "INPUT_2") if has_bias else Matmul.bias_dtype,
        out_dtype=_dtype(row, "OUTPUT_0"),
        fidelity=fidelity,
        fp32=_flag(compute, "fp32_dest_acc_en"),
        l1_acc=_flag(compute, "packer_l1_acc"),
        approx=_flag(compute, "math_approx_mode"),
        a_memory=_memory(row, "INPUT_0", "dram_sharded"),
        w_memory=_memory(row, "INPUT_1", "block"),
        out_memory=_memory(row, "OUTPUT_0", "dram_sharded"),
    )


def _shape(row: dict[str, str], tensor: str) -> list[int]:
    """A size is `32[19]`, padded and logical, or a bare number in older versions."""
    sizes = []
    for column in (f"{tensor}_{axis}" for axis in "WZYX"):
        if not (found := re.fullmatch(r"\d+ *\[([1-9]\d*)\]|([1-9]\d*)(?:[.,]0{1,2})?", row.get(column, ""))):
            raise Unusable(f"its {column} is {row.get(column, '')!r}, which is no size")
        sizes.append(int(found[1] or found[2]))
    return sizes


def _dtype(row: dict[str, str], tensor: str) -> str:
    if (layout := row.get(f"{tensor}_LAYOUT", "")).upper() != "TILE":
        raise Unusable(f"its {tensor}_LAYOUT is {layout!r}, not TILE")
    if (dtype := row.get(f"{tensor}_DATATYPE", "")).lower() not in TILE_BYTES:
        raise Unusable(f"its {tensor}_DATATYPE is {dtype!r}, which is not searched")
    return dtype.lower()


def _memory(row: dict[str, str], tensor: str, impossible: str) -> str:
    text = re.sub(r"DEV_\d+_", "", row.get(f"{tensor}_MEMORY", "").upper())
    if (memory := _MEMORIES.get(text, impossible)) == impossible:
        raise Unusable(f"its {tensor}_MEMORY is {text!r}, which is not searched")
    return memory


def _activation(attributes: dict[str, str]) -> str | None:
    texts = (
        attributes.get(name, "") for name in ("program_config", "fused_activation", "user_fused_activation")
    )
    if not (found := re.search(r"op_type=(?:\w+::)?(\w+)\W+params?=\{([^}]*)", " ".join(texts))):
        return None
    name = found[1].lower() + ("_approx" if found[1] == "GELU" and found[2].strip().startswith("1") else "")
    if name not in ACTIVATIONS:
        raise Unusable(f"its activation {found[1]} is not searched")
    return name


def _config(matmul: Matmul, text: str) -> Config:
    """In the form that the space lists: the least grid that has the same cores."""
    kind = text.partition("(")[0]
    if kind not in _FAMILIES or _flag(text, "gather_in0"):
        raise Unusable(f"this probe cannot build {'gather_in0' if kind in _FAMILIES else kind}")
    family = _FAMILIES[kind]
    family = (
        "2d_transposed"
        if _flag(text, "transpose_mcast")
        else "1d_in0"
        if _flag(text, "mcast_in0")
        else family
    )
    if objection := families.objection(matmul, family):
        raise Unusable(f"here the family {family} {objection}")
    per_core, k_block = (
        (_number(text, "per_core_M"), _number(text, "per_core_N")),
        _number(text, "in0_block_w"),
    )
    if matmul.tiles[1] % k_block:
        raise Unusable(f"its in0_block_w of {k_block} does not divide K")
    if family == "dram_sharded":
        return _dram_sharded(matmul, per_core, k_block)
    if not (grid := _grid(text)):
        raise Unusable("its config has no grid")
    block = (
        (_number(text, "out_block_h"), _number(text, "out_block_w")) if "out_block_h" in text else per_core
    )
    subblock = _number(text, "out_subblock_h"), _number(text, "out_subblock_w")
    # The 2D config of older versions has no such field, and always folds the batch.
    fused = _flag(text, "fuse_batch") if "fuse_batch" in text else matmul.w_batch == 1
    fused = fused or matmul.out_batch == 1 or family == "batched"
    config = Config(family, grid, per_core, fused, k_block, block, subblock)
    down, across = pieces(matmul, config)
    if family.startswith("2d"):
        return config._replace(cores=(down, across) if family == "2d_transposed" else (across, down))
    if family == "batched" and (matmul.a_memory in INTERLEAVED or down > math.prod(grid)):
        return config
    return config._replace(cores=families.trimmed(down * across, grid))


def _dram_sharded(matmul: Matmul, per_core: Pair, k_block: int) -> Config:
    """The profile lacks the input's shards. They are taken to lie on as many cores as the output's."""
    config = Config("dram_sharded", (1, 1), per_core, True, k_block, per_core, (1, 1))
    most = min(pieces(matmul, config)[1], 64)
    grids = [(x, y) for x in range(8, 0, -1) for y in range(1, 9) if x * y <= most]
    return config._replace(
        cores=max((g for g in grids if matmul.tiles[1] // k_block % math.prod(g) == 0), key=math.prod)
    )


def _field(text: str, name: str) -> str:
    found = re.search(rf"\b{name}=(?:\w+::)?(\w+)", text)
    return found[1] if found else ""


def _flag(text: str, name: str) -> bool:
    return _field(text, name).lower() in ("1", "true")


def _number(text: str, name: str) -> int:
    if not re.fullmatch(r"[1-9]\d*", value := _field(text, name)):
        raise Unusable(f"its config has no {name}")
    return int(value)


def _cores(text: str, name: str) -> list[int]:
    """The x and y of each corner of a set of core ranges."""
    found = re.search(rf"\b{name}=\{{([^}}]*)", text)
    return list(map(int, re.findall(r"\d+", found[1]))) if found else []


def _corners(text: str) -> list[int]:
    """Those of the config's whole grid."""
    return [0, 0, grid[0] - 1, grid[1] - 1] if (grid := _grid(text)) else []


def _grid(text: str) -> Pair | None:
    """The first `(x=8;y=7)` or `8-7`."""
    found = re.search(r"(?:^|grid_size=)(?:\(x=(\d+)\W+y=(\d+)\)|(\d+)-(\d+))", text)
    return (int(found[1] or found[3]), int(found[2] or found[4])) if found else None
