// Zeroes the tiles of depth weights, gathers what the readers have no time for, and writes the sums to their cells.
#include "bevpool_moving.hpp"

using namespace bevpool;

inline void zero_tiles(uint32_t count) {
    const uint32_t first = get_write_ptr(CB_WEIGHTS);
    noc_async_read_one_packet_set_state(get_noc_addr(MEM_ZEROS_BASE), MEM_ZEROS_SIZE);
    for (uint32_t offset = 0; offset < count * TILE_BYTES; offset += MEM_ZEROS_SIZE) {
        noc_async_read_one_packet_with_state(MEM_ZEROS_BASE, first + offset);
    }
    finish_reads();
    cb_push_back(CB_WEIGHTS, count);
}

// These wait for nothing, so no core waits for one that itself waits.
inline const uint32_t* run_prefetches(const uint32_t* table) {
    for (uint32_t prefetches = *table++, number = 0; number < prefetches; ++number) {
        const uint32_t owner = *table;
        table = gather(table + 1, get_write_ptr(CB_PREFETCHES) + number * BLOCK_BYTES);
        noc_async_read_barrier();
        *counter(SEM_PREFETCHES_HERE) = number + 1;
        if (owner != own_core()) noc_semaphore_inc(on_core(owner, get_semaphore(SEM_PREFETCHES_ELSEWHERE)), 1);
    }
    return table;
}

[[gnu::flatten]] void kernel_main() {
    cb_reserve_back(CB_WRITER_TABLE, 1);
    const uint32_t* table = start_reading_table(CB_WRITER_TABLE);
    const auto out = TensorAccessor(OUT_LAYOUT, get_common_arg_val<uint32_t>(ARG_OUT), CELL_BYTES);
    const uint32_t blocks = get_arg_val<uint32_t>(CORE_ARG_BLOCKS);
    uint32_t zeroed = blocks < WEIGHT_SLOTS ? blocks : WEIGHT_SLOTS;
    cb_reserve_back(CB_WEIGHTS, zeroed);
    zero_tiles(zeroed);  // while the table travels
    cb_push_back(CB_WRITER_TABLE, 1);

    const uint32_t* cells = for_each_listed(run_prefetches(table + 2), [&](uint32_t cell) {
        noc_async_write<CELL_BYTES>(MEM_ZEROS_BASE, out.get_noc_addr(cell), CELL_BYTES);
    });
    for (uint32_t groups = table[1]; groups > 0;) {
        if (zeroed < blocks && cb_pages_reservable_at_back(CB_WEIGHTS, 1)) {
            zero_tiles(1);
            ++zeroed;
        } else if (cb_pages_available_at_front(CB_OUT, CHANNEL_TILES)) {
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
        }
    }
    noc_async_write_barrier();
    noc_async_atomic_barrier();
}
