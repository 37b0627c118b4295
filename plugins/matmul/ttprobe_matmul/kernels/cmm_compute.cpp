// out = bias + the sum over K blocks of activations @ weights, accumulated in fp32.
#include "api/compute/bcast.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/matmul.h"
#include "api/compute/pack.h"
#include "api/compute/reconfig_data_format.h"
#include "api/compute/tile_move_copy.h"
#include "cmm_gelu.hpp"
#include "cmm_plan.hpp"

using namespace cmm;

// The output tiles that the destination registers hold at once. Where that is all NT, nothing spills.
constexpr uint32_t WIDTH = get_named_compile_time_arg_val("width");

// In place, and only on this core's own chunks: the multicast then spares the other cores the work.
inline void apply_gelu() {
    copy_init(CB_ACTIVATIONS);
    gelu_init();
    for (uint32_t start = first_own_tile(); start < KT; start += CHUNK_STRIDE) {
        cb_wait_front(CB_FETCHED, CHUNK);
        for (uint32_t k = start; k < chunk_end(start); ++k) {
            tile_regs_acquire();
            copy_tile(CB_ACTIVATIONS, k, 0);
            gelu_of_tile(0);
            tile_regs_commit();
            tile_regs_wait();
            pack_tile<true>(0, CB_ACTIVATIONS, k);
            tile_regs_release();
        }
        cb_pop_front(CB_FETCHED, CHUNK);
        cb_push_back(CB_READY, CHUNK);
    }
}

inline void begin_matmul(uint32_t previous_source) {
    reconfig_data_format_srca(previous_source, CB_WEIGHTS);
    matmul_block_init(CB_ACTIVATIONS, CB_WEIGHTS, false, WIDTH, 1, KB);
}

// The sum starts from the bias, which saves a pass over the output at the end.
inline void start_sum(uint32_t column) {
    if constexpr (BIAS) {
        if (column > 0) reconfig_data_format_srca(CB_WEIGHTS, CB_BIAS);
        // Added to zeros, since unary_bcast scrambles bf16 rows in fp32 destination registers.
        add_bcast_rows_init(CB_BIAS, CB_BIAS);
        cb_wait_front(CB_BIAS, BIAS_TILES);
        for (uint32_t j = 0; j < WIDTH; ++j) add_tiles_bcast_rows(CB_BIAS, CB_BIAS, ZERO_TILE, column + j, j);
    }
    if (BIAS || column == 0) begin_matmul(CB_ACTIVATIONS);
}

inline void wait_for(uint32_t block) {
    cb_wait_front(CB_ACTIVATIONS, (block + 1) * KB);
    cb_wait_front(CB_WEIGHTS, BLOCK_TILES);
}

inline void multiply([[maybe_unused]] uint32_t block, [[maybe_unused]] uint32_t column) {
#ifndef CMM_NO_MATH
    for (uint32_t k = 0; k < KB; ++k) {
        matmul_block(CB_ACTIVATIONS, CB_WEIGHTS, block * KB + k, k * NT + column, 0, false, WIDTH, 1, KB);
    }
#endif
}

inline void pack_to(uint32_t buffer, uint32_t column) {
    tile_regs_commit();
    tile_regs_wait();
    for (uint32_t j = 0; j < WIDTH; ++j) pack_tile<true>(j, buffer, column + j);
    tile_regs_release();
}

inline void sum_in_registers() {
    tile_regs_acquire();
    start_sum(0);
    for (uint32_t step = 0, block = first_block(); step < BLOCKS; ++step, block = next_block(block)) {
        wait_for(block);
        multiply(block, 0);
        cb_pop_front(CB_WEIGHTS, BLOCK_TILES);
    }
    pack_to(CB_OUT, 0);
}

// The packer adds each block's products to fp32 partial sums in L1. The last block starts from those.
inline void sum_in_l1() {
    for (uint32_t step = 0, block = first_block(); step < BLOCKS; ++step, block = next_block(block)) {
        const bool first = step == 0, last = step == BLOCKS - 1;
        if (last && !first) {
            cb_push_back(CB_PARTIALS, NT);
            cb_wait_front(CB_PARTIALS, NT);
            pack_reconfig_data_format(CB_OUT);
            pack_reconfig_l1_acc(false);
        } else if (!last && step < 2) {
            if (first) pack_reconfig_data_format(CB_PARTIALS);
            pack_reconfig_l1_acc(!first);
        }
        for (uint32_t column = 0; column < NT; column += WIDTH) {
            tile_regs_acquire();
            if (first) {
                start_sum(column);
            } else if (last) {
                reconfig_data_format_srca(CB_WEIGHTS, CB_PARTIALS);
                copy_init(CB_PARTIALS);
                copy_block(CB_PARTIALS, column, 0, WIDTH);
                begin_matmul(CB_PARTIALS);
            }
            if (column == 0) wait_for(block);
            multiply(block, column);
            pack_to(last ? CB_OUT : CB_PARTIALS, column);
        }
        cb_pop_front(CB_WEIGHTS, BLOCK_TILES);
    }
}

void kernel_main() {
    compute_kernel_hw_startup(CB_ACTIVATIONS, CB_ACTIVATIONS, CB_OUT);  // bf16 throughout, until the weights come
    if constexpr (GELU) apply_gelu();
    if constexpr (WIDTH == NT) {
        sum_in_registers();
    } else {
        sum_in_l1();
    }
    cb_push_back(CB_OUT, NT);
}
