// Asks DRAM for a block of weights, in the way that suits how they lie there.
#pragma once

#include "cmm_bias.hpp"

namespace cmm {

enum Layout : uint32_t { TILES, COLUMNS, PACKED, SPREAD };  // as in weights.py
constexpr auto LAYOUT = static_cast<Layout>(get_named_compile_time_arg_val("layout"));
constexpr uint32_t BANK_TILES = get_named_compile_time_arg_val("bank_tiles");
constexpr uint32_t RUNS = get_named_compile_time_arg_val("runs");

constexpr uint32_t PARTS = LAYOUT == TILES ? KB : LAYOUT == COLUMNS ? WIDTH : 1;

using Accessor = decltype(TensorAccessor(OPERAND_LAYOUT, 0, 0));

class WeightSource {
public:
    // A template, since only a sharded tensor's accessor knows of shards.
    template <typename Weights = Accessor>
    WeightSource() {
        if constexpr (LAYOUT == SPREAD) {
            const Weights& weights = weights_;
            uint32_t argument = ARG_RUNS + own_n() * RUNS * 3;
#pragma GCC unroll 4
            for (Run& run : runs_) {
                const uint32_t shard = get_common_arg_val<uint32_t>(argument++);
                const uint32_t first = get_common_arg_val<uint32_t>(argument++);
                const uint32_t tiles = get_common_arg_val<uint32_t>(argument++);
                run = {weights.get_shard_noc_addr(shard, first * WEIGHT_TILE_BYTES), tiles * WEIGHT_TILE_BYTES};
            }
        }
    }

    void start_part(uint32_t group, uint32_t block, uint32_t part, uint32_t slot, const Pieces& blocks) const {
#ifdef CMM_NO_WEIGHT_READS
        return;
#endif
        const uint32_t corner = block * KB * N_CORES * NT + own_n() * NT + group * WIDTH;
        if constexpr (LAYOUT == SPREAD) {
            const uint32_t offset = (group * K_BLOCKS + block) * BANK_TILES * WEIGHT_TILE_BYTES;
#pragma GCC unroll 4
            for (const Run& run : runs_) {
                if (run.bytes > 0) noc_async_read<BLOCK_BYTES>(run.start + offset, slot, run.bytes);
                slot += run.bytes;
            }
        } else if constexpr (LAYOUT == PACKED) {
            noc_async_read(weights_.get_noc_addr(corner), slot, BLOCK_BYTES);
        } else if constexpr (LAYOUT == COLUMNS) {
            // A column of tiles lies in one bank, so the NoC's command changes in its addresses alone.
            const uint64_t top = weights_.get_noc_addr(corner + part);
            noc_async_read_one_packet_set_state(top, WEIGHT_TILE_BYTES);
            for (uint32_t k = 0; k < KB; ++k) {
                blocks.wait_for_room<BLOCK_TILES>();
                noc_async_read_one_packet_with_state(
                    static_cast<uint32_t>(top) + k * BANK_TILES * WEIGHT_TILE_BYTES,
                    slot + (k * WIDTH + part) * WEIGHT_TILE_BYTES);
            }
        } else {
            for (uint32_t j = 0; j < WIDTH; ++j) {
                blocks.wait_for_room<BLOCK_TILES>();
                noc_async_read<WEIGHT_TILE_BYTES>(
                    weights_.get_noc_addr(corner + part * N_CORES * NT + j),
                    slot + (part * WIDTH + j) * WEIGHT_TILE_BYTES,
                    WEIGHT_TILE_BYTES);
            }
        }
    }

private:
    // The part of each block that lies in one bank.
    struct Run {
        uint64_t start;
        uint32_t bytes;
    };

    const Accessor weights_ =
        TensorAccessor(OPERAND_LAYOUT, get_common_arg_val<uint32_t>(ARG_WEIGHTS), WEIGHT_TILE_BYTES);
    Run runs_[RUNS] = {};
};

}  // namespace cmm
