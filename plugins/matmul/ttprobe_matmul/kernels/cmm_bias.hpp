// The bias. A column's sender reads it, and multicasts it with the last block of the first group.
#pragma once

#include "cmm_noc.hpp"

namespace cmm {

constexpr auto BIAS_LAYOUT = TensorAccessorArgs<0>();
constexpr auto OPERAND_LAYOUT = TensorAccessorArgs<BIAS_LAYOUT.next_compile_time_args_offset()>();
constexpr uint32_t BIAS_ROW_BYTES = 32, BIAS_STEP_BYTES = BIAS_ROW_STEP * BIAS_ROW_BYTES;
constexpr uint32_t GROUP_BIAS_BYTES = GROUP_BIAS_PAGES * BF16_TILE_BYTES;
constexpr uint32_t BIAS_BYTES = (GROUPS - 1) * GROUP_BIAS_BYTES + 2 * WIDTH * BIAS_STEP_BYTES;

constexpr uint32_t BIAS_ID = TRANSACTION_IDS + 1;

// Only row 0 of each tile, which is the start of its first two faces.
inline void ask_for_bias() {
    if constexpr (!BIAS) return;
    constexpr uint32_t FACE_BYTES = 512;
    const auto bias = TensorAccessor(BIAS_LAYOUT, get_common_arg_val<uint32_t>(ARG_BIAS), BF16_TILE_BYTES);
    const uint32_t first = own_n() * NT, pages = get_write_ptr(CB_BIAS);
    noc_async_read_set_trid(BIAS_ID);
    for (uint32_t step = 0, group = first_group(); step < GROUPS; ++step, group = next_group(group)) {
        for (uint32_t j = 0, to = pages + step * GROUP_BIAS_BYTES; j < WIDTH; ++j, to += 2 * BIAS_STEP_BYTES) {
            if constexpr (2 * NT > NOC_MAX_TRANSACTION_ID_COUNT / 2) wait_for_room_in(BIAS_ID);
            const uint64_t from = bias.get_noc_addr(first + group * WIDTH + j);
            noc_async_read<BIAS_ROW_BYTES>(from, to, BIAS_ROW_BYTES);
            noc_async_read_one_packet_with_state(static_cast<uint32_t>(from) + FACE_BYTES, to + BIAS_STEP_BYTES);
        }
    }
    wait_until_issued();
}

inline void land_bias() {
    if constexpr (!BIAS) return;
    while (!has_landed(BIAS_ID)) {}
    cb_push_back(CB_BIAS, BIAS_PAGES);
}

}  // namespace cmm
