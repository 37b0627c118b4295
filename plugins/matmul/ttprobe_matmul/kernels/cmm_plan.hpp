// What the three kernels of cmm_linear agree on. cmm.py sets the constants.
//
// A core computes one tile row of M (its index m) by NT tiles of N (its index n), in groups of WIDTH tiles.
// The cores that share m share activations: one fetches them in chunks and multicasts those, and all keep
// the whole row. With GELU they take turns, so that each transforms only its own chunks.
// The cores that share n share weights: one reads blocks of KB x WIDTH tiles into a ring, and multicasts each.
#pragma once

#include <cstdint>

namespace cmm {

constexpr uint32_t KT = get_named_compile_time_arg_val("kt");
constexpr uint32_t NT = get_named_compile_time_arg_val("nt");
constexpr uint32_t KB = get_named_compile_time_arg_val("kb");
constexpr uint32_t WIDTH = get_named_compile_time_arg_val("width");
constexpr uint32_t SLOTS = get_named_compile_time_arg_val("slots");
constexpr uint32_t CHUNK = get_named_compile_time_arg_val("chunk");
constexpr uint32_t M_CORES = get_named_compile_time_arg_val("m_cores");
constexpr uint32_t N_CORES = get_named_compile_time_arg_val("n_cores");
constexpr bool TRANSPOSED = get_named_compile_time_arg_val("transposed");
constexpr bool MULTICAST = get_named_compile_time_arg_val("multicast");
constexpr bool ROTATE = get_named_compile_time_arg_val("rotate");
constexpr bool GELU = get_named_compile_time_arg_val("gelu");
constexpr bool BIAS = get_named_compile_time_arg_val("bias");

constexpr uint32_t GROUPS = NT / WIDTH;
constexpr uint32_t K_BLOCKS = KT / KB;
constexpr uint32_t BLOCKS = GROUPS * K_BLOCKS;
constexpr uint32_t BLOCK_TILES = KB * WIDTH;
constexpr uint32_t BF16_TILE_BYTES = 2048;
constexpr uint32_t WEIGHT_TILE_BYTES = 1088;
constexpr uint32_t BLOCK_BYTES = BLOCK_TILES * WEIGHT_TILE_BYTES;
constexpr uint32_t ACTIVATION_SHARERS = MULTICAST ? N_CORES : 1;
constexpr uint32_t WEIGHT_SHARERS = MULTICAST ? M_CORES : 1;
constexpr bool TAKE_TURNS = GELU && ACTIVATION_SHARERS > 1;
constexpr uint32_t CHUNK_STRIDE = TAKE_TURNS ? N_CORES * CHUNK : CHUNK;

// CB_FETCHED and CB_READY hold no data. They count a core's own activation tiles before and after GELU.
// CB_COUNT is one word, from which a sender multicasts its count of blocks.
enum : uint32_t { CB_ACTIVATIONS, CB_WEIGHTS, CB_BIAS, CB_OUT, CB_FETCHED, CB_READY, CB_COUNT };

// Each semaphore is a running count, so that nobody ever has to reset one.
enum : uint32_t {
    SEM_ACTIVATIONS,  // K tiles of activations that are on this core
    SEM_TURNS,        // times that this core has been given the turn to multicast activations
    SEM_LANDED,       // weight blocks that are on this core
    SEM_FORWARDED,    // weight blocks that the sender has multicast
    SEM_FREED,        // plus m, on the sender: ring slots that core m has given back
};

enum : uint32_t {
    ARG_ACTIVATIONS,
    ARG_WEIGHTS,
    ARG_BIAS,
    ARG_NOC_OF_M,
    ARG_NOC_OF_N = ARG_NOC_OF_M + M_CORES,
    ARG_RUNS = ARG_NOC_OF_N + N_CORES,  // of spread weights: see weights.py
};

inline uint32_t own_m() { return TRANSPOSED ? get_absolute_logical_x() : get_absolute_logical_y(); }
inline uint32_t own_n() { return TRANSPOSED ? get_absolute_logical_y() : get_absolute_logical_x(); }

// Neighbours start at different groups, whose interleaved tiles would otherwise lie in the same banks.
inline uint32_t first_group() { return own_n() % GROUPS; }
inline uint32_t next_group(uint32_t group) { return group + 1 == GROUPS ? 0 : group + 1; }
inline uint32_t first_block() { return ROTATE ? own_n() % K_BLOCKS : 0; }
inline uint32_t next_block(uint32_t block) { return block + 1 == K_BLOCKS ? 0 : block + 1; }

// A row's sender is the first core after the DRAM bank that answers along that row, so that its multicast
// leaves that bank's busiest link alone. No two share a column, whose weights their fetching holds up.
inline uint32_t activation_sender_n(uint32_t m) {
    constexpr uint8_t COLUMNS[] = {0, 7, 2, 1, 8, 3};
    return COLUMNS[m % sizeof(COLUMNS)] % N_CORES;
}

// From the last core of a column, NoC 1 need not go round the chip. But one core cannot keep up with both.
inline uint32_t weight_sender_m() {
    if constexpr (!MULTICAST) return own_m();
    return M_CORES - 1 - (M_CORES > 1 && own_n() == activation_sender_n(M_CORES - 1));
}

inline bool reads_weights() { return own_m() == weight_sender_m(); }
inline uint32_t first_own_tile() {
    if constexpr (TAKE_TURNS) return own_n() * CHUNK;
    return !MULTICAST || own_n() == activation_sender_n(own_m()) ? 0 : KT;
}
inline uint32_t chunk_end(uint32_t start) { return KT % CHUNK == 0 || start + CHUNK < KT ? start + CHUNK : KT; }

}  // namespace cmm
