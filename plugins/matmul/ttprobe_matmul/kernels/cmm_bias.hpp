// Reads this core's bias, behind a tile of zeros. The kernel that is not busy with weights does so.
#pragma once

#include "cmm_noc.hpp"

namespace cmm {

constexpr auto BIAS_LAYOUT = TensorAccessorArgs<0>();
constexpr auto OPERAND_LAYOUT = TensorAccessorArgs<BIAS_LAYOUT.next_compile_time_args_offset()>();

// The first group's is handed on by itself, since the rest may wait in DRAM behind many weights.
class Bias {
public:
    explicit Bias(bool is_ours) : id_(BIAS && is_ours ? FIRST_ID : END_ID) {
        if (done()) return;
        const uint32_t zeros = get_write_ptr(CB_BIAS);
        noc_async_read_set_trid(FIRST_ID);
        for (uint32_t step = 0, group = first_group(); step < GROUPS; ++step, group = next_group(group)) {
            read_group(group, zeros + (1 + step * WIDTH) * BF16_TILE_BYTES);
            if (step > 0) continue;
            noc_async_read_one_packet_set_state(get_noc_addr(MEM_ZEROS_BASE), MEM_ZEROS_SIZE);
            for (uint32_t offset = 0; offset < BF16_TILE_BYTES; offset += MEM_ZEROS_SIZE) {
                noc_async_read_one_packet_with_state(MEM_ZEROS_BASE, zeros + offset);
            }
            noc_async_read_set_trid(FIRST_ID + 1);
        }
        noc_async_read_set_trid(0);
    }

    bool done() const { return !BIAS || id_ == END_ID; }

    void hand_on() {
        if (done() || !ncrisc_noc_read_with_transaction_id_flushed(noc_index, id_)) return;
        cb_push_back(CB_BIAS, id_++ == FIRST_ID ? 1 + WIDTH : NT - WIDTH);
    }

private:
    static constexpr uint32_t FIRST_ID = TRANSACTION_IDS + 1, END_ID = FIRST_ID + (GROUPS > 1 ? 2 : 1);

    // Only row 0 of each tile, which is the start of its first two faces.
    static void read_group(uint32_t group, uint32_t to) {
        constexpr uint32_t FACE_BYTES = 512, ROW_BYTES = 32;
        const auto bias = TensorAccessor(BIAS_LAYOUT, get_common_arg_val<uint32_t>(ARG_BIAS), BF16_TILE_BYTES);
        for (uint32_t j = 0; j < WIDTH; ++j, to += BF16_TILE_BYTES) {
            const uint64_t from = bias.get_noc_addr(own_n() * NT + group * WIDTH + j);
            noc_async_read<ROW_BYTES>(from, to, ROW_BYTES);
            noc_async_read<ROW_BYTES>(from + FACE_BYTES, to + FACE_BYTES, ROW_BYTES);
        }
    }

    uint32_t id_;
};

}  // namespace cmm
