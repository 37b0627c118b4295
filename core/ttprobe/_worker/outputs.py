"""Brings what a call or a reference returned to the host. It imports ttnn and torch only if the probe did."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ttprobe._contract.chips import TILE
from ttprobe._contract.errors import ContractError
from ttprobe._measure.verdict import Output, Shards, disagreement
from ttprobe._measure.verdict.model import Ops
from ttprobe._measure.verdict.readings import put_together
from ttprobe._worker.placement import held_by_chips, is_spread


def leaves(value: Any, containers: tuple[type[Any], ...] = (tuple, list)) -> list[Any]:
    """The tensors of a result: itself, or the members of its containers."""
    if isinstance(value, containers):
        members = value.values() if isinstance(value, Mapping) else value
        return [leaf for member in members for leaf in leaves(member, containers)]
    return [] if value is None else [value]


def tensors_in(value: Any) -> Iterator[Any]:
    """The ttnn and torch tensors among an op's arguments or results, in order."""
    found = leaves(value, (tuple, list, Mapping))
    return (each for each in found if is_ttnn(each) or _is_tensor_of("torch", each))


def is_ttnn(value: Any) -> bool:
    return _is_tensor_of("ttnn", value)


def _is_tensor_of(library: str, value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), "Tensor", ()))


def read(tensor: Any, reference: Any = None, ops: Ops = ()) -> tuple[Any, Output]:
    """A call's tensor on the host, and the same for the verdict.

    One on a mesh is put together, into the reference's shape if the call's ops allow that.
    """
    if not (is_ttnn(tensor) and is_spread(tensor)):
        on_host = to_host(tensor)
        return on_host, as_output(tensor, on_host)
    chips: list[tuple[Any, Output]] = []

    def read_chip(own: Any) -> Any:
        chips.append(read(own))
        return chips[-1][1].values

    held = held_by_chips(tensor, read_chip)
    first, output = chips[0]
    output = put_together(held, output, reference, ops)
    if output.values is held.chips[0][1]:
        return first, output
    values = output.values
    signed = values.astype(np.int64) if values.dtype.kind == "u" else values  # older torch has no uint32
    return first.new_tensor(signed), output


def as_reference(tensor: Any) -> Any:
    if not (is_ttnn(tensor) and is_spread(tensor)):
        return as_array(to_host(tensor), "reference()")
    output = read(tensor)[1]
    if difference := disagreement([output]):
        raise ContractError(f"reference() gave a tensor whose {difference}.")
    return output.values


def to_host(tensor: Any) -> Any:
    return sys.modules["ttnn"].to_torch(tensor) if is_ttnn(tensor) else tensor


def as_output(tensor: Any, on_host: Any) -> Output:
    values = as_array(on_host, "A call")
    dtype = tensor.dtype.name.lower() if is_ttnn(tensor) else _host_dtype(tensor, values)
    if dtype in ("uint16", "uint32"):  # torch may hand them over as signed
        values = values.astype(dtype, copy=False)
    return Output(values, dtype, _shards(tensor), tiled=_is_tiled(tensor))


def as_array(value: Any, giver: str) -> Any:
    """A copy, so that an op that works in place cannot change what it is compared with."""
    if _is_tensor_of("torch", value):
        value = value.detach().cpu()
        if value.is_floating_point() and value.element_size() < 4:
            return value.float().numpy()
        return value.numpy().copy()
    if isinstance(value, (np.ndarray, np.generic, int, float)):
        array = np.array(value)
        if array.dtype.kind in "biuf" and array.dtype.name != "float16":
            return array
        if array.dtype.name in ("float16", "bfloat16"):
            return array.astype(np.float32)
    kind = f"{type(value).__name__} of {value.dtype}" if hasattr(value, "dtype") else type(value).__name__
    raise ContractError(
        f"{giver} must give ttnn tensors, torch tensors or numpy arrays of real numbers, not {kind}."
    )


def _host_dtype(tensor: Any, values: Any) -> str:
    return str(getattr(tensor, "dtype", values.dtype)).removeprefix("torch.")


def _is_tiled(tensor: Any) -> bool:
    return is_ttnn(tensor) and tensor.layout.name == "TILE" and list(tensor.tile.tile_shape) == [TILE, TILE]


def _shards(tensor: Any) -> Shards | None:
    if not is_ttnn(tensor):
        return None
    ttnn, config = sys.modules["ttnn"], tensor.memory_config()
    if (spec := config.shard_spec) is None or config.buffer_type == ttnn.BufferType.DRAM:
        return None
    cores = ttnn.corerange_to_cores(spec.grid, row_wise=spec.orientation == ttnn.ShardOrientation.ROW_MAJOR)
    return Shards((spec.shape[0], spec.shape[1]), tuple((core.x, core.y) for core in cores))
