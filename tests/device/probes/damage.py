"""Calls whose output is right, and which may also write to something else."""

from dataclasses import dataclass

import torch
import ttnn
from copying import copy

from ttprobe import Variant, hookimpl, tt


@dataclass(slots=True)
class Tensors:
    values: torch.Tensor
    x: ttnn.Tensor
    out: ttnn.Tensor
    bystander: ttnn.Tensor
    scratch: ttnn.Tensor


@hookimpl
def setup_tensors(device):
    values = torch.randn(32, 32).bfloat16()
    return Tensors(values, *(tt.upload(each, device) for each in (values, 0 * values, -values, -values)))


@hookimpl
def build_op(device, tensors):
    x, out, scratch = tensors.x, tensors.out, tensors.scratch
    narrow = ttnn.from_torch(torch.randn(2048, 4).bfloat16())

    def after(step, **options):
        def call():
            step()
            return copy(x, out, [0])

        return Variant(call, **options)

    def past_the_output():
        # The bystander's one page follows the output's in its bank.
        program = tt.Program(tt.cores(1))
        program.buffer(0, 1)
        program.reader(PAST, compile_args=[out], common_args=[out, device.dram_grid_size().x])
        program.run(out)

    def swapped():
        program = tt.Program(tt.cores(1))
        program.reader(PAST, compile_args=[out], common_args=[out, 0])
        return program.run(scratch)

    def narrow_upload():
        points = narrow.to(device)  # noqa: F841 (the new output lies just past it)
        return ttnn.clone(x)

    def freed_upload():
        fresh = ttnn.clone(x)
        narrow.to(device)
        return fresh

    def into_scratch():
        copy(x, scratch, [0])

    # No search follows what a library holds.
    torch.kept_by_a_probe = tt.upload(-tensors.values, device)

    return {
        "right": after(lambda: None),
        "writes_nothing": lambda: copy(x, out, []),
        "next_tensor": after(past_the_output),
        "scratch": after(into_scratch),
        "scratch_beside_a_readback": after(into_scratch, readback=lambda _: tensors.out),
        "scratch_through_a_view": after(lambda: copy(x, ttnn.reshape(scratch, (1, 32, 32)), [0])),
        "kept_by_a_library": after(lambda: copy(x, torch.kept_by_a_probe, [0])),
        "new_scratch": after(lambda: copy(x, ttnn.allocate_tensor_on_device(x.spec, device), [0])),
        "scratch_declared": after(into_scratch, writes=[scratch]),
        "scratch_read_back": after(into_scratch, readback=lambda _: tensors.scratch.cpu()),
        "in_place": after(lambda: ttnn.add_(scratch, x)),
        "output_tensor": after(lambda: ttnn.add(x, x, output_tensor=scratch)),
        "stock_copy": after(lambda: ttnn.copy(x, scratch)),
        "from_the_host": after(lambda: tt.refill(scratch, tensors.values)),
        "swapped": swapped,
        "narrow_upload": narrow_upload,
        "freed_upload": freed_upload,
    }


@hookimpl
def reference(tensors):
    return tensors.values


PAST = """
#include "api/dataflow/dataflow_api.h"
void kernel_main() {
    const auto out = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(0), 2048);
    noc_async_read(out.get_noc_addr(0), get_write_ptr(0), 2048);
    noc_async_read_barrier();
    noc_async_write(get_write_ptr(0), out.get_noc_addr(get_common_arg_val<uint32_t>(1)), 2048);
    noc_async_write_barrier();
}
"""
