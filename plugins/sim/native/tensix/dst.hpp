// Dst's rows, as instructions number them, and its order of bits (Dst.md).
#pragma once

#include "tensix/registers.hpp"

namespace sim {

// From an instruction's row to one of `Dst::bits`. Any number is a row: it wraps.
class DstRows {
public:
    static constexpr u32 kLowHalf = 8;  // the rows from a 32-bit value's high half to its low one

    explicit DstRows(const Config& config) : access_(config.banks[0][kAccessWord]) {}

    bool remaps() const { return bit(access_, 1); }
    bool swizzles() const { return bit(access_, 0); }
    bool clears_absolute_faces() const { return bit(access_, 3); }

    u32 narrow(u32 row) const {
        return remaps() ? (row & 0x3C7) | (row & 0x30) >> 1 | (row & 8) << 2 : row & 0x3FF;
    }

    // The high half, whose flag in `Dst::is_valid` stands for both.
    u32 wide(u32 row) const {
        row = narrow(row);
        if (swizzles()) row = (row & 0x3F3) | ((row & 0x18) >> 1 ^ (row & 4) << 1);
        return spread(row);
    }

    // As ZEROACC numbers them.
    u32 unswizzled(u32 row, bool is_wide) const { return is_wide ? spread(narrow(row)) : narrow(row); }

    u32 of(u32 row, bool is_wide) const { return is_wide ? wide(row) : narrow(row); }

private:
    static u32 spread(u32 row) { return (row & 0x1F8) << 1 | (row & 0x207); }

    static constexpr u32 kAccessWord = 220;  // DEST_ACCESS_CFG, which both banks share. Wormhole has none
    u32 access_;
};

// Between IEEE's order of bits and Dst's. They take a u32, or a vector of them.
template <class T>
[[gnu::always_inline]] constexpr T bf16_to_dst(T x) {
    return (x & 0x8000) | (x & 0x7F) << 8 | (x >> 7 & 0xFF);
}

template <class T>
[[gnu::always_inline]] constexpr T bf16_from_dst(T x) {
    return (x & 0x8000) | (x >> 8 & 0x7F) | (x & 0xFF) << 7;
}

template <class T>
[[gnu::always_inline]] constexpr T fp16_to_dst(T x) {
    return (x & 0x8000) | (x & 0x3FF) << 5 | (x >> 10 & 0x1F);
}

template <class T>
[[gnu::always_inline]] constexpr T fp16_from_dst(T x) {
    return (x & 0x8000) | (x >> 5 & 0x3FF) | (x & 0x1F) << 10;
}

// For 32-bit integers too.
template <class T>
[[gnu::always_inline]] constexpr T fp32_to_dst(T x) {
    return (x & 0x8000FFFF) | (x & 0x7F0000) << 8 | (x >> 7 & 0xFF0000);
}

template <class T>
[[gnu::always_inline]] constexpr T fp32_from_dst(T x) {
    return (x & 0x8000FFFF) | (x >> 8 & 0x7F0000) | (x & 0xFF0000) << 7;
}

}  // namespace sim
