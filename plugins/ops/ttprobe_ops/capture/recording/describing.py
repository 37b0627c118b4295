"""Writes one call of an op as code."""

from __future__ import annotations

import functools
import hashlib
import inspect
import keyword
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import ttnn

from ttprobe import tt
from ttprobe_ops.capture.journal import Description, Local
from ttprobe_ops.capture.recording.contents import Contents
from ttprobe_ops.capture.recording.inputs import Input, values_of
from ttprobe_ops.capture.recording.spelling import Unwritable, spell
from ttprobe_ops.capture.recording.tensors import splits, ttnn_tensors, whole_shape
from ttprobe_ops.capture.recording.tuning import tune_words
from ttprobe_ops.tensors import is_on_device

_GETITEM = "ttnn.Tensor.__getitem__"
_QUEUES = ("queue_id", "cq_id")
_TAKEN = {
    "device",
    "upload",
    "ttnn",
    "torch",
    "float",
    "slice",
    "output",
    "expected",
    "golden",
    "l",
    *keyword.kwlist,
}
_DRAM_READERS = (8, 10)
"""A DRAM-sharded matmul reads each bank from the core beside it. Those cores lie in this corner."""


class Call:
    """A call of an op. Making one reads no values."""

    def __init__(self, op: tt.Op) -> None:
        if op.name != _GETITEM and _find(op.name) is not op.operation:
            raise Unwritable("it is not one of ttnn's own ops")
        if op.name.endswith("generic_op"):
            raise Unwritable("it runs custom kernels, which need a probe of their own")
        self.op = op
        self._positional = list(zip(_parameter_names(op), op.args, strict=True))
        self._named = {name: value for name, value in op.kwargs.items() if name not in _QUEUES}
        self.arguments = {**dict(self._positional), **self._named}
        self._locals: dict[str, str] = {}
        self._tensors: dict[int, tuple[str, ttnn.Tensor, str]] = {}
        """By identity: its variable, itself, and the parameter that it was given for."""
        self._changes: list[str] = []
        self.code = self._write()

    @property
    def key(self) -> str:
        """Equal for calls that are one case."""
        shapes = [whole_shape(tensor) for _, tensor, _ in self._tensors.values()]
        return repr((self.code, self._locals, shapes))

    @property
    def keeps_input(self) -> bool:
        """Whether its code turns off an option that frees an input."""
        return bool(self._changes)

    @property
    def device(self) -> ttnn.MeshDevice | None:
        given = [each for each in self.arguments.values() if isinstance(each, ttnn.MeshDevice)]
        return next(iter(given + [each.device() for each in self.op.tensors if is_on_device(each)]), None)

    def _write(self) -> str:
        positional = [self._argument(name, value) for name, value in self._positional]
        if self.op.name == _GETITEM:
            return f"{positional[0]}[{_subscript(self.op.args[1], positional[1])}]"
        named = [f"{name}={self._argument(name, value)}" for name, value in self._named.items()]
        return f"{self.op.name}({', '.join(positional + named)})"

    def _argument(self, name: str, value: Any) -> str:
        if name.startswith("deallocate") and value is True:
            self._changes.append(name)
            return "False"
        code = spell(value, lambda each: self._tensor(name, each))
        if "deallocate_activation=True" in code and not isinstance(value, str):
            self._changes.append("deallocate_activation")
            code = code.replace("deallocate_activation=True", "deallocate_activation=False")
        # A config is made beforehand, so that its making is not timed.
        return self._local(name, code) if re.match(r"ttnn\.[\w.]+\(", code) else code

    def _local(self, name: str, code: str) -> str:
        names = (name, *(f"{name}_{number}" for number in range(2, len(self._locals) + 3)))
        free = next(each for each in names if each not in _TAKEN and each not in self._locals)
        self._locals[free] = code
        return free

    def _tensor(self, name: str, value: Any) -> str | None:
        if not isinstance(value, ttnn.Tensor):
            return None
        if id(value) not in self._tensors:
            self._tensors[id(value)] = self._local(name, _form(value)), value, name
        return self._tensors[id(value)][0]

    def describe(
        self, contents: Callable[[ttnn.Tensor], Contents | None], folder: Path, keep_all: bool
    ) -> tuple[Description, int]:
        """And how many of its inputs are guesses. Values that are kept go into the folder."""
        found = {name: Local(name, code) for name, code in self._locals.items()}
        order = list(map(id, ttnn_tensors(list(self.arguments.values()))))
        short_name, guesses, checked = self.op.name.rpartition(".")[2], 0, True
        for variable, tensor, parameter in self._tensors.values():
            given = Input(short_name, order.index(id(tensor)), parameter, self.arguments)
            values = values_of(given, contents(tensor), keep_all)
            file = None if values.to_save is None else _save(values.to_save, folder)
            code = f"upload({values.code or '{values}'}, {found[variable].code})"
            found[variable] = Local(variable, code, values.comment, file)
            guesses += values.is_guess
            checked &= values.is_meaningful
        shapes = ["x".join(map(str, whole_shape(tensor))) for _, tensor, _ in self._tensors.values()]
        description = Description(
            self.op.name,
            list(found.values()),
            self.code,
            {"grid": spell(grid)} if (grid := self._grid()) else {},
            ", ".join(shapes),
            checked=checked,
            tune=tune_words(self.op.name, self.arguments),
            comment="".join(f"The script had {name}=True, but a call must repeat." for name in self._changes),
        )
        return description, guesses

    def _grid(self) -> tuple[int, int] | None:
        """The least that holds every core that the call names."""
        corners = list(_corners(list(self.arguments.values())))
        if not corners or not self.device:
            return None
        whole = self.device.compute_with_storage_grid_size()
        return min(whole.x, max(x for x, _ in corners)), min(whole.y, max(y for _, y in corners))


