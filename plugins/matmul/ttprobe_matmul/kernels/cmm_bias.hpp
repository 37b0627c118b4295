// Reads this core's bias, with a tile of zeros behind it. The kernel that is not busy with weights does so.
#pragma once

#include "cmm_noc.hpp"

namespace cmm {

constexpr auto BIAS_LAYOUT = TensorAccessorArgs<0>();
constexpr auto OPERAND_LAYOUT = TensorAccessorArgs<BIAS_LAYOUT.next_compile_time_args_offset()>();

inline void start_bias_reads() {
    constexpr uint32_t THROUGH_ROW_0 = 576;  // row 0 ends 32 bytes into the tile's second face
    const auto bias = TensorAccessor(BIAS_LAYOUT, get_common_arg_val<uint32_t>(ARG_BIAS), BF16_TILE_BYTES);
    const uint32_t buffer = get_write_ptr(CB_BIAS), first = own_n() * NT;
    for (uint32_t j = 0; j < NT; ++j) {
        noc_async_read<THROUGH_ROW_0>(bias.get_noc_addr(first + j), buffer + j * BF16_TILE_BYTES, THROUGH_ROW_0);
    }
    noc_async_read_one_packet_set_state(get_noc_addr(MEM_ZEROS_BASE), MEM_ZEROS_SIZE);
    for (uint32_t offset = 0; offset < BF16_TILE_BYTES; offset += MEM_ZEROS_SIZE) {
        noc_async_read_one_packet_with_state(MEM_ZEROS_BASE, buffer + ZERO_TILE * BF16_TILE_BYTES + offset);
    }
}

}  // namespace cmm
