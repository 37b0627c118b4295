// Writes each block's sparse tile of depth weights, and sends each finished group's rows to their cells.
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

// A fence does not hold a store to L1 ahead of a store to a buffer's counter. L1 takes stores in order, so
// all are there once the last can be read back.
inline void finish_stores() {
    auto* const spare = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_write_ptr(CB_SCATTERED));
    *spare = 1;
    while (*spare != 1) {}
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

[[gnu::flatten]] void kernel_main() {
    const uint32_t* table = start_reading_table(CB_WRITER_TABLE);
    const auto out = TensorAccessor(TENSOR_LAYOUT, get_common_arg_val<uint32_t>(ARG_TENSOR), CELL_BYTES);
    const uint32_t first_rows = get_read_ptr(CB_ROWS), first_tile = get_write_ptr(CB_WEIGHTS);
    uint32_t rows = first_rows, tile = first_tile;
    start_zeroing(tile);
    finish_reads();

    uint32_t groups = table[0], blocks = table[1];
    const uint32_t* cells = table + table[2];
    // While it waits for the first block, and DRAM for the first sums.
    const uint32_t* terms = for_each_listed(table + 3, [&](uint32_t cell) {
        noc_async_write<CELL_BYTES>(MEM_ZEROS_BASE, out.get_noc_addr(cell), CELL_BYTES);
    });

    while (groups > 0) {
        if (cb_pages_available_at_front(CB_OUT, CHANNEL_TILES)) {
            uint32_t row = get_read_ptr(CB_OUT);
            cells = for_each_listed(cells, [&]([[maybe_unused]] uint32_t cell) {
#ifndef BPK_NOWRITE
                noc_async_write<CELL_BYTES>(row, out.get_noc_addr(cell), CELL_BYTES);
#endif
                row += CELL_BYTES;
            });
            noc_async_writes_flushed();
            cb_pop_front(CB_OUT, CHANNEL_TILES);
            --groups;
        } else if (
            blocks > 0 && cb_pages_available_at_front(CB_GATHERED, 1) && cb_pages_reservable_at_back(CB_WEIGHTS, 2)) {
            // The next tile is zeroed while this one is filled.
            const uint32_t next_tile =
                tile + TILE_BYTES == first_tile + WEIGHT_SLOTS * TILE_BYTES ? first_tile : tile + TILE_BYTES;
            if (--blocks > 0) start_zeroing(next_tile);
            invalidate_l1_cache();
            asm volatile("" ::: "memory");
            terms = fill_tile(terms, rows, tile);
            finish_stores();
            cb_pop_front(CB_GATHERED, 1);
            cb_push_back(CB_WEIGHTS, 1);
            cb_push_back(CB_SCATTERED, 1);
            finish_reads();
            rows = rows + BLOCK_BYTES == first_rows + ROW_SLOTS * BLOCK_BYTES ? first_rows : rows + BLOCK_BYTES;
            tile = next_tile;
        }
    }
    noc_async_write_barrier();
}
