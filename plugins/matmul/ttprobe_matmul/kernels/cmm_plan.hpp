// What the three kernels of cmm_linear agree on. cmm.py sets the constants.
//
// A core computes one tile row of M (its index m) by NT tiles of N (its index n), in groups of WIDTH tiles.
// The cores that share m share activations: one fetches them in chunks and multicasts those, and all keep
// the whole row. With GELU they take turns, so that each transforms only its own chunks.
// The cores that share n share weights: one gets blocks of KB x WIDTH tiles into a ring, and multicasts each.
#pragma once

#include <cstdint>

namespace cmm {

enum Layout : uint32_t { TILES, COLUMNS, PACKED, SPREAD, RELAYED };  // as in weights.py

constexpr auto LAYOUT = static_cast<Layout>(get_named_compile_time_arg_val("layout"));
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
// Slots are given back so many at a time. A short block leaves no time to do that for each.
constexpr uint32_t BATCH = SLOTS < 16 ? 1 : SLOTS / 8;
constexpr uint32_t BLOCK_TILES = KB * WIDTH;
constexpr uint32_t BF16_TILE_BYTES = 2048;
constexpr uint32_t WEIGHT_TILE_BYTES = 1088;
constexpr uint32_t BLOCK_BYTES = BLOCK_TILES * WEIGHT_TILE_BYTES;
// A page holds the bias of four tiles of a group. Tile j has rows 16 j and 16 j + 8, since ttsim broadcasts only every eighth row.
constexpr uint32_t BIAS_ROW_STEP = 8, GROUP_BIAS_PAGES = (WIDTH + 3) / 4, BIAS_PAGES = GROUPS * GROUP_BIAS_PAGES;
constexpr uint32_t ACTIVATION_SHARERS = MULTICAST ? N_CORES : 1;
constexpr uint32_t WEIGHT_SHARERS = MULTICAST ? M_CORES : 1;
constexpr bool TAKE_TURNS = GELU && ACTIVATION_SHARERS > 1;
// Whether each row has one sender of activations, which sends no weights.
constexpr bool HAS_OWN_SENDERS = !GELU && ACTIVATION_SHARERS > 1 && WEIGHT_SHARERS > 1;
constexpr uint32_t CHUNK_STRIDE = TAKE_TURNS ? N_CORES * CHUNK : CHUNK;

// CB_FETCHED and CB_READY hold no data. They count a core's own activation tiles before and after GELU.
// CB_COUNTS has the words from which a sender multicasts its counts, and CB_RELAY the parts that it relays.
enum : uint32_t { CB_ACTIVATIONS, CB_WEIGHTS, CB_BIAS, CB_OUT, CB_FETCHED, CB_READY, CB_COUNTS, CB_RELAY };

// Each semaphore is a running count, so that nobody ever has to reset one.
enum : uint32_t {
    SEM_ACTIVATIONS,  // K tiles of activations that are on this core
    SEM_TURNS,        // times that this core has been given the turn to multicast activations
    SEM_LANDED,       // weight blocks that are on this core
    SEM_FORWARDED,    // weight blocks that the sender has multicast
    SEM_FREED,        // plus m, on the sender: ring slots that core m has given back
    SEM_RELAY = SEM_FREED + M_CORES,  // see cmm_relay.hpp
};

// As in routes.py.
enum Column : uint32_t { SENDER_M, SOURCES, RELAY_N, RELAY_FIRST, COLUMN_FIELDS };

enum : uint32_t {
    ARG_ACTIVATIONS,
    ARG_WEIGHTS,
    ARG_BIAS,
    ARG_NOC_OF_M,
    ARG_NOC_OF_N = ARG_NOC_OF_M + M_CORES,
    ARG_ACTIVATION_SENDERS = ARG_NOC_OF_N + N_CORES,
    ARG_COLUMNS = ARG_ACTIVATION_SENDERS + M_CORES,
    ARG_RUNS = ARG_COLUMNS + N_CORES * COLUMN_FIELDS,  // of spread weights
};

inline uint32_t own_m() { return TRANSPOSED ? get_absolute_logical_x() : get_absolute_logical_y(); }
inline uint32_t own_n() { return TRANSPOSED ? get_absolute_logical_y() : get_absolute_logical_x(); }

// Neighbours start at different groups, whose interleaved tiles would otherwise lie in the same banks.
inline uint32_t first_group() { return LAYOUT == SPREAD || LAYOUT == RELAYED ? 0 : own_n() % GROUPS; }
inline uint32_t next_group(uint32_t group) { return group + 1 == GROUPS ? 0 : group + 1; }
inline uint32_t first_block() { return ROTATE ? own_n() % K_BLOCKS : 0; }
inline uint32_t next_block(uint32_t block) { return block + 1 == K_BLOCKS ? 0 : block + 1; }

inline uint32_t of_column(uint32_t n, Column field) {
    return get_common_arg_val<uint32_t>(ARG_COLUMNS + n * COLUMN_FIELDS + field);
}
inline uint32_t activation_sender_n() { return get_common_arg_val<uint32_t>(ARG_ACTIVATION_SENDERS + own_m()); }
inline uint32_t weight_sender_m() { return MULTICAST ? of_column(own_n(), SENDER_M) : own_m(); }
inline bool reads_weights() { return own_m() == weight_sender_m(); }
inline uint32_t first_own_tile() {
    if constexpr (TAKE_TURNS) return own_n() * CHUNK;
    return !MULTICAST || own_n() == activation_sender_n() ? 0 : KT;
}
inline uint32_t next_slot(uint32_t offset) {
    return SLOTS < BLOCKS && offset == (SLOTS - 1) * BLOCK_BYTES ? 0 : offset + BLOCK_BYTES;
}
inline uint32_t chunk_end(uint32_t start) { return KT % CHUNK == 0 || start + CHUNK < KT ? start + CHUNK : KT; }

}  // namespace cmm
