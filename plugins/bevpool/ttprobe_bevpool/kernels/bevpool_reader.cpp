// Gathers each block's source rows, or fetches them at once from a writer that had more time to.
#include "bevpool_moving.hpp"

using namespace bevpool;

// Each block in flight has its own transaction id, so that it is handed on as soon as it has landed.
constexpr uint32_t IN_FLIGHT = NB < 15 ? NB : 15;
inline uint32_t transaction_of(uint32_t block) { return 1 + block % IN_FLIGHT; }

// Its own writer's prefetches end in order. Those on other cores end in any, so it takes all of them.
inline bool is_done(uint32_t core, uint32_t prefetch, uint32_t elsewhere) {
    invalidate_l1_cache();
    return core == own_core() ? *counter(SEM_PREFETCHES_HERE) > prefetch : *counter(SEM_PREFETCHES_ELSEWHERE) == elsewhere;
}

[[gnu::flatten]] void kernel_main() {
    const uint32_t* table = start_reading_table(CB_READER_TABLE);
    const uint32_t ring = get_write_ptr(CB_ROWS);
    finish_reads();

    const uint32_t blocks = get_arg_val<uint32_t>(CORE_ARG_BLOCKS), elsewhere = *table++;
    for (uint32_t issued = 0, landed = 0, slot = ring; landed < blocks;) {
        if (landed < issued && ncrisc_noc_read_with_transaction_id_flushed(noc_index, transaction_of(landed))) {
            cb_push_back(CB_ROWS, BLOCK_PAGES);
            ++landed;
            continue;
        }
        if (issued == blocks || issued - landed == IN_FLIGHT) continue;
        if (!cb_pages_reservable_at_back(CB_ROWS, (issued - landed + 1) * BLOCK_PAGES)) continue;
        const bool is_prefetch = *table == 0;
        if (is_prefetch && !is_done(table[1], table[2], elsewhere)) continue;

        noc_async_read_set_trid(transaction_of(issued++));
        if (is_prefetch) {
            const uint64_t theirs = on_core(table[1], get_write_ptr(CB_PREFETCHES) + table[2] * BLOCK_BYTES);
            noc_async_read<BLOCK_BYTES>(theirs, slot, table[3] * SOURCE_ROW_BYTES);
            table += 4;
        } else {
            table = gather(table, slot);
        }
        noc_async_read_set_trid(0);  // it waits for the last read to be taken, and so to be counted
        slot = slot + BLOCK_BYTES == ring + ROW_SLOTS * BLOCK_BYTES ? ring : slot + BLOCK_BYTES;
    }
}
