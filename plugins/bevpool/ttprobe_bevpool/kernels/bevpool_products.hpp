// A sender's arithmetic. A layer has 32 runs, each the points of one block that share a depth and a cell:
//
//   weights[run, pixel] = mask[run, pixel] * (selector[run, depth] @ depths[pixel, depth]^T)
//   partials[run, channel] += weights @ features[pixel, channel]
//
// The selector and the mask hold only 0 and 1, so the weights are exact.
#pragma once

#include <algorithm>

#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/matmul.h"
#include "api/compute/pack_untilize.h"
#include "api/compute/reconfig_data_format.h"
#include "api/compute/tilize.h"
#include "bevpool_plan.hpp"
#include "bevpool_untilize.hpp"

namespace bevpool {

inline void tilize_rows() {
    fast_tilize_init(CB_ROWS, BLOCK_TILES, CB_BLOCKS);
    cb_reserve_back(CB_BLOCKS, BLOCK_TILES);
    cb_wait_front(CB_ROWS, BLOCK_TILES);
    fast_tilize_block(CB_ROWS, BLOCK_TILES, CB_BLOCKS);
    cb_push_back(CB_BLOCKS, BLOCK_TILES);
    cb_pop_front(CB_ROWS, BLOCK_TILES);
    fast_tilize_uninit(CB_ROWS, CB_BLOCKS, BLOCK_TILES);
}

// The next ones in CB_PATTERNS.
struct Patterns {
    uint32_t selector, mask;
};

// A layer's flags: the tiles of depth weights that it takes from, and whether it is its tile's last.
enum : uint32_t { NEAR = 1, FAR = 2, LAST = 4 };

// Two phases are exact where one factor is 0 or 1. The API has one fidelity for a whole kernel, so this calls the LLK.
inline void pick_weights([[maybe_unused]] Patterns& next, [[maybe_unused]] const uint32_t* layers, uint32_t tiles) {
    constexpr auto REUSED = EltwiseBinaryReuseDestType::DEST_TO_SRCA;
    constexpr auto PRODUCT = EltwiseBinaryType::ELWMUL;
    MATH(constexpr auto EXACT = MathFidelity::HiFi2);
    UNPACK(llk_unpack_AB_matmul_init(CB_PATTERNS, CB_BLOCKS, /*transpose=*/true));
    MATH((llk_math_matmul_init<EXACT>(CB_PATTERNS, CB_BLOCKS, /*transpose=*/true)));
    cb_wait_front(CB_BLOCKS, BLOCK_TILES);
    tile_regs_acquire();
#ifndef BPK_NODEPTH
    for (uint32_t tile = 0; tile < tiles; ++tile) {
        const auto select = [&]([[maybe_unused]] uint32_t depths) {
            UNPACK(llk_unpack_AB_matmul(CB_PATTERNS, CB_BLOCKS, next.selector++, depths));
            MATH(llk_math_matmul<EXACT>(tile));
        };
        const uint32_t flags = layers[tile];
        if (flags & NEAR) select(0);
        if (flags & FAR) select(1);
    }
    UNPACK((llk_unpack_A_init<BroadcastType::NONE, true, REUSED>(false, false, CB_PATTERNS)));
    MATH((llk_math_eltwise_binary_init<PRODUCT, BroadcastType::NONE, EXACT, REUSED>(CB_PATTERNS, CB_PATTERNS, false)));
    for (uint32_t tile = 0; tile < tiles; ++tile) {
        UNPACK((llk_unpack_A<BroadcastType::NONE, true, REUSED>(CB_PATTERNS, next.mask++)));
        MATH((llk_math_eltwise_binary<PRODUCT, BroadcastType::NONE, true, EXACT, REUSED>(CB_PATTERNS, CB_PATTERNS, tile,
                                                                                         true)));
    }
#endif
    tile_regs_commit();
    tile_regs_wait();
    for (uint32_t tile = 0; tile < tiles; ++tile) {
        cb_reserve_back(CB_WEIGHTS, 1);
        pack_tile(tile, CB_WEIGHTS);
        cb_push_back(CB_WEIGHTS, 1);
    }
    tile_regs_release();
}

// A Wormhole's float32 sums go wrong at HiFi4 (tt-metal #38306), and HiFi3 is not within 1 ULP. So there the kernel
// runs at HiFi2, twice: the two lower phases go to other tiles, and the vector engine adds those.
#ifdef ARCH_WORMHOLE
constexpr bool SPLITS_PHASES = true;
#else
constexpr bool SPLITS_PHASES = false;
#endif

inline void add_products() {
    constexpr uint32_t FEATURES = BLOCK_TILES - CHANNEL_TILES;
    matmul_block(CB_WEIGHTS, CB_BLOCKS, 0, FEATURES, 0, false, CHANNEL_TILES, 1, 1);
    if constexpr (SPLITS_PHASES) {
        MATH(TTI_SETC16(FIDELITY_BASE_Phase_ADDR32, 2));
        matmul_block(CB_WEIGHTS, CB_BLOCKS, 0, FEATURES, CHANNEL_TILES, false, CHANNEL_TILES, 1, 1);
        MATH(TTI_SETC16(FIDELITY_BASE_Phase_ADDR32, 0));
    }
}

inline void multiply(const uint32_t* layers, const uint32_t* end) {
    if constexpr (SPLITS_PHASES) add_binary_tile_init();
    reconfig_data_format_srcb(CB_WEIGHTS);
    matmul_block_init(CB_WEIGHTS, CB_BLOCKS, false, CHANNEL_TILES, 1, 1);
    pack_untilize_dest_init<CHANNEL_TILES>(CB_PARTIALS);
    while (layers < end) {
        tile_regs_acquire();
        for (uint32_t flags = 0; !(flags & LAST);) {
            flags = *layers++;
            cb_wait_front(CB_WEIGHTS, 1);
            add_products();
            cb_pop_front(CB_WEIGHTS, 1);
        }
        if constexpr (SPLITS_PHASES) {
            for (uint32_t tile = 0; tile < CHANNEL_TILES; ++tile) add_binary_tile(tile, CHANNEL_TILES + tile, tile);
        }
        tile_regs_commit();
        cb_reserve_back(CB_PARTIALS, CHANNEL_TILES);
        tile_regs_wait();
        pack_as_rows(CB_PARTIALS);
        tile_regs_release();
        cb_push_back(CB_PARTIALS, CHANNEL_TILES);
    }
    pack_untilize_uninit(CB_WEIGHTS);
}

inline void make_partials(const uint32_t* table, uint32_t blocks) {
    compute_kernel_hw_startup(CB_ROWS, CB_BLOCKS);
    for (Patterns next{0, *table++}; blocks > 0; --blocks) {
        tilize_rows();
        for (uint32_t rounds = *table++; rounds > 0; --rounds) {
            const uint32_t layers = *table++;
            // A Blackhole tilizes and untilizes with its destination rows shuffled. The masking clears a face by its
            // plain rows, and would hit others.
            MATH(llk_math_reconfig_remap(false));
            reconfig_data_format_srcb(CB_PATTERNS);
            for (uint32_t done = 0; done < layers; done += DESTINATION_TILES) {
                pick_weights(next, table + done, std::min(layers - done, DESTINATION_TILES));
            }
            multiply(table, table + layers);
            table += layers;
        }
        cb_pop_front(CB_BLOCKS, BLOCK_TILES);
    }
}

}  // namespace bevpool
