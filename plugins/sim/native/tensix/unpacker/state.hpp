#pragma once

#include "tensix/registers.hpp"
#include "tensix/unpacker/formats.hpp"

namespace sim {

struct UnpackerState {
    std::array<u32, kThreads> first_rows{};  // where each thread's addresses begin in the Src register
};

// What one instruction will do.
struct Unpack {
    bool is_transfer = false;  // false for an UNPACR_NOP, and whatever else reads no L1
    u32 bytes = 0;             // of values in L1
    u32 value_bits = 0, source_format = 0;
    u32 throttle = 0;  // the Throttle_mode that applies

    u32 unpacker = 0, thread = 0;
    bool needs_own_bank = false, needs_other_bank = false, needs_matrix_bank = false;
    bool hands_over = false;
    bool rewinds = false;  // its addresses then begin at `first_row_base` again
    u8 format = 0;         // what the bank is then said to hold

    // An UNPACR_NOP.
    bool fills = false;
    u32 fill = 0;

    // An UNPACR's input.
    u32 count = 0;
    u32 address = 0, skipped_bits = 0;  // of the first value
    bool tilizes = false;
    u32 row_stride = 0;  // in bytes, when it tilizes
    bool reads_exponents = false;
    u32 exponent_address = 0, skipped_in_group = 0, forced_exponent = 0;

    // Its output.
    unpacker::Conversion conversion{};
    bool to_dst = false, is_wide = false, transposes = false, writes_zeros = false;
    u32 row = 0;
    bool advances_face = false;
    u32 first_row_base = 0;
};

}  // namespace sim
