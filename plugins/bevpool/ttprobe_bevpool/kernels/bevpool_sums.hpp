// A receiver's arithmetic. It adds each cell's partial sums in float32, and rounds them once.
//
// Nothing is tilized: 16 slots of 64 channels pass for a tile, so a slot is four rows of the destination registers,
// or two vectors. A batch's first slots are its cells. The others are added to them.
#pragma once

#include <algorithm>

#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_unary/eltwise_unary.h"
#include "api/compute/tile_move_copy.h"
#include "bevpool_plan.hpp"
#ifdef TRISC_MATH
#include "llk_math_eltwise_unary_sfpu_macros.h"
#endif

namespace bevpool {

#ifdef TRISC_MATH
// The row of the first slot to add, and a list of the rows to add it and the following slots to.
inline const uint32_t* add_slots(const uint32_t* table) {
#ifdef ARCH_BLACKHOLE
    constexpr uint32_t STAYS = ADDR_MOD_7;
#else
    constexpr uint32_t STAYS = ADDR_MOD_3;
#endif
    constexpr uint32_t ODD_COLUMNS = 2, SLOT_ROWS = 4, FLOAT32 = 3, ONE = p_sfpu::LCONST_1;
    _llk_math_eltwise_sfpu_start_(0);
    // An instruction's row is its lowest field, so each takes one addition.
    const auto issue = [](uint32_t instruction) { ckernel::instrn_buffer[0] = instruction; };
    uint32_t load_other = TT_OP_SFPLOAD(0, FLOAT32, STAYS, 0) + *table;
    table = for_each_listed(table + 1, [&](uint32_t cell) {
        issue(load_other);
        issue(load_other + TT_OP_SFPLOAD(1, 0, 0, ODD_COLUMNS) - TT_OP_SFPLOAD(0, 0, 0, 0));
        issue(TT_OP_SFPLOAD(2, FLOAT32, STAYS, 0) + cell);
        issue(TT_OP_SFPLOAD(3, FLOAT32, STAYS, ODD_COLUMNS) + cell);
        TTI_SFPADD(ONE, 0, 2, 0, 0);
        TTI_SFPADD(ONE, 1, 3, 1, 0);
        issue(TT_OP_SFPSTORE(0, FLOAT32, STAYS, 0) + cell);
        issue(TT_OP_SFPSTORE(1, FLOAT32, STAYS, ODD_COLUMNS) + cell);
        load_other += SLOT_ROWS;
    });
    _llk_math_eltwise_sfpu_done_();
    return table;
}
#endif

// copy_tile for several tiles at once. For float32, most of its time is the handshake of the unpacker with math.
inline void load_tiles(uint32_t first, uint32_t tiles, uint32_t to) {
    if constexpr (SLOT_BYTES == CELL_BYTES) {
        copy_block(CB_PARTIALS, first, to, tiles);
    } else {
        constexpr uint32_t FACES = 4;
        UNPACK(mop_sync());
        UNPACK(*reinterpret_cast<volatile uint32_t*>(TENSIX_MOP_CFG_BASE) = FACES * tiles);  // its outer loop's turns
        copy_tile(CB_PARTIALS, first, to);
#if defined(ARCH_BLACKHOLE) && defined(TRISC_MATH)
        // The chip can fail to mark unpacked rows as valid. copy_tile mends that for one tile.
        for (uint32_t face = FACES * (to + 1); face < FACES * (to + tiles); ++face) {
            TT_ZEROACC(p_zeroacc::CLR_16, /*32-bit=*/1, /*mark as valid=*/1, ADDR_MOD_3, face);
        }
#endif
    }
}

inline void add_partials(const uint32_t* table) {
    compute_kernel_hw_startup(CB_PARTIALS, CB_OUT);
    MATH(llk_math_reconfig_remap(false));  // an earlier program may have left it on
    copy_init(CB_PARTIALS);
    MATH(SFPU_UNARY_INIT(unused));
    const uint32_t batches = *table++;
    MATH(const uint32_t* steps = table + batches);
    for (uint32_t batch = 0; batch < batches; ++batch) {
        const uint32_t tiles = table[batch] >> 8, cell_tiles = table[batch] & 0xFF;
        cb_wait_front(CB_PARTIALS, tiles);
        tile_regs_acquire();
        for (uint32_t tile = 0; tile < tiles;) {
            const uint32_t count = tile == 0 ? std::min(tiles, DESTINATION_TILES) : 1;
            load_tiles(tile, count, std::min(tile, DESTINATION_TILES - 1));
            MATH(steps = add_slots(steps));
            tile += count;
        }
        tile_regs_commit();
        cb_pop_front(CB_PARTIALS, tiles);
        cb_reserve_back(CB_OUT, DESTINATION_TILES);
        tile_regs_wait();
        for (uint32_t tile = 0; tile < cell_tiles; ++tile) pack_tile(tile, CB_OUT);
        tile_regs_release();
        cb_push_back(CB_OUT, DESTINATION_TILES);
    }
}

}  // namespace bevpool
