// Fills the ring of weights: from DRAM on a sender, and from the sender's multicasts on the other cores.
#include "cmm_noc.hpp"

using namespace cmm;

constexpr auto WEIGHT_LAYOUT = TensorAccessorArgs<0>();
constexpr auto BIAS_LAYOUT = TensorAccessorArgs<WEIGHT_LAYOUT.next_compile_time_args_offset()>();
constexpr bool PACKED = get_named_compile_time_arg_val("packed");

// Each block in flight has its own transaction id, so that the oldest can land while newer ones travel.
constexpr uint32_t TRANSACTION_IDS = 8;
inline uint32_t transaction_of(uint32_t block) { return 1 + block % TRANSACTION_IDS; }

inline void start_bias_reads() {
    if constexpr (BIAS) {
        constexpr uint32_t THROUGH_ROW_0 = 576;  // row 0 ends 32 bytes into the tile's second face
        const auto bias = TensorAccessor(BIAS_LAYOUT, get_common_arg_val<uint32_t>(ARG_BIAS), BF16_TILE_BYTES);
        const uint32_t buffer = get_write_ptr(CB_BIAS);
        for (uint32_t j = 0; j < NT; ++j) {
            noc_async_read<THROUGH_ROW_0>(bias.get_noc_addr(own_n() * NT + j), buffer + j * BF16_TILE_BYTES, THROUGH_ROW_0);
        }
        noc_async_read_one_packet_set_state(get_noc_addr(MEM_ZEROS_BASE), MEM_ZEROS_SIZE);
        for (uint32_t offset = 0; offset < BF16_TILE_BYTES; offset += MEM_ZEROS_SIZE) {
            noc_async_read_one_packet_with_state(MEM_ZEROS_BASE, buffer + ZERO_TILE * BF16_TILE_BYTES + offset);
        }
    }
}

inline void read_weights() {
    const auto weights = TensorAccessor(WEIGHT_LAYOUT, get_common_arg_val<uint32_t>(ARG_WEIGHTS), WEIGHT_TILE_BYTES);
    const Counter landed_count = counter(SEM_LANDED), forwarded = counter(SEM_FORWARDED);
    const uint32_t ring = get_write_ptr(CB_WEIGHTS), n = own_n();
    uint32_t issued = 0, landed = 0, row = 0, block = first_block(), destination = ring;

    const auto slot_is_free = [&] {
        if (issued < SLOTS) return true;
        invalidate_l1_cache();
        return (WEIGHT_SHARERS == 1 || *forwarded + SLOTS > issued) &&
               cb_pages_reservable_at_back(CB_WEIGHTS, (issued - landed + 1) * BLOCK_TILES);
    };

    while (landed < BLOCKS) {
        if (landed < issued && ncrisc_noc_read_with_transaction_id_flushed(noc_index, transaction_of(landed))) {
            *landed_count = ++landed;
            if (BIAS && landed == 1) cb_push_back(CB_BIAS, BIAS_TILES);
            cb_push_back(CB_WEIGHTS, BLOCK_TILES);
            continue;
        }
        if (row == 0) {
            if (issued == BLOCKS || issued - landed == TRANSACTION_IDS || !slot_is_free()) continue;
            noc_async_read_set_trid(transaction_of(issued));
        }
        // Tile by tile, one K row at a time: a block that lands meanwhile is not kept waiting.
        constexpr uint32_t ROWS = PACKED ? KB : 1;
#ifndef CMM_NO_WEIGHT_READS
        if constexpr (PACKED) {
            noc_async_read(weights.get_noc_addr(block * KB * N_CORES * NT + n * NT), destination, BLOCK_BYTES);
        } else {
            const uint32_t first = ((block * KB + row) * N_CORES + n) * NT;
            for (uint32_t j = 0; j < NT; ++j) {
                noc_async_read<WEIGHT_TILE_BYTES>(
                    weights.get_noc_addr(first + j), destination + j * WEIGHT_TILE_BYTES, WEIGHT_TILE_BYTES);
            }
        }
#endif
        destination += ROWS * NT * WEIGHT_TILE_BYTES;
        if ((row += ROWS) == KB) {
            if (issued == 0) start_bias_reads();
            row = 0;
            ++issued;
            block = next_block(block);
            if (destination == ring + SLOTS * BLOCK_BYTES) destination = ring;
        }
    }
    noc_async_read_set_trid(0);
}

inline void receive_weights() {
    if constexpr (BIAS) {
        start_bias_reads();
        noc_async_read_barrier();
        cb_push_back(CB_BIAS, BIAS_TILES);
    }
    const Counter landed = counter(SEM_LANDED);
    const uint64_t freed = on_core(weight_sender_m(), own_n(), get_semaphore(SEM_FREED + own_m()));
    // The first SLOTS blocks need no leave: the ring is empty when a program starts.
    for (uint32_t pushed = 0, allowed = SLOTS; pushed < BLOCKS;) {
        invalidate_l1_cache();
        if (*landed > pushed) {
            cb_push_back(CB_WEIGHTS, BLOCK_TILES);
            ++pushed;
        } else if (allowed < BLOCKS && cb_pages_reservable_at_back(CB_WEIGHTS, (allowed - pushed + 1) * BLOCK_TILES)) {
            noc_semaphore_inc(freed, 1);
            ++allowed;
        }
    }
    if constexpr (BLOCKS > SLOTS) noc_async_atomic_barrier();
}

void kernel_main() {
    if (own_m() == weight_sender_m()) {
        read_weights();
    } else {
        receive_weights();
    }
}
