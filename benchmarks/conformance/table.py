"""How a case of the conformance sweep is written down."""

from dataclasses import dataclass, field

import torch
import ttnn

from ttprobe import tt

OPS = {}
INTEGERS = ("int32", "uint32", "uint16", "uint8")


def normal(scale=1.0):
    return lambda shape: scale * torch.randn(shape)


def between(low, high):
    return lambda shape: low + (high - low) * torch.rand(shape)


def whole(low, high):
    return lambda shape: torch.randint(low, high, shape)


def untied(shape):
    """No two in a row are equal, even in bfloat16, so that indices have one right answer."""
    return (torch.rand(shape).argsort(-1) - shape[-1] // 2) / 8


@dataclass(frozen=True)
class In:
    """An input. `place` is `dram`, `l1`, `host`, or `height`, `width` or `block` for shards on 2x2 cores."""

    shape: tuple = (32, 64)
    dtype: str = "bfloat16"
    values: object = None
    place: object = "dram"
    rows: bool = False
    """Row-major, and not in tiles."""

    def make(self, device):
        draw = self.values or (whole(0, 100) if self.dtype in INTEGERS else normal())
        options = {"dtype": getattr(ttnn, self.dtype), "layout": ttnn.Layout(0 if self.rows else 1)}
        values = draw(self.shape) if self.dtype in INTEGERS else draw(self.shape).float()
        if self.place == "host":
            return ttnn.from_torch(values, **options)
        return tt.upload(values, device, memory=memory(self.place, self.shape, device), **options)


def memory(place, shape=None, device=None):
    if place == "height":
        height = torch.Size(shape[:-1]).numel() // 4
        shard = ttnn.ShardSpec(tt.cores(2, 2), (height, shape[-1]), ttnn.ShardOrientation.ROW_MAJOR)
        return ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, shard)
    return {
        "dram": lambda: ttnn.DRAM_MEMORY_CONFIG,
        "l1": lambda: ttnn.L1_MEMORY_CONFIG,
        "width": lambda: tt.width_sharded(shape, tt.cores(2, 2)),
        "pair": lambda: tt.width_sharded(shape, tt.cores(2)),
        "block": lambda: tt.block_sharded(shape, (2, 2)),
        "banks": lambda: tt.dram_sharded(shape, device),
    }[place]()


def precision(tensor, fidelity="HiFi4", **options):
    return {"compute_kernel_config": tt.compute_config(tensor.device(), fidelity, **options)}


@dataclass(frozen=True)
class Op:
    family: str
    call: object
    """Takes the inputs as ttnn tensors."""
    expected: object
    """Takes them as they were stored, in float64 or int64."""
    inputs: tuple
    tolerance: str | None = None
    requires: dict = field(default_factory=dict)


def family(name):
    """A function that adds a case to this family."""

    def add(op, call, expected, *inputs, tolerance=None, **requires):
        assert op not in OPS, op
        OPS[op] = Op(name, call, expected, inputs or (In(),), tolerance, requires)

    return add
