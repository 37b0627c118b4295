// On NoC 1: fetches this core's share of the activations, and multicasts the weights. The output needs no
// writing: the compute kernel packs it straight into the shard.
#include <algorithm>

#include "cmm_bias.hpp"

using namespace cmm;

// Fetches its own chunks, and hands the compute kernel whatever of the row is present.
class Activations {
public:
    bool done() const { return pushed_ == KT; }
    bool are_all_asked_for() const { return fetching_ >= KT; }

    void fetch() {
        if (are_all_asked_for() || chunks_.in_flight() == CHUNKS_IN_FLIGHT || !is_due()) return;
        const uint32_t address = get_common_arg_val<uint32_t>(ARG_ACTIVATIONS), first = own_m() * KT;
        const auto source = TensorAccessor(OPERAND_LAYOUT, address, BF16_TILE_BYTES);
        chunks_.begin();
        for (uint32_t k = fetching_; k < chunk_end(fetching_); ++k) {
            chunks_.wait_for_room<CHUNK>();
            noc_async_read<BF16_TILE_BYTES>(
                source.get_noc_addr(first + k), row_ + k * BF16_TILE_BYTES, BF16_TILE_BYTES);
        }
        chunks_.end();
        fetching_ += CHUNK_STRIDE;
    }

    void hand_on() {
        if (chunks_.land()) cb_push_back(GELU ? CB_FETCHED : CB_READY, CHUNK);
        if (done()) return;
        invalidate_l1_cache();
        if (const uint32_t present = *present_; present > pushed_) {
            cb_push_back(CB_ACTIVATIONS, present - pushed_);
            pushed_ = present;
        }
    }

private:
    static constexpr uint32_t CHUNKS_IN_FLIGHT = 2, K_TILES_AHEAD = 24;

    // They share links with the weights, which they would hold up by going far ahead.
    bool is_due() const {
        if constexpr (GELU || ROTATE) return true;
        return fetching_ < *counter(SEM_LANDED) * KB + std::max(K_TILES_AHEAD, KB);
    }

    const uint32_t row_ = get_write_ptr(CB_ACTIVATIONS);
    const Counter present_ = counter(SEM_ACTIVATIONS);
    Pieces chunks_;
    uint32_t fetching_ = first_own_tile(), pushed_ = 0;
};

// Forwards each block that the reader has landed, once every other core has a free slot for it.
//
// Taking a path and waiting for it to clear cost more than a block's data does. So the path is kept while
// the next block is sure to come: DRAM has been asked for it, and there is room for it.
class Weights {
public:
    bool done() const { return sent_ == BLOCKS && !is_leaving_; }

    void step(bool may_keep_path) {
        if (is_leaving_) {
            if (!all_has_left()) return;
            *forwarded_ = sent_;
            is_leaving_ = false;
        }
        invalidate_l1_cache();
        if (!holds_path() && (!is_coming() || !last_multicast_arrived())) return;
        if (*landed_ > sent_) {
            multicast_data<M_CORES - 1>(sharers_, slot_, BLOCK_BYTES);
            slot_ = slot_ + BLOCK_BYTES == ring_ + SLOTS * BLOCK_BYTES ? ring_ : slot_ + BLOCK_BYTES;
            ++sent_;
        } else if (holds_path() || !may_keep_path) {
            return;
        }
        linked_ = may_keep_path && linked_ < MOST_LINKED && is_coming() ? linked_ + 1 : 0;
        multicast_count<M_CORES - 1>(sharers_, count_, SEM_LANDED, sent_, holds_path());
        is_leaving_ = true;
    }

private:
    static constexpr uint32_t MOST_LINKED = 16;

    bool holds_path() const { return linked_ > 0; }

    bool is_coming() {
        if (sent_ == BLOCKS || *asked_for_ <= sent_) return false;
        if (SLOTS < BLOCKS && sent_ >= with_room_) {
            with_room_ = BLOCKS;
            for (uint32_t m = 0; m < M_CORES; ++m) {
                if (m != own_m()) with_room_ = std::min(with_room_, *counter(SEM_FREED + m) + SLOTS);
            }
        }
        return sent_ < with_room_;
    }

    const Counter asked_for_ = asked_for_count(), landed_ = counter(SEM_LANDED), forwarded_ = counter(SEM_FORWARDED);
    const Counter count_ = reinterpret_cast<Counter>(get_write_ptr(CB_COUNT));
    bool is_leaving_ = false;
    const uint32_t ring_ = get_read_ptr(CB_WEIGHTS);
    uint32_t slot_ = ring_, sent_ = WEIGHT_SHARERS > 1 && reads_weights() ? 0 : BLOCKS, linked_ = 0;
    uint32_t with_room_ = SLOTS;  // the blocks for which every other core is known to have had room
    const uint64_t sharers_ = done() ? 0 : on_cores(M_CORES - 1, 0, own_n(), own_n());  // NoC 1 runs backwards
};

[[gnu::flatten]] void kernel_main() {
    Activations activations;
    activations.fetch();
    Bias bias(reads_weights());
    Weights weights;
    while (!bias.done() || !activations.done() || !weights.done()) {
        // While it holds a path, this core may send nothing else on this NoC.
        weights.step(/*may_keep_path=*/activations.are_all_asked_for());
        activations.hand_on();
        bias.hand_on();
        activations.fetch();
    }
    noc_async_read_set_trid(0);
    noc_async_write_barrier();
    cb_wait_front(CB_OUT, NT);  // or a profiler would end the op's time while the packer is still at work
}
