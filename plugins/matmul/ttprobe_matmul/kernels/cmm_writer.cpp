// On NoC 1: fetches this core's share of the activations, and multicasts the weights. The output needs no
// writing: the compute kernel packs it straight into the shard.
#include <algorithm>

#include "cmm_bias.hpp"

using namespace cmm;

// Fetches its own chunks one after another, and hands the compute kernel whatever of the row is present.
class Activations {
public:
    Activations() { fetch_next_chunk(); }

    bool done() const { return pushed_ == KT; }

    void step() {
        if (fetching_ < KT && ncrisc_noc_reads_flushed(noc_index)) {
            cb_push_back(GELU ? CB_FETCHED : CB_READY, CHUNK);
            fetching_ += CHUNK_STRIDE;
            fetch_next_chunk();
        }
        if (const uint32_t present = *present_; present > pushed_) {
            cb_push_back(CB_ACTIVATIONS, present - pushed_);
            pushed_ = present;
        }
    }

private:
    void fetch_next_chunk() {
        if (fetching_ >= KT) return;
        const uint32_t address = get_common_arg_val<uint32_t>(ARG_ACTIVATIONS), first = own_m() * KT;
        const auto source = TensorAccessor(OPERAND_LAYOUT, address, BF16_TILE_BYTES);
        for (uint32_t k = fetching_; k < chunk_end(fetching_); ++k) {
            noc_async_read<BF16_TILE_BYTES>(
                source.get_noc_addr(first + k), row_ + k * BF16_TILE_BYTES, BF16_TILE_BYTES);
        }
    }

    const uint32_t row_ = get_write_ptr(CB_ACTIVATIONS);
    const Counter present_ = counter(SEM_ACTIVATIONS);
    uint32_t fetching_ = first_own_tile(), pushed_ = 0;
};

// Forwards the blocks that the reader has landed, as many at once as every other core has free slots for.
class Weights {
public:
    Weights() : sent_(WEIGHT_SHARERS > 1 && reads_weights() ? 0 : BLOCKS) {
        if (!done()) sharers_ = on_cores(M_CORES - 1, 0, own_n(), own_n());  // NoC 1 runs backwards
    }

    bool done() const { return sent_ == BLOCKS; }

    void step() {
        if (done() || !last_multicast_arrived()) return;
        const uint32_t slot = sent_ % SLOTS, until = with_room(std::min(uint32_t{*landed_}, sent_ - slot + SLOTS));
        if (until <= sent_) return;
        const uint32_t data = ring_ + slot * BLOCK_BYTES, bytes = (until - sent_) * BLOCK_BYTES;
        multicast<M_CORES - 1>(sharers_, data, bytes, counter(SEM_FORWARDED), SEM_LANDED, until);
        sent_ = until;
    }

private:
    // How many of that many blocks every other core has had room for.
    uint32_t with_room(uint32_t blocks) const {
        for (uint32_t m = 0; blocks > SLOTS && m < M_CORES; ++m) {
            if (m != own_m()) blocks = std::min(blocks, *counter(SEM_FREED + m) + SLOTS);
        }
        return blocks;
    }

    const Counter landed_ = counter(SEM_LANDED);
    const uint32_t ring_ = get_read_ptr(CB_WEIGHTS);
    uint64_t sharers_ = 0;
    uint32_t sent_;
};

void kernel_main() {
    Activations activations;
    bool awaits_bias = BIAS && reads_weights();
    if (awaits_bias) start_bias_reads();
    Weights weights;
    while (awaits_bias || !activations.done() || !weights.done()) {
        invalidate_l1_cache();
        if (awaits_bias && ncrisc_noc_reads_flushed(noc_index)) {
            cb_push_back(CB_BIAS, BIAS_TILES);
            awaits_bias = false;
        }
        if (!activations.done()) activations.step();
        weights.step();
    }
    noc_async_write_barrier();
}
