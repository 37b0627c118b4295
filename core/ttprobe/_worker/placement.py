"""How a ttnn tensor lies on a mesh of chips, by its own account."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

from ttprobe._contract.errors import ContractError
from ttprobe._measure.verdict.chips import whole_shape
from ttprobe._measure.verdict.output import Array
from ttprobe._measure.verdict.readings import Held


def is_spread(tensor: Any) -> bool:
    device = tensor.device()
    if device is not None and device.get_num_devices() == 1:
        return False
    return len(sys.modules["ttnn"].get_device_tensors(tensor)) > 1


def shape_of(tensor: Any) -> list[int]:
    """Of the whole tensor. ttnn's own `shape` is that of one chip's part."""
    shape = tuple(tensor.shape)
    if not is_spread(tensor):
        return list(shape)
    counts, dims = _layout(tensor)
    return list(shape if dims is None else whole_shape(shape, counts, dims))


def held_by_chips(tensor: Any, read: Callable[[Any], Array]) -> Held:
    """`read` gives the values of one chip's tensor."""
    counts, dims = _layout(tensor)
    own = sys.modules["ttnn"].get_device_tensors(tensor)
    places = [tuple(place) for place in tensor.tensor_topology().mesh_coords()]
    if not len(own) == len(set(places)) == math.prod(counts):
        raise ContractError(
            f"A tensor is on {len(own)} chips, and its placement is for {math.prod(counts)}. "
            "Give the Variant a readback that puts it together."
        )
    # The chips' tensors come in the mesh's order, and `places` in the placement's.
    by_place = dict(zip(sorted(places), own, strict=True))
    device = tensor.device()
    extent = tuple(device.shape) if device else tuple(max(axis) + 1 for axis in zip(*places, strict=True))
    mesh = math.prod(extent[:-1]), extent[-1]
    chips = [(sum(place[:-1]) * mesh[1] + place[-1], read(by_place[place])) for place in places]
    return Held(mesh, chips, counts, dims)


def _layout(tensor: Any) -> tuple[tuple[int, ...], tuple[int | None, ...] | None]:
    """For each axis of the placement, its number of chips and the dimension that it splits, if any."""
    topology, rank = tensor.tensor_topology(), len(tensor.shape)
    counts = tuple(topology.distribution_shape())
    dims = [getattr(placement, "dim", None) for placement in topology.placements()]
    if len(dims) != len(counts) or any(dim is not None and not -rank <= dim < rank for dim in dims):
        return counts, None
    pairs = zip(dims, counts, strict=True)
    return counts, tuple(None if dim is None or count == 1 else dim % rank for dim, count in pairs)
