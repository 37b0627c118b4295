"""A call that changes the last value of its input, however that lies in memory."""

import torch
import ttnn

from ttprobe import Variant, hookimpl

SHARDED = ttnn.create_sharded_memory_config((64, 32), ttnn.CoreGrid(x=2, y=1), ttnn.ShardStrategy.HEIGHT)
KINDS = {
    "uneven_banks": ((32, 352), {"layout": ttnn.TILE_LAYOUT}),
    "long_banks": ((544, 512), {"layout": ttnn.TILE_LAYOUT}),
    "short_rows": ((11, 6), {}),
    "block_format": ((96, 96), {"layout": ttnn.TILE_LAYOUT, "dtype": ttnn.bfloat8_b}),
    "l1": ((32, 224), {"layout": ttnn.TILE_LAYOUT, "memory_config": ttnn.L1_MEMORY_CONFIG}),
    "sharded": ((64, 32), {"layout": ttnn.TILE_LAYOUT, "memory_config": SHARDED}),
}


@hookimpl
def parameters():
    return {"kind": list(KINDS)}


@hookimpl
def setup_tensors(case, device):
    shape, how = KINDS[case.kind]
    values = torch.randint(1, 8, shape).bfloat16()
    changed = values.clone()
    changed[-1, -1] = 0
    x = ttnn.from_torch(values, device=device, **how)
    return values, x, ttnn.from_torch(changed, spec=x.spec)


@hookimpl
def build_op(tensors):
    _, x, changed = tensors

    def changes():
        before = ttnn.to_torch(x)
        ttnn.copy_host_to_device_tensor.function(changed, x)  # as no op, or it would count as declared
        return before

    return {
        "changes": Variant(changes, tolerance="exact"),
        "reads": Variant(lambda: ttnn.to_torch(x), tolerance="exact"),
    }


@hookimpl
def reference(tensors):
    return tensors[0]
