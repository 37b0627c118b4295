// The ring of weights on a column's sender. Whoever fills it runs `meanwhile` while it waits.
#pragma once

#include "cmm_weights.hpp"

namespace cmm {

class Ring {
public:
    const uint32_t start = get_write_ptr(CB_WEIGHTS);

    // A slot is free once its last block has been both multiplied and multicast.
    bool has_room_for(uint32_t block, uint32_t landed) const {
        if (SLOTS >= BLOCKS || block < SLOTS) return true;
        return (WEIGHT_SHARERS == 1 || latest(forwarded_) + SLOTS > block) &&
               cb_pages_reservable_at_back(CB_WEIGHTS, (block - landed + 1) * BLOCK_TILES);
    }

    void expect(uint32_t blocks) const { *asked_for_ = blocks; }

    void push(uint32_t landed) const {
        *landed_ = landed;
        cb_push_back(CB_WEIGHTS, BLOCK_TILES);
    }

private:
    const Counter asked_for_ = asked_for_count(), landed_ = counter(SEM_LANDED), forwarded_ = counter(SEM_FORWARDED);
};

// Reads this column's blocks, from whichever banks they are in.
template <typename Chores>
inline void read_blocks(const Chores& meanwhile) {
    // More would only wait in DRAM, where they would keep a neighbour's earlier blocks waiting.
    constexpr uint32_t K_TILES_IN_FLIGHT = 20;
    constexpr uint32_t IN_FLIGHT = std::clamp<uint32_t>(K_TILES_IN_FLIGHT / KB, 3, TRANSACTION_IDS);
    const WeightSource source;
    const Ring ring;
    Pieces blocks;
    const auto hand_on = [&] {
        while (blocks.land()) ring.push(blocks.landed);
    };
    for (uint32_t group = first_group(), block = first_block(), slot = 0; blocks.landed < BLOCKS;) {
        if (blocks.issued < BLOCKS && blocks.in_flight() < IN_FLIGHT &&
            ring.has_room_for(blocks.issued, blocks.landed)) {
            blocks.begin();
            for (uint32_t part = 0; part < PARTS; ++part) {
                if (part > 0) hand_on();  // so that a block that lands meanwhile is not kept waiting
                source.start_part(group, block, part, ring.start + slot, blocks);
            }
            blocks.end();
            ring.expect(blocks.issued);
            slot = next_slot(slot);
            block = next_block(block);
            if (block == first_block()) group = next_group(group);
        }
        hand_on();
        meanwhile();
    }
}

}  // namespace cmm
