"""Opens a mesh of chips."""

from __future__ import annotations

import math
import re
from typing import Any

import ttnn

from ttprobe._contract.device import Setup
from ttprobe._contract.nouns import Skip
from ttprobe._contract.text import value_text

_DOES_NOT_FIT = re.compile(r"Requested (sub)?mesh is too big")


def open_mesh(setup: Setup, options: dict[str, Any]) -> list[ttnn.MeshDevice]:
    """The set-up's mesh, and after it the larger one that it is a part of, if there is one."""
    assert setup.mesh
    if setup.fabric:
        ttnn.set_fabric_config(getattr(ttnn.FabricConfig, setup.fabric))
    system = tuple(ttnn._ttnn.multi_device.SystemMeshDescriptor().shape())
    misfit = Skip(
        f"needs a {value_text(setup.mesh)} mesh, and ttnn finds these chips linked as {value_text(system)}. "
        "Use a mesh that fits in that"
    )
    # ttnn starts a fabric only on all the chips that it sees, so a smaller mesh is cut from the whole.
    opened = _around(setup.mesh, system) if setup.fabric else setup.mesh
    if opened is None or setup.chips > math.prod(system):
        raise misfit
    try:
        whole = ttnn.open_mesh_device(ttnn.MeshShape(*opened), **options)
    except RuntimeError as error:
        if _DOES_NOT_FIT.search(str(error)):
            raise misfit from None
        raise
    return [whole] if opened == setup.mesh else [whole.create_submesh(ttnn.MeshShape(*setup.mesh)), whole]


def _around(mesh: tuple[int, int], system: tuple[int, ...]) -> tuple[int, ...] | None:
    """A shape of the whole system that holds the mesh: as it is, turned, or as one line."""
    chips = math.prod(system)
    if math.prod(mesh) == chips:
        return mesh
    shapes = (system, system[::-1], (1, chips), (chips, 1))
    return next((shape for shape in shapes if mesh[0] <= shape[0] and mesh[1] <= shape[1]), None)
