// On NoC 1: fetches this core's share of the activations, and multicasts or takes in the weights. The output needs
// no writing: the compute kernel packs it straight into the shard.
#include "cmm_bias.hpp"
#include "cmm_sharing.hpp"

using namespace cmm;

// This core's own chunks of the activations.
class Fetching {
public:
    bool done() const { return next_ >= KT && chunks_.in_flight() == 0; }

    // Starts a chunk only before K tile `limit`.
    void step(uint32_t limit) {
        hand_on();
        if (next_ >= std::min(limit, KT) || chunks_.in_flight() == CHUNKS_IN_FLIGHT) return;
        const uint32_t address = get_common_arg_val<uint32_t>(ARG_ACTIVATIONS), first = own_m() * KT;
        const auto source = TensorAccessor(OPERAND_LAYOUT, address, BF16_TILE_BYTES);
        chunks_.begin();
        for (uint32_t k = next_; k < chunk_end(next_); ++k) {
            chunks_.wait_for_room<CHUNK>();
            noc_async_read<BF16_TILE_BYTES>(
                source.get_noc_addr(first + k), row_ + k * BF16_TILE_BYTES, BF16_TILE_BYTES);
        }
        chunks_.end();
        next_ += CHUNK_STRIDE;
    }

private:
    static constexpr uint32_t CHUNKS_IN_FLIGHT = 2;

    void hand_on() {
        if (chunks_.land()) cb_push_back(GELU ? CB_FETCHED : CB_READY, CHUNK);
    }

    const uint32_t row_ = get_write_ptr(CB_ACTIVATIONS);
    Pieces chunks_;
    uint32_t next_ = first_own_tile();
};

// How many blocks are sure to be sent: they have been asked for, and every other core has a slot for them.
class Assurance {
public:
    bool covers(uint32_t block) {
        if (latest(asked_for_) <= block) return false;
        if (SLOTS >= BLOCKS || block < with_room_) return true;
        with_room_ = BLOCKS;
        for (uint32_t m = 0; m < M_CORES; ++m) {
            if (m != own_m()) with_room_ = std::min(with_room_, *counter(SEM_FREED + m) + SLOTS);
        }
        return block < with_room_;
    }

private:
    const Counter asked_for_ = asked_for_count();
    uint32_t with_room_ = SLOTS;
};

// Forwards each block that the reader has landed. That is busy, so this kernel hands on the activations.
inline void send_weights() {
    ActivationRow row;
    ask_for_bias();
    if constexpr (!HAS_OWN_SENDERS) {
        for (Fetching fetching; !fetching.done(); row.hand_on()) fetching.step(KT);
    }
    if constexpr (WEIGHT_SHARERS == 1) {
        land_bias();
    } else {
        // NoC 1 runs backwards.
        Multicast<M_CORES - 1> multicast(on_cores(M_CORES - 1, 0, own_n(), own_n()), SEM_LANDED);
        const Counter landed = counter(SEM_LANDED), forwarded = counter(SEM_FORWARDED);
        const uint32_t ring = get_read_ptr(CB_WEIGHTS);
        Assurance assurance;
        multicast.announce(
            word_for(0), 0, true);  // the first block needs no leave, so the path is taken while it is read
        for (uint32_t sent = 0, told = 0, slot = 0; sent < BLOCKS; slot = next_slot(slot)) {
            if (BIAS && sent == K_BLOCKS - 1) land_bias();
            const auto meanwhile = [&] {
                row.hand_on();
                if (SLOTS < BLOCKS && told < sent && all_has_left()) *forwarded = told = sent;
            };
            while (!multicast.holds_path() && !(assurance.covers(sent) && all_has_arrived())) meanwhile();
            while (latest(landed) <= sent) meanwhile();
            multicast.send<BLOCK_BYTES>(ring + slot);
            if (BIAS && sent == K_BLOCKS - 1) multicast.send<BIAS_BYTES>(get_read_ptr(CB_BIAS));
            ++sent;
            multicast.announce(word_for(sent), sent, sent < BLOCKS && assurance.covers(sent));
            row.hand_on();
        }
    }
    while (!row.done()) row.hand_on();
}

inline void receive_weights() {
    // Fetched activations share links with the weights' multicasts, which they would hold up by going far ahead.
    constexpr uint32_t K_TILES_AHEAD = GELU || ROTATE ? KT : std::max<uint32_t>(12, KB);
    const Counter landed = counter(SEM_LANDED);
    // The first SLOTS blocks need no leave: the ring is empty when a program starts.
    uint32_t pushed = 0, allowed = SLOTS;
    const auto hand_on = [&] {
        if (latest(landed) == pushed) return;
        cb_push_back(CB_WEIGHTS, BLOCK_TILES);
        if (++pushed == K_BLOCKS && BIAS) cb_push_back(CB_BIAS, BIAS_PAGES);
    };
    const auto give_back = [&] {
        if (SLOTS >= BLOCKS || allowed >= BLOCKS) return;
        if (!cb_pages_reservable_at_back(CB_WEIGHTS, (allowed - pushed + BATCH) * BLOCK_TILES)) return;
        noc_semaphore_inc(on_core(weight_sender_m(), own_n(), get_semaphore(SEM_FREED + own_m())), BATCH);
        allowed += BATCH;
    };
    for (Fetching fetching; !fetching.done(); give_back()) {
        fetching.step(pushed * KB + K_TILES_AHEAD);
        hand_on();
    }
    for (; pushed < BLOCKS; give_back()) hand_on();
}

[[gnu::flatten]] void kernel_main() {
    reads_weights() ? send_weights() : receive_weights();
    noc_async_read_set_trid(0);
    noc_async_write_barrier();
    noc_async_atomic_barrier();
    cb_wait_front(CB_OUT, NT);  // or a profiler would end the op's time while the packer is still at work
}
