// On NoC 0: fills the ring of weights, from DRAM on a sender and from its multicasts on the other cores, and
// shares out the activations in between.
#include <algorithm>

#include "cmm_sharing.hpp"
#include "cmm_weights.hpp"

using namespace cmm;

// The ring on a core that reads from DRAM.
class Ring {
public:
    bool done() const { return blocks_.landed == BLOCKS; }

    void ask_for_block() {
        if (blocks_.issued == BLOCKS || blocks_.in_flight() == IN_FLIGHT || !slot_is_free()) return;
        blocks_.begin();
        for (uint32_t part = 0; part < PARTS; ++part) {
            if (part > 0) hand_on();  // so that a block that lands meanwhile is not kept waiting
            source_.start_part(group_, block_, part, slot_, blocks_);
        }
        blocks_.end();
        *asked_for_ = blocks_.issued;
        block_ = next_block(block_);
        if (block_ == first_block()) group_ = next_group(group_);
        slot_ = slot_ + BLOCK_BYTES == start_ + SLOTS * BLOCK_BYTES ? start_ : slot_ + BLOCK_BYTES;
    }

    void hand_on() {
        while (blocks_.land()) {
            *landed_ = blocks_.landed;
            cb_push_back(CB_WEIGHTS, BLOCK_TILES);
        }
    }

private:
    // More would only wait in DRAM, where they would keep a neighbour's earlier blocks waiting.
    static constexpr uint32_t K_TILES_IN_FLIGHT = 32;
    static constexpr uint32_t IN_FLIGHT = std::clamp<uint32_t>(K_TILES_IN_FLIGHT / KB, 3, TRANSACTION_IDS);

    bool slot_is_free() const {
        if (SLOTS >= BLOCKS || blocks_.issued < SLOTS) return true;
        invalidate_l1_cache();
        return (WEIGHT_SHARERS == 1 || *counter(SEM_FORWARDED) + SLOTS > blocks_.issued) &&
               cb_pages_reservable_at_back(CB_WEIGHTS, (blocks_.in_flight() + 1) * BLOCK_TILES);
    }

    const WeightSource source_;
    const Counter asked_for_ = asked_for_count(), landed_ = counter(SEM_LANDED);
    const uint32_t start_ = get_write_ptr(CB_WEIGHTS);
    Pieces blocks_;
    uint32_t group_ = first_group(), block_ = first_block(), slot_ = start_;
};

[[gnu::flatten]] inline void read_weights() {
    Ring ring;
    ring.ask_for_block();
    ActivationSharing activations;
    while (!ring.done() || !activations.done()) {
        ring.ask_for_block();
        ring.hand_on();
        activations.step([&] { ring.hand_on(); });
    }
    noc_async_read_set_trid(0);
}

[[gnu::flatten]] inline void receive_weights() {
    Bias bias(true);
    ActivationSharing activations;
    const Counter landed = counter(SEM_LANDED);
    const uint64_t freed = on_core(weight_sender_m(), own_n(), get_semaphore(SEM_FREED + own_m()));
    // The first SLOTS blocks need no leave: the ring is empty when a program starts.
    uint32_t pushed = 0, allowed = SLOTS;
    const auto hand_on = [&] {
        for (invalidate_l1_cache(); *landed > pushed; ++pushed) cb_push_back(CB_WEIGHTS, BLOCK_TILES);
        bias.hand_on();
    };
    while (pushed < BLOCKS || !bias.done() || !activations.done()) {
        hand_on();
        if (allowed < BLOCKS && cb_pages_reservable_at_back(CB_WEIGHTS, (allowed - pushed + 1) * BLOCK_TILES)) {
            noc_semaphore_inc(freed, 1);
            ++allowed;
        }
        activations.step(hand_on);
    }
}

void kernel_main() {
    if (reads_weights()) {
        read_weights();
    } else {
        receive_weights();
    }
    noc_async_write_barrier();
    noc_async_atomic_barrier();
}
