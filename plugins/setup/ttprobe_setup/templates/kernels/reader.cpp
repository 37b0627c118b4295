// Brings the tiles of both inputs from DRAM, a pair at a time.
#include "api/dataflow/dataflow_api.h"

constexpr uint32_t TILES = get_named_compile_time_arg_val("tiles");
constexpr uint32_t CB_A = get_named_compile_time_arg_val("cb_a");
constexpr uint32_t CB_B = get_named_compile_time_arg_val("cb_b");

void kernel_main() {
    constexpr auto a_layout = TensorAccessorArgs<0>();
    constexpr auto b_layout = TensorAccessorArgs<a_layout.next_compile_time_args_offset()>();
    const auto a = TensorAccessor(a_layout, get_common_arg_val<uint32_t>(0), get_tile_size(CB_A));
    const auto b = TensorAccessor(b_layout, get_common_arg_val<uint32_t>(1), get_tile_size(CB_B));

    for (uint32_t tile = 0; tile < TILES; ++tile) {
        cb_reserve_back(CB_A, 1);
        cb_reserve_back(CB_B, 1);
        noc_async_read(a.get_noc_addr(tile), get_write_ptr(CB_A), get_tile_size(CB_A));
        noc_async_read(b.get_noc_addr(tile), get_write_ptr(CB_B), get_tile_size(CB_B));
        noc_async_read_barrier();
        cb_push_back(CB_A, 1);
        cb_push_back(CB_B, 1);
    }
}
