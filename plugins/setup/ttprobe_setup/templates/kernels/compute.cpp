// Sums the products of the pairs of tiles in one destination register, and packs the sum.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/matmul.h"
#include "api/compute/pack.h"

constexpr uint32_t TILES = get_named_compile_time_arg_val("tiles");
constexpr uint32_t CB_A = get_named_compile_time_arg_val("cb_a");
constexpr uint32_t CB_B = get_named_compile_time_arg_val("cb_b");
constexpr uint32_t CB_OUT = get_named_compile_time_arg_val("cb_out");
constexpr uint32_t SUM = 0;

void kernel_main() {
    compute_kernel_hw_startup<SrcOrder::Reverse>(CB_A, CB_B, CB_OUT);
    matmul_init(CB_A, CB_B);

    tile_regs_acquire();
    for (uint32_t tile = 0; tile < TILES; ++tile) {
        cb_wait_front(CB_A, 1);
        cb_wait_front(CB_B, 1);
        matmul_tiles(CB_A, CB_B, 0, 0, SUM);
        cb_pop_front(CB_A, 1);
        cb_pop_front(CB_B, 1);
    }
    tile_regs_commit();

    cb_reserve_back(CB_OUT, 1);
    tile_regs_wait();
    pack_tile(SUM, CB_OUT);
    tile_regs_release();
    cb_push_back(CB_OUT, 1);
}
