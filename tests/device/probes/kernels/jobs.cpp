// Core 0 fetches tiles and multicasts each to cores 1 and 2, which store them.
#include "api/dataflow/dataflow_api.h"
#include "api/debug/kernel_profiler.hpp"

using Word = volatile tt_l1_ptr uint32_t*;
constexpr uint32_t TILES = 3, BYTES = 2048;

__attribute__((noinline)) void fetch(uint64_t from, uint32_t to) {
    DeviceZoneScopedN("fetch");
    noc_async_read(from, to, BYTES);
    noc_async_read_barrier();  // the slow line
}

void kernel_main() {
    constexpr auto in_layout = TensorAccessorArgs<0>();
    constexpr auto out_layout = TensorAccessorArgs<in_layout.next_compile_time_args_offset()>();
    const auto in = TensorAccessor(in_layout, get_common_arg_val<uint32_t>(0), BYTES);
    const auto out = TensorAccessor(out_layout, get_common_arg_val<uint32_t>(1), BYTES);
    const auto x = [](uint32_t core) { return get_common_arg_val<uint32_t>(2 + core); };
    const uint32_t y = get_common_arg_val<uint32_t>(5), me = get_arg_val<uint32_t>(0);
    const uint32_t page = get_write_ptr(0);
    const uint32_t ready = get_semaphore(0), valid = get_semaphore(1), one = get_semaphore(2);
    const uint64_t both = get_noc_multicast_addr(x(1), y, x(2), y, 0);
    for (uint32_t tile = 0; tile < TILES; ++tile) {
        if (me == 0) {
#ifdef UNSET
            DeviceZoneScopedN("left out");
#endif
#ifdef SET
            DeviceZoneScopedN("send");
#endif
            // DeviceZoneScopedN("a comment"); }
            fetch(in.get_noc_addr(tile), page);
            noc_semaphore_wait((Word)ready, 2);
            noc_semaphore_set((Word)ready, 0);
            noc_async_write_multicast(page, both | page, BYTES, 2);
            noc_semaphore_set_multicast(one, both | valid, 2);
            noc_async_writes_flushed();
        } else {
            noc_semaphore_set((Word)valid, 0);
            noc_semaphore_inc(get_noc_addr(x(0), y, ready), 1);
            noc_semaphore_wait((Word)valid, 1);
            noc_async_write(page, out.get_noc_addr((me - 1) * TILES + tile), BYTES);
            noc_async_writes_flushed();
        }
    }
    noc_async_write_barrier();
    noc_async_atomic_barrier();
}
