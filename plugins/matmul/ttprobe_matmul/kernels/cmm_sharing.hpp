// Multicasts this core's chunks of the activations along its row, on NoC 0.
#pragma once

#include "cmm_noc.hpp"

namespace cmm {

// Chunks go out in the order of K. With turns, the owner of one that has arrived tells the owner of the next.
class ActivationSharing {
public:
    bool done() const { return sending_ >= KT && !owes_turn_; }

    void step() {
        if (TAKE_TURNS && owes_turn_) {
            if (!last_multicast_arrived()) return;
            const uint32_t next_n = own_n() + 1 == N_CORES ? 0 : own_n() + 1;
            noc_semaphore_inc(on_core(own_m(), next_n, get_semaphore(SEM_TURNS)), 1);
            owes_turn_ = false;
        } else if (sending_ < KT && cb_pages_available_at_front(CB_READY, CHUNK) && has_turn()) {
            send_chunk();
        }
    }

private:
    bool has_turn() const {
        if constexpr (!TAKE_TURNS) return last_multicast_arrived();
        invalidate_l1_cache();
        return *counter(SEM_TURNS) >= turns_needed_;
    }

    void send_chunk() {
        const uint32_t end = chunk_end(sending_);
        if constexpr (ACTIVATION_SHARERS > 1) {
            const uint32_t data = row_ + sending_ * BF16_TILE_BYTES, bytes = (end - sending_) * BF16_TILE_BYTES;
            const uint64_t row = on_cores(own_m(), own_m(), 0, N_CORES - 1);
            multicast<N_CORES - 1>(row, data, bytes, counter(SEM_ACTIVATIONS), SEM_ACTIVATIONS, end);
            owes_turn_ = TAKE_TURNS && end < KT;
            ++turns_needed_;
        } else {
            *counter(SEM_ACTIVATIONS) = end;
        }
        cb_pop_front(CB_READY, CHUNK);
        sending_ += CHUNK_STRIDE;
    }

    const uint32_t row_ = get_read_ptr(CB_ACTIVATIONS);
    uint32_t sending_ = first_own_tile(), turns_needed_ = sending_ > 0;
    bool owes_turn_ = false;
};

}  // namespace cmm
