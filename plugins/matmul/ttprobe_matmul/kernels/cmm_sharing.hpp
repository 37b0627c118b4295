// Multicasts this core's chunks of the activations along its row, on NoC 0.
#pragma once

#include "cmm_noc.hpp"

namespace cmm {

// Chunks go out in the order of K. With turns, the owner of one that has arrived tells the owner of the next.
class ActivationSharing {
public:
    bool done() const { return sending_ >= KT && !owes_turn_; }

    // `meanwhile` runs while a multicast leaves, and must not use the NoC.
    template <typename Chores>
    void step(const Chores& meanwhile) {
        if (TAKE_TURNS && owes_turn_) {
            if (!last_multicast_arrived()) return;
            const uint32_t next_n = own_n() + 1 == N_CORES ? 0 : own_n() + 1;
            noc_semaphore_inc(on_core(own_m(), next_n, get_semaphore(SEM_TURNS)), 1);
            owes_turn_ = false;
        } else if (has_chunk() && has_turn()) {
            while (send_chunk(meanwhile)) {}
        }
    }

private:
    bool has_chunk() const { return sending_ < KT && cb_pages_available_at_front(CB_READY, CHUNK); }

    bool has_turn() const {
        if constexpr (!TAKE_TURNS) return last_multicast_arrived();
        invalidate_l1_cache();
        return *counter(SEM_TURNS) >= turns_needed_;
    }

    // Returns whether the next chunk must follow at once.
    template <typename Chores>
    bool send_chunk(const Chores& meanwhile) {
        const uint32_t start = sending_, end = chunk_end(start);
        sending_ += CHUNK_STRIDE;
        cb_pop_front(CB_READY, CHUNK);
        if constexpr (ACTIVATION_SHARERS == 1) {
            *counter(SEM_ACTIVATIONS) = end;
            return false;
        }
        multicast_data<N_CORES - 1>(sharers_, row_ + start * BF16_TILE_BYTES, (end - start) * BF16_TILE_BYTES);
        while (!all_has_left()) meanwhile();
        const bool follows = !TAKE_TURNS && has_chunk();
        multicast_count<N_CORES - 1>(sharers_, counter(SEM_ACTIVATIONS), SEM_ACTIVATIONS, end, follows);
        owes_turn_ = TAKE_TURNS && end < KT;
        ++turns_needed_;
        return follows;
    }

    const uint32_t row_ = get_read_ptr(CB_ACTIVATIONS);
    uint32_t sending_ = first_own_tile(), turns_needed_ = sending_ > 0;
    const uint64_t sharers_ = sending_ < KT ? on_cores(own_m(), own_m(), 0, N_CORES - 1) : 0;
    bool owes_turn_ = false;
};

}  // namespace cmm
