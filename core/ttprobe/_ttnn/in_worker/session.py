"""An open ttnn device."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import ttnn

from ttprobe._contract.device import Session, Setup
from ttprobe._contract.nouns import Target
from ttprobe._ttnn.in_worker import programs
from ttprobe._ttnn.in_worker.memory import Allocation, allocations
from ttprobe._ttnn.in_worker.mesh import open_mesh
from ttprobe._ttnn.in_worker.ops import watching_work
from ttprobe._ttnn.in_worker.writing import poison, upload
from ttprobe._worker import precision
from ttprobe._worker.outputs import leaves


class TtnnSession(Session):
    """Checks calls, and gives no time."""

    _meshes: Sequence[ttnn.MeshDevice] = ()

    def __init__(self, setup: Setup, *, simulated: bool) -> None:
        options = dict(setup.options)
        config = options.pop("dispatch_core_config", {})
        core_type = getattr(ttnn.DispatchCoreType, config.get("type", setup.dispatch.upper()))
        axis = getattr(ttnn.DispatchCoreAxis, config["axis"]) if "axis" in config else None
        options["dispatch_core_config"] = ttnn.DispatchCoreConfig(core_type, axis)
        self._meshes = open_mesh(setup, options) if setup.mesh else []
        given = self._meshes[0] if self._meshes else setup.opened
        self.handle = ttnn.open_device(device_id=0, **options) if given is None else given
        self.handle.enable_program_cache()
        programs.watch()
        precision.watch_ops = watching_work
        self._simulated = simulated
        self._held_at_open = self._allocated_bytes()
        self._allocated_before_call: list[Allocation] = []

    def target(self) -> Target:
        grid = self.handle.compute_with_storage_grid_size()
        return Target(
            arch=self.handle.arch().name.lower().removesuffix("_b0"),
            grid=(grid.x, grid.y),
            dram_banks=self.handle.dram_grid_size().x,
            simulated=self._simulated,
            l1_bytes=ttnn.get_memory_view(self.handle, ttnn.BufferType.L1).total_bytes_per_bank,
        )

    def held_bytes(self) -> int:
        """The device memory that was allocated since it was opened."""
        return self._allocated_bytes() - self._held_at_open

    def _allocated_bytes(self) -> int:
        kinds = (ttnn.BufferType.L1, ttnn.BufferType.L1_SMALL, ttnn.BufferType.DRAM)
        views = [ttnn.get_memory_view(self.handle, kind) for kind in kinds]
        return sum(view.total_bytes_allocated_per_bank * view.num_banks for view in views)

    def run(self, name: str, call: Callable[[], Any]) -> Any:
        self._note_buffers()
        with programs.of_one_call():
            result = call()
        ttnn.synchronize_device(self.handle)
        return result

    def _note_buffers(self) -> None:
        """Remember what is allocated, to tell afterwards what a call allocated itself."""
        self._allocated_before_call = allocations(self.handle)

    def spoil(self, result: Any) -> None:
        for tensor in leaves(result):
            if not isinstance(tensor, ttnn.Tensor) or tensor.device() is None or not tensor.is_allocated():
                continue
            if not any(each.holds(tensor) for each in self._allocated_before_call):
                # A layout that the host cannot write weakens this guard, but is no fault of the probe.
                with contextlib.suppress(RuntimeError):
                    poison(tensor)

    def prove(self) -> None:
        ones = upload(torch.ones(32, 32), self.handle)
        right = all((ttnn.to_torch(own) == 2).all() for own in ttnn.get_device_tensors(ones + ones))
        del ones
        self.clean()
        if not right:
            raise RuntimeError("1 + 1 is not 2")

    def clean(self) -> bool:
        self.handle.clear_program_cache()
        if self.held_bytes() > 0:
            gc.collect()
        return self.held_bytes() <= 0

    def close(self) -> None:
        for mesh in self._meshes:
            ttnn.close_mesh_device(mesh)
        if not self._meshes:
            ttnn.close_device(self.handle)

    def _cluster_descriptor(self) -> str:
        return Path(ttnn.cluster.serialize_cluster_descriptor()).read_text()
