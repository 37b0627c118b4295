// Asks DRAM for a block of weights, in the way that suits how they lie there.
#pragma once

#include "cmm_bias.hpp"

namespace cmm {

constexpr uint32_t BANK_TILES = get_named_compile_time_arg_val("bank_tiles");
constexpr uint32_t RUNS = get_named_compile_time_arg_val("runs");

constexpr uint32_t ROW_BYTES = BANK_TILES * WEIGHT_TILE_BYTES;
constexpr uint32_t PARTS = LAYOUT == TILES ? KB : LAYOUT == COLUMNS ? WIDTH : 1;

using Accessor = decltype(TensorAccessor(OPERAND_LAYOUT, 0, 0));

// As in routes.py.
enum RunField : uint32_t { BANK, FIRST, RUN_TILES, RUN_FIELDS };

inline uint32_t of_run(uint32_t index, RunField field) {
    return get_common_arg_val<uint32_t>(ARG_RUNS + (own_n() * RUNS + index) * RUN_FIELDS + field);
}

// Where spread weights start in the bank of that run.
inline uint64_t row_0(uint32_t index) {
    return get_noc_addr_from_bank_id<true>(of_run(index, BANK), get_common_arg_val<uint32_t>(ARG_WEIGHTS));
}

class WeightSource {
public:
    WeightSource() {
        if constexpr (LAYOUT == SPREAD) {
#pragma GCC unroll 4
            for (uint32_t index = 0; index < RUNS; ++index) {
                const uint32_t first = of_run(index, FIRST) * WEIGHT_TILE_BYTES;
                runs_[index] = {row_0(index) + first, of_run(index, RUN_TILES) * WEIGHT_TILE_BYTES};
            }
        }
    }

    void start_part(uint32_t group, uint32_t block, uint32_t part, uint32_t slot, const Pieces& blocks) const {
#ifdef CMM_NO_WEIGHT_READS
        return;
#endif
        const uint32_t corner = block * KB * N_CORES * NT + own_n() * NT + group * WIDTH;
        if constexpr (LAYOUT == SPREAD) {
            uint32_t row = group * K_BLOCKS + block;
            if (lies_early_) row = (row == 0 ? BLOCKS : row) - 1;
            const uint32_t offset = row * ROW_BYTES;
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
                    static_cast<uint32_t>(top) + k * ROW_BYTES,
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
    const bool lies_early_ = LAYOUT == SPREAD && of_column(own_n(), SOURCES) > 0;
    Run runs_[RUNS] = {};
};

}  // namespace cmm