def _find(name: str) -> Any:
    root, *steps = name.split(".")
    return functools.reduce(lambda at, step: getattr(at, step, None), steps, ttnn) if root == "ttnn" else None


def _parameter_names(op: tt.Op) -> list[str]:
    """Of its positional arguments, from the first signature that has tensors where the call has."""
    function = op.operation.function
    for parameters in _signatures(function if inspect.isroutine(function) else type(function).__call__):
        pairs = list(zip(parameters, op.args, strict=False))
        fits = all("Tensor" in kind or not kind or not ttnn_tensors(value) for (_, kind), value in pairs)
        names = [name for (name, _), _ in pairs]
        if len(pairs) == len(op.args) and fits and op.kwargs.keys().isdisjoint(names):
            return names
    return [f"argument_{number + 1}" for number in range(len(op.args))]


@functools.cache
def _signatures(function: Any) -> list[list[tuple[str, str]]]:
    """For each overload, the name and type of its positional parameters."""
    if inspect.isfunction(function):
        return [[(name, "") for name in inspect.getfullargspec(inspect.unwrap(function)).args]]
    texts = [each[0] for each in getattr(function, "__nb_signature__", ())]
    positional = [re.split(r", \*|\) ->", text)[0] for text in texts]
    return [re.findall(r"(\w+): (.*?)(?=, \w+: |$)", text) for text in positional]


def _subscript(index: Any, written: str) -> str:
    def one(part: Any) -> str:
        if not isinstance(part, slice):
            return spell(part)
        start, stop, step = (
            "" if each is None else spell(each) for each in (part.start, part.stop, part.step)
        )
        return f"{start}:{stop}:{step}".removesuffix(":")

    parts = index if isinstance(index, tuple) else (index,)
    return written if ttnn_tensors(parts) or not parts else ", ".join(map(one, parts))


def _form(tensor: ttnn.Tensor) -> str:
    """The arguments of `upload` that follow the values."""
    if not tensor.is_allocated():
        raise Unwritable("an input had been freed")
    memory = tensor.memory_config() if is_on_device(tensor) else None
    written = [spell(tensor.dtype), spell(tensor.layout), *(["device", spell(memory)] if memory else [])]
    tile = list(tensor.tile.tile_shape) if tensor.layout == ttnn.TILE_LAYOUT else [1, 1]
    if tensor.layout == ttnn.TILE_LAYOUT and (code := spell(tensor.tile)) != "ttnn.Tile([32, 32])":
        written.append(f"tile={code}")
    shape, padded = (
        [1, 1, *each][-max(2, len(tensor.shape)) :] for each in (tensor.shape, tensor.padded_shape)
    )
    usual = shape[:-2] + [-(-size // step) * step for size, step in zip(shape[-2:], tile, strict=True)]
    if padded != usual and not tensor.is_sharded():
        raise Unwritable(
            f"an input of shape {list(tensor.shape)} is padded to {padded}, which no upload gives"
        )
    if any(dim is not None for _, dim in splits(tensor)):
        if memory is None:
            raise Unwritable("an input is split for a mesh and lies on the host")
        topology = tensor.tensor_topology()
        config = (
            f"ttnn.MeshMapperConfig({spell(topology.placements())}, {spell(topology.distribution_shape())})"
        )
        written.append(f"mesh_mapper=ttnn.create_mesh_mapper(device, {config})")
    return ", ".join(written)


def _save(values: torch.Tensor, folder: Path) -> str:
    """Equal values share a file."""
    values = values.contiguous()
    digest = hashlib.sha256(f"{values.dtype}{values.shape}".encode())
    digest.update(values.flatten().view(torch.uint8).numpy())
    path = folder / f"{digest.hexdigest()}.pt"
    if not path.exists():
        torch.save(values, path)
    return path.name


def _corners(value: Any) -> Iterator[tuple[int, int]]:
    """The (columns, rows) that each mention of cores needs."""
    if isinstance(value, (list, tuple)):
        for member in value:
            yield from _corners(member)
    elif isinstance(value, ttnn.Tensor):
        yield from _corners(value.memory_config() if is_on_device(value) else None)
    elif isinstance(value, ttnn.MemoryConfig):
        spec = value.shard_spec or getattr(value, "nd_shard_spec", None)
        yield from _corners(spec.grid if spec and value.buffer_type != ttnn.BufferType.DRAM else None)
    elif isinstance(value, ttnn.CoreRangeSet):
        yield from ((each.end.x + 1, each.end.y + 1) for each in value.ranges())
    elif isinstance(value, (ttnn.CoreGrid, ttnn.CoreCoord)):
        yield value.x, value.y
    elif "DRAMSharded" in type(value).__name__:
        yield _DRAM_READERS
    elif type(value).__name__.endswith("Config"):
        yield from _corners([getattr(value, name) for name in dir(value) if re.search("grid|cores$", name)])
