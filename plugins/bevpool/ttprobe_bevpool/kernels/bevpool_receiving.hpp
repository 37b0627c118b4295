// A receiver's data movement. Its reader waits for each wave of partial sums, and its writer writes the cells.
#pragma once

#include "bevpool_moving.hpp"

namespace bevpool {

constexpr uint32_t BANKS = get_named_compile_time_arg_val("banks");
constexpr uint32_t FIRST_GATHER_CYCLES = 800;

inline void await_waves(const uint32_t* table) {
    const uint32_t slots = get_write_ptr(CB_PARTIALS);
    noc_async_read_one_packet_set_state(get_noc_addr(MEM_ZEROS_BASE), SLOT_BYTES);
    table = for_each_listed(table, [&](uint32_t empty_slot) {
        noc_async_read_one_packet_with_state(MEM_ZEROS_BASE, slots + empty_slot * SLOT_BYTES);
    });
    noc_async_read_barrier();

    uint32_t wave = SEM_FIRST_WAVE;
    for_each_listed(table, [&](uint32_t word) {
        const uint32_t tiles = word & 0xFFFF;
        cb_reserve_back(CB_PARTIALS, tiles);
        noc_semaphore_wait(counter(wave++), word >> 16);
        cb_push_back(CB_PARTIALS, tiles);
    });
}

inline void write_cells(const uint32_t* table) {
    [[maybe_unused]] const auto out = TensorAccessor(OUT_LAYOUT, get_common_arg_val<uint32_t>(ARG_OUT), CELL_BYTES);
    // A strip's cells are BANKS apart, so in DRAM they lie side by side. Returns its bytes.
    const auto write_strip = [&]([[maybe_unused]] uint32_t from, uint32_t strip) {
        const uint32_t bytes = (strip & 31) * CELL_BYTES;
#ifndef BPK_NOWRITE
        uint32_t cell = strip >> 5;
        if constexpr (OUT_LAYOUT.is_dram) {
            // A full bank blocks its virtual channel, so these keep off the partial sums'.
            noc_async_write_one_packet(from, out.get_noc_addr(cell), bytes, noc_index, 2 + cell % BANKS % 2);
        } else {
            for (const uint32_t end = from + bytes; from < end; from += CELL_BYTES, cell += BANKS) {
                noc_async_write_one_packet(from, out.get_noc_addr(cell), CELL_BYTES);
            }
        }
#endif
        return bytes;
    };

    riscv_wait(FIRST_GATHER_CYCLES);  // zeros would hold up the first blocks, and are not urgent
    static_assert(MEM_ZEROS_SIZE >= get_named_compile_time_arg_val("most_zeros") * CELL_BYTES);
    table = for_each_listed(table, [&](uint32_t empty_strip) { write_strip(MEM_ZEROS_BASE, empty_strip); });
    for (uint32_t batches = *table++; batches > 0; --batches) {
        cb_wait_front(CB_OUT, DESTINATION_TILES);
        uint32_t cells = get_read_ptr(CB_OUT);
        table = for_each_listed(table, [&](uint32_t strip) { cells += write_strip(cells, strip); });
        noc_async_writes_flushed();
        cb_pop_front(CB_OUT, DESTINATION_TILES);
    }
    noc_async_write_barrier();
}

}  // namespace bevpool
