#include "api/dataflow/dataflow_api.h"
void kernel_main() {
    const uint32_t first = get_common_arg_val<uint32_t>(0), tiles = get_common_arg_val<uint32_t>(1);
    const uint32_t piece = 2048 / get_common_arg_val<uint32_t>(2);
    const auto out = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(3), 2048);
    for (uint32_t tile = first; tile < first + tiles; ++tile) {
        cb_wait_front(16, 1);
        for (uint32_t at = 0; at < 2048; at += piece) {
            noc_async_write(get_read_ptr(16) + at, out.get_noc_addr(tile, at), piece);
            noc_async_write_barrier();  // the slow line
        }
        cb_pop_front(16, 1);
    }
}
