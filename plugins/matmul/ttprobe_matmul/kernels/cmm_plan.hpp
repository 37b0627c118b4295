// What the three kernels of cmm_linear agree on. cmm.py sets the constants.
//
// A core computes one tile row of M (its index m) by NT tiles of N (its index n). The cores that share m
// share activations: one fetches them in chunks and multicasts those, and all keep the whole row. With GELU
// they take turns, so that each transforms only its own chunks.
// The cores that share n share weights: one reads them through a ring, and multicasts each block.
#pragma once

#include <cstdint>

namespace cmm {

constexpr uint32_t KT = get_named_compile_time_arg_val("kt");
constexpr uint32_t NT = get_named_compile_time_arg_val("nt");
constexpr uint32_t KB = get_named_compile_time_arg_val("kb");
constexpr uint32_t SLOTS = get_named_compile_time_arg_val("slots");
constexpr uint32_t CHUNK = get_named_compile_time_arg_val("chunk");
constexpr uint32_t M_CORES = get_named_compile_time_arg_val("m_cores");
constexpr uint32_t N_CORES = get_named_compile_time_arg_val("n_cores");
constexpr bool TRANSPOSED = get_named_compile_time_arg_val("transposed");
constexpr bool MULTICAST = get_named_compile_time_arg_val("multicast");
constexpr bool ROTATE = get_named_compile_time_arg_val("rotate");
constexpr bool GELU = get_named_compile_time_arg_val("gelu");
constexpr bool BIAS = get_named_compile_time_arg_val("bias");

constexpr uint32_t BLOCKS = KT / KB;
constexpr uint32_t BLOCK_TILES = KB * NT;
constexpr uint32_t ZERO_TILE = NT, BIAS_TILES = NT + 1;  // a tile of zeros follows the bias
constexpr uint32_t BF16_TILE_BYTES = 2048;
constexpr uint32_t WEIGHT_TILE_BYTES = 1088;
constexpr uint32_t BLOCK_BYTES = BLOCK_TILES * WEIGHT_TILE_BYTES;
constexpr uint32_t ACTIVATION_SHARERS = MULTICAST ? N_CORES : 1;
constexpr uint32_t WEIGHT_SHARERS = MULTICAST ? M_CORES : 1;
constexpr bool TAKE_TURNS = GELU && ACTIVATION_SHARERS > 1;
constexpr uint32_t CHUNK_STRIDE = TAKE_TURNS ? N_CORES * CHUNK : CHUNK;

// CB_FETCHED and CB_READY hold no data. They count a core's own activation tiles before and after GELU.
enum : uint32_t { CB_ACTIVATIONS, CB_WEIGHTS, CB_BIAS, CB_OUT, CB_PARTIALS, CB_FETCHED, CB_READY };

// Each semaphore is a running count, so that nobody ever has to reset one.
enum : uint32_t {
    SEM_ACTIVATIONS,  // K tiles of activations that are on this core
    SEM_TURNS,        // times that this core has been given the turn to multicast activations
    SEM_LANDED,       // weight blocks that are on this core
    SEM_FORWARDED,    // weight blocks that the sender has multicast
    SEM_FREED,        // plus m, on the sender: ring slots that core m has given back
};

enum : uint32_t { ARG_ACTIVATIONS, ARG_WEIGHTS, ARG_BIAS, ARG_NOC_OF_M, ARG_NOC_OF_N = ARG_NOC_OF_M + M_CORES };

inline uint32_t own_m() { return TRANSPOSED ? get_absolute_logical_x() : get_absolute_logical_y(); }
inline uint32_t own_n() { return TRANSPOSED ? get_absolute_logical_y() : get_absolute_logical_x(); }

// Senders lie on a diagonal, so that the reads from DRAM share few links in either layout.
inline uint32_t weight_sender_m() { return MULTICAST ? own_n() % M_CORES : own_m(); }
inline bool reads_weights() { return own_m() == weight_sender_m(); }
inline uint32_t first_block() { return ROTATE ? own_n() % BLOCKS : 0; }
inline uint32_t next_block(uint32_t block) { return block + 1 == BLOCKS ? 0 : block + 1; }
inline uint32_t first_own_tile() {
    if constexpr (TAKE_TURNS) return own_n() * CHUNK;
    return !MULTICAST || own_n() == (own_m() + 1) % N_CORES ? 0 : KT;  // beside the weights' diagonal
}
inline uint32_t chunk_end(uint32_t start) { return KT % CHUNK == 0 || start + CHUNK < KT ? start + CHUNK : KT; }

}  // namespace cmm
