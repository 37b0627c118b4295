#pragma once

#include <array>

#include "tensix/registers.hpp"

namespace sim {

// SrcA or SrcB: an unpacker fills one bank while the matrix unit reads the other.
struct Source {
    static constexpr u32 kRows = 64, kFaceRows = 16;
    static constexpr u32 kLowest = 0x7FFFF;  // what stands for minus infinity
    static constexpr u8 kNoFormat = 0xFF;

    // A value has a sign, ten bits of mantissa and eight of exponent, in that order.
    using Row = std::array<u32, kColumns>;

    struct Bank {
        alignas(64) std::array<Row, kRows> rows{};
        bool is_valid = false;  // the matrix unit has it
        u8 format = kNoFormat;  // what an unpacker last handed over

        void fill(u32 value) {
            for (Row& row : rows) row.fill(value);
        }
    };
    std::array<Bank, 2> banks;
    u32 unpacker_bank = 0, matrix_bank = 0;

    bool matrix_has_bank() const { return banks[matrix_bank].is_valid; }
    bool unpacker_has_bank() const { return !banks[unpacker_bank].is_valid; }

    void hand_to_matrix() {
        banks[unpacker_bank].is_valid = true;
        unpacker_bank ^= 1;
    }
};

struct MatrixState {
    u32 random_rows = 0;  // how many rows of random numbers stochastic rounding has drawn
};

}  // namespace sim
