// Gathers each block's source rows, or fetches them at once from a core that had more time to.
#include "bevpool_table.hpp"

using namespace bevpool;

// Each block in flight has its own transaction id, so that it is handed on as soon as it has landed.
constexpr uint32_t IN_FLIGHT = NB < 15 ? NB : 15;
inline uint32_t transaction_of(uint32_t block) { return 1 + block % IN_FLIGHT; }

inline uint64_t on_core(uint32_t core, uint32_t address) {
    const uint32_t columns = get_common_arg_val<uint32_t>(ARG_COLUMNS);
    const uint32_t x = get_common_arg_val<uint32_t>(ARG_NOC_PLACES + core % columns);
    return get_noc_addr(x, get_common_arg_val<uint32_t>(ARG_NOC_PLACES + columns + core / columns), address);
}

inline const uint32_t* gather(const uint32_t* pixels, uint32_t row) {
    const auto source = TensorAccessor(TENSOR_LAYOUT, get_common_arg_val<uint32_t>(ARG_TENSOR), SOURCE_ROW_BYTES);
    return for_each_listed(pixels, [&]([[maybe_unused]] uint32_t pixel) {
#ifndef BPK_NOGATHER
        noc_async_read<SOURCE_ROW_BYTES>(source.get_noc_addr(pixel), row, SOURCE_ROW_BYTES);
#endif
        row += SOURCE_ROW_BYTES;
    });
}

// These come first, so that no core waits for one that itself waits.
inline const uint32_t* run_errands(const uint32_t* table, uint32_t errands) {
    const uint32_t* errand = table;
    for (uint32_t number = 0; number < errands; ++number) {
        table = gather(table + 1, get_write_ptr(CB_ERRANDS) + number * BLOCK_BYTES);
    }
    noc_async_read_barrier();
    for (; errand < table; errand += 2 + errand[1]) {
        noc_semaphore_inc(on_core(errand[0], get_semaphore(SEM_ERRANDS_DONE)), 1);
    }
    return table;
}

[[gnu::flatten]] void kernel_main() {
    const uint32_t* table = start_reading_table(CB_READER_TABLE);
    const uint32_t ring = get_write_ptr(CB_ROWS);
    const auto errands_done = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_semaphore(SEM_ERRANDS_DONE));
    finish_reads();

    const uint32_t blocks = table[0], lent = table[2];
    table = run_errands(table + 3, table[1]);
    for (uint32_t issued = 0, landed = 0, slot = ring; landed < blocks;) {
        if (landed < issued && ncrisc_noc_read_with_transaction_id_flushed(noc_index, transaction_of(landed))) {
            cb_push_back(CB_GATHERED, 1);
            cb_push_back(CB_ROWS, BLOCK_PAGES);
            ++landed;
            continue;
        }
        if (issued == blocks || issued - landed == IN_FLIGHT) continue;
        if (!cb_pages_reservable_at_back(CB_ROWS, (issued - landed + 1) * BLOCK_PAGES)) continue;
        const bool is_lent = *table == 0;
        invalidate_l1_cache();
        if (is_lent && *errands_done < lent) continue;

        noc_async_read_set_trid(transaction_of(issued++));
        if (is_lent) {
            const uint64_t theirs = on_core(table[1], get_write_ptr(CB_ERRANDS) + table[2] * BLOCK_BYTES);
            noc_async_read<BLOCK_BYTES>(theirs, slot, table[3] * SOURCE_ROW_BYTES);
            table += 4;
        } else {
            table = gather(table, slot);
        }
        noc_async_read_set_trid(0);  // it waits for the last read to be taken, and so to be counted
        slot = slot + BLOCK_BYTES == ring + ROW_SLOTS * BLOCK_BYTES ? ring : slot + BLOCK_BYTES;
    }
    noc_async_atomic_barrier();
}
