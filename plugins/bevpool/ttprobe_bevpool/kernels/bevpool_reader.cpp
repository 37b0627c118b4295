// Gathers each block's source rows, or fetches them at once from a core that had more time to.
#include "bevpool_table.hpp"

using namespace bevpool;

// Each block in flight has its own transaction id, so that it is handed on as soon as it has landed.
constexpr uint32_t IN_FLIGHT = NB < 15 ? NB : 15;
inline uint32_t transaction_of(uint32_t block) { return 1 + block % IN_FLIGHT; }

constexpr uint32_t BLOCKS_BEFORE_ERRANDS = 3;

inline uint64_t on_core(uint32_t core, uint32_t address) {
    const uint32_t columns = get_common_arg_val<uint32_t>(ARG_COLUMNS);
    const uint32_t x = get_common_arg_val<uint32_t>(ARG_NOC_PLACES + core % columns);
    return get_noc_addr(x, get_common_arg_val<uint32_t>(ARG_NOC_PLACES + columns + core / columns), address);
}

// A block takes longer to ask for than the one before it takes to land, so `meanwhile` runs halfway.
template <typename Chores>
inline const uint32_t* gather(const uint32_t* list, uint32_t row, const Chores& meanwhile) {
    const auto source = TensorAccessor(TENSOR_LAYOUT, get_common_arg_val<uint32_t>(ARG_TENSOR), SOURCE_ROW_BYTES);
    const uint32_t *pixel = list + 1, *const end = pixel + *list;
    for (const uint32_t* stop = pixel + *list / 2;; stop = end) {
        for (; pixel < stop; ++pixel, row += SOURCE_ROW_BYTES) {
#ifndef BPK_NOGATHER
            noc_async_read<SOURCE_ROW_BYTES>(source.get_noc_addr(*pixel), row, SOURCE_ROW_BYTES);
#endif
        }
        if (stop == end) return end;
        meanwhile();
    }
}

template <typename Chores>
inline void run_errands(const uint32_t* first, const uint32_t* end, const Chores& meanwhile) {
    uint32_t slot = get_write_ptr(CB_ERRANDS);
    for (const uint32_t* errand = first; errand < end; slot += BLOCK_BYTES) {
        errand = gather(errand + 1, slot, meanwhile);
    }
    noc_async_read_barrier();
    for (const uint32_t* errand = first; errand < end; errand += 2 + errand[1]) {
        noc_semaphore_inc(on_core(errand[0], get_semaphore(SEM_ERRANDS_DONE)), 1);
    }
}

[[gnu::flatten]] void kernel_main() {
    const uint32_t* const table = start_reading_table(CB_READER_TABLE);
    const uint32_t ring = get_write_ptr(CB_ROWS);
    const auto errands_done = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_semaphore(SEM_ERRANDS_DONE));
    finish_reads();

    const uint32_t blocks = table[0], lent = table[2];
    const uint32_t *errands = table + 3, *const errands_end = table + table[1], *block = errands_end;
    uint32_t issued = 0, landed = 0, slot = ring;
    const auto hand_on = [&] {
        while (landed < issued && ncrisc_noc_read_with_transaction_id_flushed(noc_index, transaction_of(landed))) {
            cb_push_back(CB_GATHERED, 1);
            cb_push_back(CB_ROWS, BLOCK_PAGES);
            ++landed;
        }
    };

    while (landed < blocks || errands < errands_end) {
        hand_on();
        const bool is_lent = issued < blocks && *block == 0;
        // Errands come once the writer has work, and before any wait for another's, which might be for this core's.
        if (errands < errands_end && (issued >= BLOCKS_BEFORE_ERRANDS || issued == blocks || is_lent)) {
            run_errands(errands, errands_end, hand_on);
            errands = errands_end;
            continue;
        }
        if (issued == blocks || issued - landed == IN_FLIGHT) continue;
        if (!cb_pages_reservable_at_back(CB_ROWS, (issued - landed + 1) * BLOCK_PAGES)) continue;
        invalidate_l1_cache();
        if (is_lent && *errands_done < lent) continue;

        noc_async_read_set_trid(transaction_of(issued));
        if (is_lent) {
            const uint64_t theirs = on_core(block[1], get_write_ptr(CB_ERRANDS) + block[2] * BLOCK_BYTES);
            noc_async_read<BLOCK_BYTES>(theirs, slot, block[3] * SOURCE_ROW_BYTES);
            block += 4;
        } else {
            block = gather(block, slot, hand_on);
        }
        noc_async_read_set_trid(0);  // it waits for the last read to be taken, and so to be counted
        ++issued;
        slot = slot + BLOCK_BYTES == ring + ROW_SLOTS * BLOCK_BYTES ? ring : slot + BLOCK_BYTES;
    }
    noc_async_atomic_barrier();
}
