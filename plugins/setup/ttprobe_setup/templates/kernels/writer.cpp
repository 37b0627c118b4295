// Takes the one tile of the output to DRAM.
#include "api/dataflow/dataflow_api.h"

constexpr uint32_t CB_OUT = get_named_compile_time_arg_val("cb_out");

void kernel_main() {
    const auto out = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(0), get_tile_size(CB_OUT));

    cb_wait_front(CB_OUT, 1);
    noc_async_write(get_read_ptr(CB_OUT), out.get_noc_addr(0), get_tile_size(CB_OUT));
    noc_async_write_barrier();
    cb_pop_front(CB_OUT, 1);
}
