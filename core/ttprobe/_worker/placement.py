"""How a ttnn tensor lies on a mesh of chips, by its own account."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

from ttprobe._contract.errors import ContractError
from ttprobe._measure.verdict.chips import spread_over, whole_shape
from ttprobe._measure.verdict.output import Array, Spread

_ADVICE = "Give the Variant a readback that puts it together."


def is_spread(tensor: Any) -> bool:
    device = tensor.device()
    if device is not None and device.get_num_devices() == 1:
        return False
    return len(sys.modules["ttnn"].get_device_tensors(tensor)) > 1


def shape_of(tensor: Any) -> list[int]:
    """Of the whole tensor. ttnn's own `shape` is that of one chip's part."""
    shape = tuple(tensor.shape)
    try:
        return list(whole_shape(shape, *_layout(tensor)) if is_spread(tensor) else shape)
    except ContractError:  # a readback may yet make sense of it
        return list(shape)


def read_spread(tensor: Any, read: Callable[[Any], Array]) -> Spread:
    """`read` gives the values of one chip's tensor."""
    counts, dims = _layout(tensor)
    own = sys.modules["ttnn"].get_device_tensors(tensor)
    places = [tuple(place) for place in tensor.tensor_topology().mesh_coords()]
    if not len(own) == len(set(places)) == math.prod(counts):
        raise ContractError(
            f"A tensor is on {len(own)} chips, and its placement is for {math.prod(counts)}. {_ADVICE}"
        )
    # The chips' tensors come in the mesh's order, and `places` in the placement's.
    by_place = dict(zip(sorted(places), own, strict=True))
    device = tensor.device()
    extent = tuple(device.shape) if device else tuple(max(axis) + 1 for axis in zip(*places, strict=True))
    mesh = math.prod(extent[:-1]), extent[-1]
    held = [(sum(place[:-1]) * mesh[1] + place[-1], read(by_place[place])) for place in places]
    return spread_over(mesh, held, counts, dims)


def _layout(tensor: Any) -> tuple[tuple[int, ...], list[int | None]]:
    """For each axis of the placement, its number of chips and the dimension that it splits, if any."""
    topology, rank = tensor.tensor_topology(), len(tensor.shape)
    counts, placements = tuple(topology.distribution_shape()), topology.placements()
    dims = [getattr(placement, "dim", None) for placement in placements]
    if len(dims) != len(counts) or any(dim is not None and not -rank <= dim < rank for dim in dims):
        raise ContractError(
            f"A tensor of shape {list(tensor.shape)} has the placement {placements}, which does not fit it. "
            f"{_ADVICE}"
        )
    return counts, dims
