// Fetches this core's share of the activations, and does all of its multicasting. The output needs no
// writing: the compute kernel packs it straight into the shard.
#include "cmm_noc.hpp"

using namespace cmm;

// The data, and then the count that announces it. On Blackhole the count could overtake unflushed data.
inline void multicast(uint64_t cores, uint32_t others, uint32_t data, uint32_t bytes, Counter own, uint32_t theirs, uint32_t count) {
    noc_async_write_multicast(data, cores | data, bytes, others);
    noc_async_writes_flushed();
    *own = count;
    noc_semaphore_set_multicast(reinterpret_cast<uint32_t>(own), cores | theirs, others);
}

// A row's chunks go out in the order of K: the owner of the next one waits for the count to reach it.
class Activations {
public:
    Activations() : row_(get_write_ptr(CB_ACTIVATIONS)), present_(counter(SEM_ACTIVATIONS)) {
        fetch_next_chunk();
        if constexpr (ACTIVATION_SHARERS > 1) sharers_ = on_cores(own_m(), own_m(), 0, N_CORES - 1);
    }

    bool done() const { return pushed_ == KT; }

    void step() {
        if (fetching_ < KT && ncrisc_noc_reads_flushed(noc_index)) {
            if constexpr (GELU) cb_push_back(CB_FETCHED, CHUNK);
            fetching_ += CHUNK_STRIDE;
            if (GELU || *present_ != sending_) fetch_next_chunk();
            else deferred_ = true;
        }
        const bool ready = GELU ? cb_pages_available_at_front(CB_ACTIVATED, CHUNK) : sending_ < fetching_;
        if (ready && *present_ == sending_ && sending_ < KT) send_chunk();
        if (const uint32_t present = *present_; present > pushed_) {
            cb_push_back(CB_ACTIVATIONS, present - pushed_);
            pushed_ = present;
        }
        if (deferred_) {  // a chunk that others wait for went first
            deferred_ = false;
            fetch_next_chunk();
        }
    }

private:
    void fetch_next_chunk() {
        if (fetching_ >= KT) return;
        const auto source = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(ARG_ACTIVATIONS), BF16_TILE_BYTES);
        const uint32_t first = own_m() * KT;
        for (uint32_t k = fetching_; k < chunk_end(fetching_); ++k) {
            noc_async_read<BF16_TILE_BYTES>(source.get_noc_addr(first + k), row_ + k * BF16_TILE_BYTES, BF16_TILE_BYTES);
        }
    }

    void send_chunk() {
        const uint32_t end = chunk_end(sending_);
        if constexpr (ACTIVATION_SHARERS > 1) {
            const uint32_t bytes = (end - sending_) * BF16_TILE_BYTES;
            multicast(sharers_, N_CORES - 1, row_ + sending_ * BF16_TILE_BYTES, bytes, present_, get_semaphore(SEM_ACTIVATIONS), end);
        } else {
            *present_ = end;
        }
        if constexpr (GELU) cb_pop_front(CB_ACTIVATED, CHUNK);
        sending_ += CHUNK_STRIDE;
    }

    const uint32_t row_;
    const Counter present_;
    uint64_t sharers_ = 0;
    uint32_t fetching_ = first_own_tile(), sending_ = first_own_tile(), pushed_ = 0;
    bool deferred_ = false;
};

// Forwards each block that the reader has landed, once every other core has a free slot for it.
class Weights {
public:
    Weights() : sent_(WEIGHT_SHARERS > 1 && own_m() == weight_sender_m() ? 0 : BLOCKS) {
        if (!done()) sharers_ = on_cores(0, M_CORES - 1, own_n(), own_n());
    }

    bool done() const { return sent_ == BLOCKS; }

    void step() {
        if (done() || *landed_ <= sent_ || !all_have_room()) return;
        ++sent_;
        multicast(sharers_, M_CORES - 1, slot_, BLOCK_BYTES, counter(SEM_FORWARDED), get_semaphore(SEM_LANDED), sent_);
        slot_ = slot_ + BLOCK_BYTES == ring_ + SLOTS * BLOCK_BYTES ? ring_ : slot_ + BLOCK_BYTES;
    }

private:
    bool all_have_room() const {
        for (uint32_t m = 0; sent_ >= SLOTS && m < M_CORES; ++m) {
            if (m != own_m() && *counter(SEM_FREED + m) + SLOTS <= sent_) return false;
        }
        return true;
    }

    const Counter landed_ = counter(SEM_LANDED);
    const uint32_t ring_ = get_read_ptr(CB_WEIGHTS);
    uint64_t sharers_ = 0;
    uint32_t sent_, slot_ = ring_;
};

void kernel_main() {
    Activations activations;
    Weights weights;
    while (!activations.done() || !weights.done()) {
        invalidate_l1_cache();
        if (!activations.done()) activations.step();
        weights.step();
    }
    noc_async_write_barrier();
}
