"""Two cores write one page, with nothing to order them. The right data happens to come last."""

import torch
import ttnn

from ttprobe import hookimpl, tt

COPY = """
#include "api/dataflow/dataflow_api.h"
void kernel_main() {
    const auto x = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(0), 2048);
    const auto out = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(1), 2048);
    for (uint32_t read = 0; read < get_arg_val<uint32_t>(1); ++read) {
        noc_async_read(x.get_noc_addr(get_arg_val<uint32_t>(0)), get_write_ptr(0), 2048);
        noc_async_read_barrier();
    }
    noc_async_write(get_write_ptr(0), out.get_noc_addr(0), 2048);
    noc_async_write_barrier();
}
"""


@hookimpl
def setup_tensors(device):
    return [tt.upload(torch.randn(rows, 32), device) for rows in (64, 32)]


@hookimpl
def build_op(tensors):
    def copy(early_tile):
        program = tt.Program(tt.cores(2))
        program.buffer(0, 1)
        arguments = {(0, 0): [early_tile, 1], (1, 0): [0, 4]}
        program.reader(COPY, compile_args=tensors[:1], common_args=tensors, core_args=arguments)
        return lambda: program.run(*tensors)

    return {"same_data": copy(0), "other_data": copy(1)}


@hookimpl
def reference(tensors):
    return ttnn.to_torch(tensors[0])[:32]
