// The activations on NoC 0: a core multicasts its own chunks along its row, and takes in the others'.
#pragma once

#include "cmm_noc.hpp"

namespace cmm {

// Hands the compute kernel whatever of the row is present.
class ActivationRow {
public:
    bool done() const { return pushed_ == KT; }

    void hand_on() {
        if (done()) return;
        if (const uint32_t present = latest(present_); present > pushed_) {
            cb_push_back(CB_ACTIVATIONS, present - pushed_);
            pushed_ = present;
        }
    }

private:
    const Counter present_ = counter(SEM_ACTIVATIONS);
    uint32_t pushed_ = 0;
};

inline Multicast<N_CORES - 1> along_row() { return {on_cores(own_m(), own_m(), 0, N_CORES - 1), SEM_ACTIVATIONS}; }

// For a row's one sender, if it has nothing else to do. It takes the path while the first chunk is being fetched.
inline void send_row() {
    // In K tiles. The weights need all the rest of the links that they share with a row, so chunks go just in time.
    constexpr uint32_t AHEAD_OF_WEIGHTS = std::max<uint32_t>(4, KB), AHEAD_OF_PRODUCTS = std::max<uint32_t>(7, KB);
    auto multicast = along_row();
    const uint32_t row = get_read_ptr(CB_ACTIVATIONS);
    const Counter weights = counter(SEM_LANDED);
    const volatile uint32_t* multiplied = get_cb_tiles_acked_ptr(CB_WEIGHTS);
    multicast.announce(word_for(0), 0, true);
    for (uint32_t start = 0; start < KT; start += CHUNK) {
        const uint32_t end = chunk_end(start);
        cb_wait_front(CB_READY, CHUNK);
        cb_push_back(CB_ACTIVATIONS, end - start);
        while (!ROTATE && start >= latest(weights) * KB + AHEAD_OF_WEIGHTS) {}
        while (!ROTATE && start * WIDTH >= *multiplied + AHEAD_OF_PRODUCTS * WIDTH) {}
        multicast.send<CHUNK * BF16_TILE_BYTES>(row + start * BF16_TILE_BYTES, (end - start) * BF16_TILE_BYTES);
        multicast.announce(word_for(end), end, end < KT);
        cb_pop_front(CB_READY, CHUNK);
    }
}

// Sends a chunk at a time, between other work. Chunks go out in the order of K. With turns, the owner of one that
// has arrived tells the owner of the next.
class ActivationSharing {
public:
    bool done() const { return sending_ >= KT && !owes_turn_; }

    void step() {
        if (TAKE_TURNS && owes_turn_) {
            if (!all_has_arrived()) return;
            const uint32_t next_n = own_n() + 1 == N_CORES ? 0 : own_n() + 1;
            noc_semaphore_inc(on_core(own_m(), next_n, get_semaphore(SEM_TURNS)), 1);
            owes_turn_ = false;
        } else if (sending_ < KT && cb_pages_available_at_front(CB_READY, CHUNK) && has_turn()) {
            send_chunk();
        }
    }

private:
    bool has_turn() const { return TAKE_TURNS ? latest(counter(SEM_TURNS)) >= turns_needed_ : all_has_arrived(); }

    void send_chunk() {
        const uint32_t start = sending_, end = chunk_end(start);
        sending_ += CHUNK_STRIDE;
        cb_pop_front(CB_READY, CHUNK);
        if constexpr (ACTIVATION_SHARERS == 1) {
            *counter(SEM_ACTIVATIONS) = end;
            return;
        }
        auto multicast = along_row();
        const uint32_t data = row_ + start * BF16_TILE_BYTES;
        multicast.send<CHUNK * BF16_TILE_BYTES>(data, (end - start) * BF16_TILE_BYTES);
        multicast.announce(counter(SEM_ACTIVATIONS), end, false);
        owes_turn_ = TAKE_TURNS && end < KT;
        ++turns_needed_;
    }

    const uint32_t row_ = get_read_ptr(CB_ACTIVATIONS);
    uint32_t sending_ = first_own_tile(), turns_needed_ = sending_ > 0;
    bool owes_turn_ = false;
};

}  // namespace cmm
