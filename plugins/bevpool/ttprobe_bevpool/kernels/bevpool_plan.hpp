// What BEVPool's kernels agree on. pool.py sets the constants, and encoding.py describes the tables.
//
// A core is a sender or a receiver. A sender multiplies blocks of 32 pixels by their depth weights, which gives
// partial sums. A receiver adds those of its cells, and writes the cells in strips.
#pragma once

#include <cstdint>

namespace bevpool {

constexpr uint32_t SLOT_BYTES = get_named_compile_time_arg_val("slot_bytes");  // of one partial sum

constexpr uint32_t TILE = 32;
constexpr uint32_t CHANNEL_TILES = 2;
constexpr uint32_t CELL_BYTES = 128;
constexpr uint32_t SOURCE_ROW_BYTES = 256;
constexpr uint32_t BLOCK_TILES = 4;        // two of depth weights, then two of features
constexpr uint32_t DESTINATION_TILES = 4;  // and so those of a receiver's batch

enum : uint32_t {
    CB_PARTIALS,  // a sender's products, and a receiver's slots
    CB_ROWS,
    CB_BLOCKS,
    CB_PATTERNS,
    CB_WEIGHTS,
    CB_OUT,
};

// A sender's writer counts the blocks that it has gathered. A receiver has a counter for each wave.
enum : uint32_t { SEM_GATHERED = 0, SEM_FIRST_WAVE = 0 };

enum : uint32_t { ARG_TABLES, ARG_SOURCE, ARG_OUT };

// The start of a core's tables, which stay in its L1.
struct Header {
    uint32_t blocks;  // a receiver has none
    uint32_t compute, reader, writer;

    const uint32_t* part(uint32_t words) const { return reinterpret_cast<const uint32_t*>(this) + words; }
};

inline const Header& own_header() { return *reinterpret_cast<const Header*>(get_common_arg_val<uint32_t>(ARG_TABLES)); }

// Loads each word a turn early, so that its way from L1 overlaps the work on the one before.
template <typename Action>
inline const uint32_t* for_each(const uint32_t* words, uint32_t count, const Action& action) {
    const uint32_t* const end = words + count;
    for (uint32_t word = *words; words < end;) {
        const uint32_t next = *static_cast<const volatile uint32_t*>(++words);  // a table ends in a spare word
        action(word);
        word = next;
    }
    return end;
}

template <typename Action>
inline const uint32_t* for_each_listed(const uint32_t* list, const Action& action) {
    return for_each(list + 1, *list, action);
}

}  // namespace bevpool
