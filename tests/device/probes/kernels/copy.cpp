// Copies the tiles that its runtime arguments list.
#include "api/dataflow/dataflow_api.h"
#include "tile.hpp"

void kernel_main() {
    constexpr auto source_layout = TensorAccessorArgs<0>();
    constexpr auto out_layout = TensorAccessorArgs<source_layout.next_compile_time_args_offset()>();
    const auto source = TensorAccessor(source_layout, get_common_arg_val<uint32_t>(0), TILE_BYTES);
    const auto out = TensorAccessor(out_layout, get_common_arg_val<uint32_t>(1), TILE_BYTES);
#ifdef WAIT_FOR_EVER
    cb_wait_front(0, 1);
#endif
#ifdef COUNT_FOR_EVER
    for (volatile uint32_t count = 0;; count = count + 1);
#endif
#ifdef SYNTAX_ERROR
    this is not C++;
#endif
#ifdef UNMODELLED
    asm volatile("csrw 0x5a5, zero");
#endif
#ifdef PRINT_MUCH
    for (uint32_t line = 0; line < 300; ++line) DPRINT("line {}\n", line);
#endif
#ifdef PRINT_AND_STRAY
    DPRINT("about to stray\n");
    noc_async_read(source.get_noc_addr(0, 4), get_write_ptr(0), 64);
    noc_async_read_barrier();
#endif
#ifdef PRINT_AND_LEAVE
    DPRINT("about to leave\n");
    noc_async_write(get_write_ptr(0), get_noc_addr(0x400000), TILE_BYTES);
    return;
#endif
#ifdef PRINT_AND_WAIT
    DPRINT("about to wait\n");
    cb_wait_front(0, 1);
#endif
    for (uint32_t i = 0; i < get_arg_val<uint32_t>(0); ++i) {
        const uint32_t tile = get_arg_val<uint32_t>(1 + i);
        noc_async_read(source.get_noc_addr(tile), get_write_ptr(0), TILE_BYTES);
        noc_async_read_barrier();
        noc_async_write(get_write_ptr(0), out.get_noc_addr(tile), TILE_BYTES);
        noc_async_write_barrier();
    }
}
