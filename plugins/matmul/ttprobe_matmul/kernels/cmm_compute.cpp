// out = bias + the sum over K blocks of activations @ weights, accumulated in fp32.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/pack.h"
#include "api/compute/reconfig_data_format.h"
#include "api/compute/tile_move_copy.h"
#include "cmm_gelu.hpp"
#include "cmm_products.hpp"

using namespace cmm;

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

// A group's sum stays in the destination registers for all of K, and is packed once.
inline void sum_group(uint32_t group, uint32_t step, Products& products) {
    tile_regs_acquire();
    products.begin();
    for (uint32_t done = 0, block = first_block(); done < K_BLOCKS; ++done, block = next_block(block)) {
        cb_wait_front(CB_ACTIVATIONS, (block + 1) * KB);
        cb_wait_front(CB_WEIGHTS, BLOCK_TILES);
#ifndef CMM_NO_MATH
        products.multiply(block);
#endif
        if (BIAS && done == K_BLOCKS - 1) {
            cb_wait_front(CB_BIAS, BIAS_PAGES);
            products.add_bias(step);
        }
        cb_pop_front(CB_WEIGHTS, BLOCK_TILES);
    }
    tile_regs_commit();
    tile_regs_wait();
    for (uint32_t j = 0; j < WIDTH; ++j) pack_tile<true>(j, CB_OUT, group * WIDTH + j);
    if (step == GROUPS - 1) cb_push_back(CB_OUT, NT);
    tile_regs_release();
}

void kernel_main() {
    compute_kernel_hw_startup(CB_ACTIVATIONS, CB_ACTIVATIONS, CB_OUT);  // bf16 throughout, until the weights come
    if constexpr (GELU) apply_gelu();
    reconfig_data_format_srca(CB_ACTIVATIONS, CB_WEIGHTS);
    Products products;
    for (uint32_t step = 0, group = first_group(); step < GROUPS; ++step, group = next_group(group)) {
        sum_group(group, step, products);
    }
}
