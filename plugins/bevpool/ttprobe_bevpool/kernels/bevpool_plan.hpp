// What the three kernels of BEVPool agree on. pool.py sets the constants, and tables.py describes the tables.
//
// A block is up to 32 gathered pixels. Its depth weights are scattered into a tile of 32 cells by 32 pixels,
// which multiplies the pixels' features. A group of up to 32 cells is the sum of its blocks' products.
#pragma once

#include <cstdint>

namespace bevpool {

constexpr uint32_t NB = get_named_compile_time_arg_val("nb");
constexpr uint32_t ROW_SLOTS = get_named_compile_time_arg_val("row_slots");
constexpr uint32_t WEIGHT_SLOTS = get_named_compile_time_arg_val("weight_slots");

constexpr uint32_t TILE_BYTES = 2048;
constexpr uint32_t CHANNEL_TILES = 2;
constexpr uint32_t CELL_BYTES = 128;
constexpr uint32_t SOURCE_ROW_BYTES = 256;
constexpr uint32_t BLOCK_BYTES = 32 * SOURCE_ROW_BYTES;
// A page of CB_ROWS is half a source row, so that popping one steps over the first row's depth weights.
constexpr uint32_t BLOCK_PAGES = 64;

enum : uint32_t {
    CB_ROWS,
    CB_WEIGHTS,
    CB_FEATURES,
    CB_OUT,
    CB_READER_TABLE,
    CB_WRITER_TABLE,
    CB_PREFETCHES,  // blocks that the writer gathers for a reader, which fetches them from here
};

// The prefetches that this core's writer has done, and those that other cores have done for this one.
enum : uint32_t { SEM_PREFETCHES_HERE, SEM_PREFETCHES_ELSEWHERE };

// The NoC's columns come before its rows.
enum : uint32_t { ARG_TABLE, ARG_TABLE_BYTES, ARG_SOURCE, ARG_OUT, ARG_COLUMNS, ARG_NOC_PLACES };
enum : uint32_t { CORE_ARG_NUMBER, CORE_ARG_USED_BYTES, CORE_ARG_BLOCKS };

}  // namespace bevpool
