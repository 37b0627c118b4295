// Reads or writes `count` pages, in one DRAM bank or in each bank in turn, and then waits for all of it.
#include "zone.h"

constexpr bool READS = get_compile_time_arg_val(0), INTERLEAVED = get_compile_time_arg_val(1);
constexpr uint32_t PAGES = get_compile_time_arg_val(2);  // one for each bank

void kernel_main() {
    Transfers work;
    const uint32_t first = get_arg_val<uint32_t>(OWN_ARGUMENTS);
    // The published kernels find their pages through an accessor, which is a part of what a request costs.
    const auto pages = TensorAccessor(TensorAccessorArgs<3>(), READS ? work.source : work.target, work.bytes);
    Zone zone;
    for (uint32_t i = 0; i < work.count; ++i) {
        const uint64_t page = pages.get_noc_addr(INTERLEAVED ? (first + i) % PAGES : first);
        if constexpr (READS) {
            noc_async_read(page, work.target, work.bytes);
        } else {
            noc_async_write(work.source, page, work.bytes);
        }
    }
    READS ? noc_async_read_barrier() : noc_async_write_barrier();
}
