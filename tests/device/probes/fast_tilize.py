"""A right fp32 kernel, in which fast tilize uses the destination registers as 16-bit ones."""

import torch
import ttnn

from ttprobe import hookimpl, tt

COMPUTE = """
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/tilize.h"
void kernel_main() {
    compute_kernel_hw_startup(0, 16);
    fast_tilize_init(0, 8, 16);
    fast_tilize_block(0, 8, 16);
    fast_tilize_uninit(0, 16, 8);
}
"""


@hookimpl
def setup_tensors(device):
    x = torch.randn(32, 256).bfloat16()
    memory = tt.width_sharded(x.shape, tt.cores(1))
    rows = tt.upload(x, device, layout=ttnn.ROW_MAJOR_LAYOUT, memory=memory)
    return x, rows, tt.upload(0 * x, device, memory=memory)


@hookimpl
def build_op(tensors):
    _, rows, out = tensors
    program = tt.Program(tt.cores(1))
    program.buffer_over(0, rows)
    program.buffer_over(16, out)
    program.compute(COMPUTE, fp32=True)
    return lambda: program.run(rows, out)


@hookimpl
def reference(tensors):
    return tensors[0]
