#include "api/compute/common.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_unary/binop_with_scalar.h"
#include "api/compute/pack.h"
#include "api/compute/tile_move_copy.h"
void kernel_main() {
    const uint32_t tiles = get_common_arg_val<uint32_t>(1), rounds = 5 * (get_common_arg_val<uint32_t>(2) - 1);
    compute_kernel_hw_startup(0, 16);
    copy_tile_init(0);
    binop_with_scalar_tile_init();
    for (uint32_t tile = 0; tile < tiles; ++tile) {
        cb_wait_front(0, 1);
        tile_regs_acquire();
        copy_tile(0, 0, 0);
        for (uint32_t round = 0; round < rounds; ++round) {
            mul_unary_tile(0, 0x3f800000);  // the slow line
        }
        tile_regs_commit();
        cb_pop_front(0, 1);
        cb_reserve_back(16, 1);
        tile_regs_wait();
        pack_tile(0, 16);
        tile_regs_release();
        cb_push_back(16, 1);
    }
}
