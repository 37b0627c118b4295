// A sender's data movement. Its reader and its writer each gather half of a block, and send half of the partial sums.
#pragma once

#include "bevpool_moving.hpp"
#include "bevpool_requests.hpp"

namespace bevpool {

constexpr uint32_t GATHER = ~0U;                  // in the place of a tile's first row
constexpr uint32_t CHANNELS = IS_WRITER ? 2 : 4;  // virtual ones. On NoC 1, the others lead to DRAM

inline const uint32_t* gather(const uint32_t* pixels, uint32_t block, [[maybe_unused]] uint32_t rows) {
    constexpr uint32_t HALF = TILE / 2;
    if constexpr (!IS_WRITER) cb_reserve_back(CB_ROWS, BLOCK_TILES);
#ifndef BPK_NOGATHER
    const auto source = TensorAccessor(SOURCE_LAYOUT, get_common_arg_val<uint32_t>(ARG_SOURCE), SOURCE_ROW_BYTES);
    const uint32_t row = block * TILE + (IS_WRITER ? HALF : 0);
    read_pages<SOURCE_ROW_BYTES>(source, pixels, HALF, rows + row * SOURCE_ROW_BYTES);
#endif
    noc_async_read_barrier();
    if constexpr (IS_WRITER) {
        *counter(SEM_GATHERED) = block + 1;
    } else {
        noc_semaphore_wait_min(counter(SEM_GATHERED), block + 1);
        cb_push_back(CB_ROWS, BLOCK_TILES);
    }
    return pixels + HALF;
}

// Each tile in flight has its own transaction id.
constexpr uint32_t IN_FLIGHT = 8;
inline uint32_t transaction_of(uint32_t tile) { return 1 + tile % IN_FLIGHT; }

inline bool has_landed(uint32_t tile) {
    return ncrisc_noc_nonposted_write_with_transaction_id_flushed(noc_index, transaction_of(tile));
}

// A block is gathered while the one before it is multiplied. The NoC does not promise that a signal takes effect after
// an earlier write, so a tile's signals wait until its writes are acknowledged; meanwhile later tiles go out.
// CB_PARTIALS holds all of the core's tiles, and nobody pops it.
inline void gather_and_send(const uint32_t* table) {
    const uint32_t rows = get_write_ptr(CB_ROWS);
    uint32_t gathered = 0;
    table = gather(table, gathered++, rows);
    const uint32_t tiles = table[0], *signals = table + table[1];
    prepare_sending(table[2], table[3]);
    table += 4;

    const uint32_t partials = get_read_ptr(CB_PARTIALS), semaphores = get_semaphore(SEM_FIRST_WAVE);
    const uint32_t own_channel = my_x[0] + my_y[0];
    for (uint32_t written = 0, signalled = 0; signalled < tiles;) {
        if (signalled < written && has_landed(signalled)) {
            signals = signal(signals + 1, *signals, semaphores);
            ++signalled;
        } else if (written < tiles && written - signalled < IN_FLIGHT) {
            const uint32_t first_row = table[0], count = table[1];
            if (first_row == GATHER) {
                table = gather(table + 1, gathered++, rows);
            } else if (cb_pages_available_at_front(CB_PARTIALS, (written + 1) * CHANNEL_TILES)) {
                set_transaction(transaction_of(written), (own_channel + written) % CHANNELS);
                table = write_rows(table + 2, count, partials + first_row * SLOT_BYTES, partials);
                ++written;
            }
        }
    }
    noc_async_write_set_trid(0);
    noc_async_atomic_barrier();
}

}  // namespace bevpool
