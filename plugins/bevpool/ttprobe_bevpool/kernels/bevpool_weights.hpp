// Scatters each block's depth weights into its tile. It runs on the unpacker's RISC-V, which has time to spare.
#pragma once

#include "bevpool_plan.hpp"

namespace bevpool {

using Value = tt_l1_ptr uint16_t;

inline Value& at(uint32_t address) { return *reinterpret_cast<Value*>(address); }
inline uint32_t front_of(uint32_t buffer) { return get_local_cb_interface(buffer).fifo_rd_ptr << cb_addr_shift; }

// All loads come before all stores: L1 answers four loads at once, and joins stores that follow each other.
template <uint32_t LENGTH>
inline const uint32_t* copy_weights(const uint32_t* copy, uint32_t count, uint32_t rows, uint32_t tile) {
    const uint32_t* const end = copy + count;
#ifndef BPK_NODEPTH
    for (uint32_t word = *copy; copy < end;) {
        const volatile Value* const from = &at(rows + (word & 0xFFFF));
        volatile Value* const to = &at(tile + (word >> 16));
        uint32_t weights[LENGTH];
#pragma GCC unroll 8
        for (uint32_t i = 0; i < LENGTH; ++i) weights[i] = from[i * SOURCE_ROW_BYTES / sizeof(Value)];
        word = *static_cast<const volatile uint32_t*>(++copy);  // a table ends in a spare word
#pragma GCC unroll 8
        for (uint32_t i = 0; i < LENGTH; ++i) to[i] = weights[i];
    }
#endif
    return end;
}

inline void merge_weights(const uint32_t* merge, uint32_t rows, uint32_t tile) {
    float sum = __builtin_bit_cast(float, uint32_t{at(rows + merge[2])} << 16);
    for (uint32_t i = 1; i < merge[0]; ++i) sum += __builtin_bit_cast(float, uint32_t{at(rows + merge[2 + i])} << 16);
    const uint32_t bits = __builtin_bit_cast(uint32_t, sum);
    at(tile + merge[1]) = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;  // to the nearest bf16, ties to even
}

inline const uint32_t* fill_tile(const uint32_t* table, uint32_t rows, uint32_t tile) {
    const uint32_t eights = table[0], fours = table[1], ones = table[2], merges = table[3];
    table = copy_weights<8>(table + 4, eights, rows, tile);
    table = copy_weights<4>(table, fours, rows, tile);
    table = copy_weights<1>(table, ones, rows, tile);
    for (uint32_t merge = 0; merge < merges; ++merge, table += 2 + table[0]) {
#ifndef BPK_NODEPTH
        merge_weights(table, rows, tile);
#endif
    }
    return table;
}

class Weights {
public:
    // The writer has fetched the table.
    void start() {
        invalidate_l1_cache();
        header_ = reinterpret_cast<volatile uint32_t*>(front_of(CB_WRITER_TABLE));
        terms_ = const_cast<const uint32_t*>(header_ + *header_);
        first_tile_ = tile_ = front_of(CB_WEIGHTS);
    }

    // The rows have landed, and the next tile holds zeros.
    void scatter(uint32_t rows) {
        invalidate_l1_cache();
        asm volatile("" ::: "memory");
        terms_ = fill_tile(terms_, rows, tile_);
        tile_ = tile_ + TILE_BYTES == first_tile_ + WEIGHT_SLOTS * TILE_BYTES ? first_tile_ : tile_ + TILE_BYTES;
    }

    // A fence does not hold a store to L1 ahead of an instruction to the unpacker. L1 takes stores in order, so
    // all are there once the last can be read back. The table's first word has served, and is spare.
    void finish_stores() const {
        asm volatile("" ::: "memory");
        *header_ = 0;
        while (*header_ != 0) {}
    }

private:
    volatile uint32_t* header_;
    const uint32_t* terms_;
    uint32_t first_tile_, tile_;
};

}  // namespace bevpool
