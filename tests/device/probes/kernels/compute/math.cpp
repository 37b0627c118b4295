// 1 / a + b, with a in bfloat16 and b in bfloat8_b. A runtime argument picks a mistake, so it compiles once.
#include "api/compute/bcast.h"
#include "api/compute/compute_kernel_api.h"
#include "api/compute/eltwise_binary.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/eltwise_unary.h"
#include "api/compute/eltwise_unary/recip.h"
#include "api/compute/reconfig_data_format.h"
#include "api/compute/reduce.h"
#include "api/compute/tile_move_copy.h"
#include "api/debug/dprint_tensix.h"

enum { NONE, DST_8, NO_ACQUIRE, NO_COMMIT, NO_REGS_WAIT, NO_RELEASE, RELEASE_EARLY, PACK_UNWRITTEN, NO_RECONFIG,
       NO_SFPU_INIT, OTHER_INIT, NO_STARTUP, NO_WAIT_FRONT, POP_EARLY, UNSET_ARGUMENT, PUSH_EARLY, NO_UNINIT,
       OWN_SFPI, COMMIT_EARLY, OTHER_BCAST };

#ifdef TRISC_MATH
void keep_one_row() { sfpi::dst_reg[2] = sfpi::abs(sfpi::vFloat(sfpi::dst_reg[2])); }
#endif

void kernel_main() {
    const uint32_t mistake = get_common_arg_val<uint32_t>(0);
    const uint32_t b = mistake == DST_8 ? 8 : 1;
    if (mistake != NO_STARTUP) compute_kernel_hw_startup(0, 16);
    if (mistake == UNSET_ARGUMENT) riscv_wait(get_common_arg_val<uint32_t>(1) & 1);
    if (mistake == NO_UNINIT) reduce_init<PoolType::MAX, ReduceDim::REDUCE_COL>(0, 0, 16);
    for (uint32_t t = 0; t < 4; ++t) {
        cb_wait_front(0, 1);
        if (mistake != NO_WAIT_FRONT) cb_wait_front(1, 1);
        if (mistake == POP_EARLY) cb_pop_front(0, 1);
        if (mistake != NO_ACQUIRE) tile_regs_acquire();
        reconfig_data_format_srca(0);
        if (mistake == OTHER_BCAST) {
            bcast_init<EltwiseBinaryType::ELWADD, BroadcastType::ROW>(0, 0);
            add_tiles_bcast<BroadcastType::COL>(0, 0, 0, 0, 0);
        }
        copy_init(0);
        if (mistake == OTHER_INIT) add_init(0, 0);
        copy_tile(0, 0, 0);
        if (mistake != NO_RECONFIG) reconfig_data_format_srca(1);
        copy_init(1);
        copy_tile(1, 0, b);
        if (mistake == OWN_SFPI) { MATH(_llk_math_eltwise_unary_sfpu_params_(keep_one_row, 0)); }
        if (mistake != NO_SFPU_INIT) recip_tile_init();
        recip_tile(0);
        add_binary_tile_init();
        if (mistake == COMMIT_EARLY) tile_regs_commit();
        add_binary_tile(0, b, 0);
#ifdef DEBUG_PRINT_ENABLED
        if (t == 0) dprint_tensix_dest_reg(0);
#endif
        if (mistake != NO_COMMIT && mistake != COMMIT_EARLY) tile_regs_commit();
        cb_reserve_back(16, 1);
        if (mistake != NO_REGS_WAIT) tile_regs_wait();
        if (mistake == RELEASE_EARLY) tile_regs_release();
        if (mistake == PUSH_EARLY) cb_push_back(16, 1);
        pack_tile(mistake == PACK_UNWRITTEN ? 2 : 0, 16);
        if (mistake != RELEASE_EARLY && mistake != NO_RELEASE) tile_regs_release();
        if (mistake != PUSH_EARLY) cb_push_back(16, 1);
        if (mistake != POP_EARLY) cb_pop_front(0, 1);
        cb_pop_front(1, 1);
    }
}
