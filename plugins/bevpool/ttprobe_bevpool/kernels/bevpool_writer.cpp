// Writes each block's sparse tile of depth weights: zeros, and one value from the gathered rows for each term.
#include "bevpool_table.hpp"

using namespace bevpool;

using Value = tt_l1_ptr uint16_t;

inline Value& at(uint32_t address) { return *reinterpret_cast<Value*>(address); }

inline void start_zeroing(uint32_t tile) {
    noc_async_read_one_packet_set_state(get_noc_addr(MEM_ZEROS_BASE), MEM_ZEROS_SIZE);
    for (uint32_t offset = 0; offset < TILE_BYTES; offset += MEM_ZEROS_SIZE) {
        noc_async_read_one_packet_with_state(MEM_ZEROS_BASE, tile + offset);
    }
}

inline void copy_weights(const uint32_t* term, const uint32_t* end, uint32_t rows, uint32_t tile) {
    // Four at a time, since a load from L1 takes several cycles and the core can wait for four at once.
    for (; term + 4 <= end; term += 4) {
        const uint32_t t0 = term[0], t1 = term[1], t2 = term[2], t3 = term[3];
        const uint16_t w0 = at(rows + (t0 & 0xFFFF)), w1 = at(rows + (t1 & 0xFFFF));
        const uint16_t w2 = at(rows + (t2 & 0xFFFF)), w3 = at(rows + (t3 & 0xFFFF));
        at(tile + (t0 >> 16)) = w0;
        at(tile + (t1 >> 16)) = w1;
        at(tile + (t2 >> 16)) = w2;
        at(tile + (t3 >> 16)) = w3;
    }
    for (; term < end; ++term) at(tile + (*term >> 16)) = at(rows + (*term & 0xFFFF));
}

inline void merge_weights(const uint32_t* merge, uint32_t rows, uint32_t tile) {
    float sum = __builtin_bit_cast(float, uint32_t{at(rows + merge[2])} << 16);
    for (uint32_t i = 1; i < merge[0]; ++i) sum += __builtin_bit_cast(float, uint32_t{at(rows + merge[2 + i])} << 16);
    const uint32_t bits = __builtin_bit_cast(uint32_t, sum);
    at(tile + merge[1]) = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;  // to the nearest bf16, ties to even
}

// A fence does not hold a store to L1 ahead of a store to a buffer's counter. L1 takes stores in order, so
// all are there once the last can be read back.
inline void finish_stores() {
    auto* const spare = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_write_ptr(CB_SCATTERED));
    *spare = 1;
    while (*spare != 1) {}
}

void kernel_main() {
    const uint32_t* table = start_reading_table(CB_WRITER_TABLE);
    const uint32_t first_rows = get_read_ptr(CB_ROWS), first_tile = get_write_ptr(CB_WEIGHTS);
    uint32_t rows = first_rows, tile = first_tile;
    start_zeroing(tile);
    finish_reads();

    for (uint32_t blocks = *table++; blocks > 0; --blocks) {
        // The next tile is zeroed while this one is filled.
        const uint32_t next_tile =
            tile + TILE_BYTES == first_tile + WEIGHT_SLOTS * TILE_BYTES ? first_tile : tile + TILE_BYTES;
        if (blocks > 1) {
            cb_reserve_back(CB_WEIGHTS, 2);
            start_zeroing(next_tile);
        }
        cb_wait_front(CB_GATHERED, 1);
        invalidate_l1_cache();
        asm volatile("" ::: "memory");

        const uint32_t *const copies = table + 2, merges = table[1];
        table = copies + table[0];
#ifndef BPK_NODEPTH
        copy_weights(copies, table, rows, tile);
#endif
        for (uint32_t merge = 0; merge < merges; ++merge, table += 2 + table[0]) {
#ifndef BPK_NODEPTH
            merge_weights(table, rows, tile);
#endif
        }
        finish_reads();
        finish_stores();
        cb_pop_front(CB_GATHERED, 1);
        cb_push_back(CB_WEIGHTS, 1);
        cb_push_back(CB_SCATTERED, 1);
        rows = rows + BLOCK_BYTES == first_rows + ROW_SLOTS * BLOCK_BYTES ? first_rows : rows + BLOCK_BYTES;
        tile = next_tile;
    }
}
