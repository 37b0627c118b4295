"""Writes one call of an op as code."""

from __future__ import annotations

import functools
import hashlib
import inspect
import io
import keyword
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
import ttnn

from ttprobe import tt
from ttprobe_ops.capture.journal import Description, Local
from ttprobe_ops.capture.recording.contents import Contents
from ttprobe_ops.capture.recording.inputs import Input, values_of
from ttprobe_ops.capture.recording.tensors import splits, ttnn_tensors, whole_shape
from ttprobe_ops.capture.recording.tuning import tune_words
from ttprobe_ops.prepared import CONVOLUTIONS, WEIGHTS, restored
from ttprobe_ops.scripts.journal import Journal
from ttprobe_ops.scripts.transfers import device_of
from ttprobe_ops.spelling import Unwritable, spell
from ttprobe_ops.tensors import is_on_device

_GETITEM = "ttnn.Tensor.__getitem__"
_NOT_WRITTEN = ("queue_id", "cq_id", "return_weights_and_bias")
_AXES = re.compile(r"dim|axis|axes")
_NUMBER = re.compile(r"(?<![\w.])-?\d[\w.-]*")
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


@dataclass
class Draft:
    """A call's description, whose values are not on the disk yet."""

    description: Description
    to_save: dict[str, torch.Tensor] = field(default_factory=dict)
    guesses: int = 0
    zeros: int = 0
    """Of its inputs, those whose values are not the script's, and those that are all zero."""

    def save(self, journal: Journal) -> set[str]:
        """Returns the files that its description now names."""
        for local in self.description.locals:
            if local.name in self.to_save:
                local.file = _save(self.to_save.pop(local.name), journal)
        return {local.file for local in self.description.locals if local.file}


class Call:
    """A call of an op. Making one reads no values."""

    def __init__(self, op: tt.Op) -> None:
        if op.name != _GETITEM and _find(op.name) is not op.operation:
            raise Unwritable("it is not one of ttnn's own ops")
        if op.name.endswith("generic_op"):
            raise Unwritable("it runs custom kernels, which need a probe of their own")
        self.device = device_of(op)
        self.op = op = restored(op)
        self._positional = list(zip(_parameter_names(op), op.args, strict=True))
        self._named = {name: value for name, value in op.kwargs.items() if name not in _NOT_WRITTEN}
        self.arguments = {**dict(self._positional), **self._named}
        self._locals: dict[str, str] = {}
        self._tensors: dict[int, tuple[str, ttnn.Tensor, str]] = {}
        """By identity: its variable, itself, and the parameter that it was given for."""
        self._changes: list[str] = []
        self._axes = [spell(value) for name, value in self.arguments.items() if _is_axis(name, value)]
        self.code = self._write()

    @property
    def key(self) -> str:
        """Equal for calls that differ only in their tensors' values."""
        return repr((self.code, self._forms()))

    @property
    def loop_key(self) -> str:
        """Equal for calls of one line that also differ in plain numbers, such as a position."""
        return repr((self.op.file, self.op.line, _NUMBER.sub("", self.code), self._axes, self._forms()))

    def _forms(self) -> Any:
        return self._locals, [whole_shape(tensor) for _, tensor, _ in self._tensors.values()]

    @property
    def keeps_input(self) -> bool:
        """Whether its code turns off an option that frees an input."""
        return bool(self._changes)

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

    def draft(self, contents: Callable[[ttnn.Tensor], Contents | None], keep_all: bool) -> Draft:
        """Before the op runs, which may overwrite or free its inputs."""
        found = {name: Local(name, code) for name, code in self._locals.items()}
        order = list(map(id, ttnn_tensors(list(self.arguments.values()))))
        shapes = ["x".join(map(str, whole_shape(tensor))) for _, tensor, _ in self._tensors.values()]
        whole = self.device.compute_with_storage_grid_size() if self.device else None
        description = Description(
            self.op.name,
            [],
            self.code,
            {"grid": spell(grid)} if (grid := self._grid()) else {},
            ", ".join(shapes),
            tune=tune_words(self.op.name, self.arguments),
            comment="".join(f"The script had {name}=True, but a call must repeat." for name in self._changes),
            grid=[whole.x, whole.y] if whole else None,
            same_grid=self._follows_the_grid(),
        )
        draft = Draft(description)
        for variable, tensor, parameter in self._tensors.values():
            given = Input(self.op.name.rpartition(".")[2], order.index(id(tensor)), parameter, self.arguments)
            values = values_of(given, held := contents(tensor), keep_all)
            code = f"upload({values.code or '{values}'}, {found[variable].code})"
            found[variable] = Local(variable, code, values.comment)
            if values.to_save is not None:
                draft.to_save[variable] = values.to_save
            draft.guesses += values.is_guess
            draft.zeros += bool(held and held.low == held.high == 0)
            description.checked &= values.is_meaningful
        description.locals = [*found.values(), *self._preparation()]
        description.guessed = bool(draft.guesses)
        return draft

    def _preparation(self) -> list[Local]:
        """What is done once to a convolution's weights stays out of the call that is timed."""
        if self.op.name not in CONVOLUTIONS or self.op.kwargs["weight_tensor"].layout == ttnn.TILE_LAYOUT:
            return []
        weights = [self.op.kwargs.get(word) for word in WEIGHTS]
        names = ", ".join("_" if each is None else self._tensors[id(each)][0] for each in weights)
        return [Local(f"*_, ({names})", f"{self.code[:-1]}, return_weights_and_bias=True)")]

    def _follows_the_grid(self) -> bool:
        """A decoding op finds user N's shard on the Nth core of the device, unless it is given a grid."""
        is_sharded = any(is_on_device(tensor) and tensor.is_sharded() for tensor in self.op.tensors)
        return self.op.name.endswith("_decode") and is_sharded and not self.arguments.get("program_config")

    def _grid(self) -> tuple[int, int] | None:
        """The least that holds every core that the call names."""
        corners = list(_corners(list(self.arguments.values())))
        if not corners or not self.device:
            return None
        whole = self.device.compute_with_storage_grid_size()
        return min(whole.x, max(x for x, _ in corners)), min(whole.y, max(y for _, y in corners))


def _is_axis(name: str, value: Any) -> bool:
    """Another one is another kernel."""
    return bool(_AXES.search(name)) and not ttnn_tensors(value)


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


def _save(values: torch.Tensor, journal: Journal) -> str:
    """Equal values share a file."""
    values = values.contiguous()
    digest = hashlib.sha256(f"{values.dtype}{values.shape}".encode())
    digest.update(values.flatten().view(torch.uint8).numpy())

    def content() -> bytes:
        torch.save(values, stream := io.BytesIO())
        return stream.getvalue()

    journal.keep(name := f"{digest.hexdigest()}.pt", content)
    return name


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
