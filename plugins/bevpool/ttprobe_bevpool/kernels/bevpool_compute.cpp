// For each group: tilize its blocks' features, scatter their weights, sum the products in fp32, and round once.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/matmul.h"
#include "api/compute/pack_untilize.h"
#include "api/compute/reconfig_data_format.h"
#include "api/compute/tilize.h"
#include "bevpool_plan.hpp"
#ifdef TRISC_UNPACK
#include "bevpool_weights.hpp"
#endif

using namespace bevpool;

// Blackhole can tilize the features alone out of the wider rows. Wormhole takes its stride from the width
// that it tilizes, so there the depth weights are tilized too, and passed over.
constexpr uint32_t TILIZED = get_named_compile_time_arg_val("tilized");
constexpr uint32_t SKIPPED_PAGES = TILIZED == CHANNEL_TILES ? 1 : 0;

UNPACK(Weights weights;)

// Tilizing passes through the destination registers, so all of it comes before the sum starts there.
inline void prepare_blocks(uint32_t blocks) {
    tilize_init(CB_ROWS, SOURCE_ROW_BYTES / CELL_BYTES * CHANNEL_TILES, CB_FEATURES);
    for (uint32_t block = 0; block < blocks; ++block) {
        cb_wait_front(CB_ROWS, BLOCK_PAGES);
        UNPACK(const uint32_t rows = front_of(CB_ROWS));
        cb_reserve_back(CB_FEATURES, TILIZED);
        if constexpr (SKIPPED_PAGES > 0) cb_pop_front(CB_ROWS, SKIPPED_PAGES);
        tilize_block(CB_ROWS, TILIZED, CB_FEATURES);
        cb_push_back(CB_FEATURES, TILIZED);
        cb_wait_front(CB_WEIGHTS, block + 1);
        UNPACK(weights.scatter(rows));
        cb_pop_front(CB_ROWS, BLOCK_PAGES - SKIPPED_PAGES);
    }
    tilize_uninit(CB_ROWS, CB_FEATURES);
    UNPACK(weights.finish_stores());
}

// A last block's unused rows hold stale data. Their weights are zero, and the matrix unit's 0 * x is 0 for any x.
inline void sum_products(uint32_t blocks) {
    matmul_block_init(CB_WEIGHTS, CB_FEATURES, false, CHANNEL_TILES, 1, 1);
    pack_untilize_dest_init<CHANNEL_TILES>(CB_OUT);
    tile_regs_acquire();
    for (uint32_t block = 0; block < blocks; ++block) {
        cb_wait_front(CB_WEIGHTS, 1);
        cb_wait_front(CB_FEATURES, TILIZED);
        matmul_block(CB_WEIGHTS, CB_FEATURES, 0, TILIZED - CHANNEL_TILES, 0, false, CHANNEL_TILES, 1, 1);
        cb_pop_front(CB_WEIGHTS, 1);
        cb_pop_front(CB_FEATURES, TILIZED);
    }
    tile_regs_commit();
    cb_reserve_back(CB_OUT, CHANNEL_TILES);
    tile_regs_wait();
    pack_untilize_dest<CHANNEL_TILES>(CB_OUT);
    tile_regs_release();
    cb_push_back(CB_OUT, CHANNEL_TILES);
    pack_untilize_uninit(CB_OUT);
}

void kernel_main() {
    compute_kernel_hw_startup<SrcOrder::Reverse>(CB_WEIGHTS, CB_FEATURES, CB_OUT);  // every buffer is bf16
    const uint32_t groups = get_arg_val<uint32_t>(0);
    cb_wait_front(CB_WRITER_TABLE, 1);
    UNPACK(weights.start());
    for (uint32_t group = 0; group < groups; ++group) {
        const uint32_t blocks = get_arg_val<uint32_t>(1 + group);
        prepare_blocks(blocks);
        sum_products(blocks);
    }
    cb_pop_front(CB_WRITER_TABLE, 1);
}
