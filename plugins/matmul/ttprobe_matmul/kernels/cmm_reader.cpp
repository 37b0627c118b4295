// On NoC 0: fills the ring of weights, from DRAM on a sender and from its multicasts on the other cores, and
// shares out the activations in between.
#include "cmm_bias.hpp"
#include "cmm_sharing.hpp"

using namespace cmm;

constexpr bool PACKED = get_named_compile_time_arg_val("packed");
constexpr uint32_t BANK_STRIDE = get_named_compile_time_arg_val("bank_stride");

// Each block in flight has its own transaction id, so that the oldest can land while newer ones travel.
constexpr uint32_t TRANSACTION_IDS = 8;
inline uint32_t transaction_of(uint32_t block) { return 1 + block % TRANSACTION_IDS; }

// An id's count of reads in flight has eight bits, and would wrap to what looks like none.
constexpr bool MAY_WRAP = !PACKED && BLOCK_TILES > NOC_MAX_TRANSACTION_ID_COUNT;
inline void wait_for_room(uint32_t transaction) {
    while (MAY_WRAP && noc_available_transactions(noc_index, transaction) < NOC_MAX_TRANSACTION_ID_COUNT / 2) {}
}

// A block is asked for in parts, so that an earlier one that lands meanwhile is not kept waiting.
constexpr uint32_t PARTS = PACKED ? 1 : BANK_STRIDE ? NT : KB;

template <typename Weights>
inline void start_part(const Weights& weights, uint32_t block, uint32_t part, uint32_t slot, uint32_t transaction) {
#ifdef CMM_NO_WEIGHT_READS
    return;
#endif
    const uint32_t corner = block * KB * N_CORES * NT + own_n() * NT;
    if constexpr (PACKED) {
        noc_async_read(weights.get_noc_addr(corner), slot, BLOCK_BYTES);
    } else if constexpr (BANK_STRIDE > 0) {
        // A column of tiles lies in one bank, so the NoC's command changes in its addresses alone.
        const uint64_t top = weights.get_noc_addr(corner + part);
        noc_async_read_one_packet_set_state(top, WEIGHT_TILE_BYTES);
        for (uint32_t k = 0; k < KB; ++k) {
            wait_for_room(transaction);
            noc_async_read_one_packet_with_state(
                static_cast<uint32_t>(top) + k * BANK_STRIDE, slot + (k * NT + part) * WEIGHT_TILE_BYTES);
        }
    } else {
        for (uint32_t j = 0; j < NT; ++j) {
            wait_for_room(transaction);
            noc_async_read<WEIGHT_TILE_BYTES>(
                weights.get_noc_addr(corner + part * N_CORES * NT + j),
                slot + (part * NT + j) * WEIGHT_TILE_BYTES,
                WEIGHT_TILE_BYTES);
        }
    }
}

inline void read_weights(ActivationSharing& activations) {
    const auto weights =
        TensorAccessor(OPERAND_LAYOUT, get_common_arg_val<uint32_t>(ARG_WEIGHTS), WEIGHT_TILE_BYTES);
    const Counter landed_count = counter(SEM_LANDED), forwarded = counter(SEM_FORWARDED);
    const uint32_t ring = get_write_ptr(CB_WEIGHTS);
    uint32_t issued = 0, landed = 0, part = 0, block = first_block(), slot = ring;

    const auto slot_is_free = [&] {
        if (issued < SLOTS) return true;
        invalidate_l1_cache();
        return (WEIGHT_SHARERS == 1 || *forwarded + SLOTS > issued) &&
               cb_pages_reservable_at_back(CB_WEIGHTS, (issued - landed + 1) * BLOCK_TILES);
    };

    while (landed < BLOCKS) {
        if (landed < issued && ncrisc_noc_read_with_transaction_id_flushed(noc_index, transaction_of(landed))) {
            *landed_count = ++landed;
            cb_push_back(CB_WEIGHTS, BLOCK_TILES);
            continue;
        }
        if (part == 0) {
            activations.step();
            if (issued == BLOCKS || issued - landed == TRANSACTION_IDS || !slot_is_free()) continue;
            noc_async_read_set_trid(transaction_of(issued));
        }
        start_part(weights, block, part, slot, transaction_of(issued));
        if (++part == PARTS) {
            while (!noc_cmd_buf_ready(noc_index, read_cmd_buf)) {}  // or its last read may not be counted yet
            part = 0;
            ++issued;
            block = next_block(block);
            slot = slot + BLOCK_BYTES == ring + SLOTS * BLOCK_BYTES ? ring : slot + BLOCK_BYTES;
        }
    }
    noc_async_read_set_trid(0);
}

inline void receive_weights(ActivationSharing& activations) {
    if constexpr (BIAS) {
        start_bias_reads();
        while (!ncrisc_noc_reads_flushed(noc_index)) activations.step();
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
        } else {
            activations.step();
        }
    }
}

void kernel_main() {
    ActivationSharing activations;
    if (reads_weights()) {
        read_weights(activations);
    } else {
        receive_weights(activations);
    }
    while (!activations.done()) activations.step();
    noc_async_write_barrier();
    noc_async_atomic_barrier();
}
