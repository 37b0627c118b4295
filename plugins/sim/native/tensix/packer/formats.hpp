// The formats that the packer's configuration can name, and the route of a value through them.
#pragma once

#include <array>

#include "tensix/registers.hpp"

namespace sim::packer {

enum class Format : u8 {
    kFp32,
    kFp16,
    kBfp8A,
    kBfp4A,
    kTf32,
    kBf16,
    kBfp8B,
    kBfp4B,
    kInt32,
    kInt16,
    kFp8,
    kBfp2A,
    kInt8 = 14,
    kBfp2B,
};

inline const char* name_of(Format format) {
    static constexpr std::array kNames{"FP32",      "FP16",      "BFP8_A", "BFP4_A", "TF32", "BF16",
                                       "BFP8_B",    "BFP4_B",    "INT32",  "INT16",  "FP8",  "BFP2_A",
                                       "format 12", "format 13", "INT8",   "BFP2_B"};
    return kNames[u32(format) & 15];
}

// The bytes of a value, as addresses count them.
constexpr u32 size_of(Format format) { return std::array{4, 2, 1, 1}[u32(format) & 3]; }

// The bits of a value in a block format, where a row shares one exponent. For other formats, 0.
constexpr u32 block_bits(Format format) {
    using enum Format;
    if (format == kBfp8A || format == kBfp8B) return 8;
    if (format == kBfp4A || format == kBfp4B) return 4;
    return format == kBfp2A || format == kBfp2B ? 2 : 0;
}

constexpr bool is_integer(Format format) {
    using enum Format;
    return format == kInt32 || format == kInt16 || format == kInt8;
}

// Five bits of exponent, and neither infinity nor NaN. The other floats have eight.
constexpr bool has_short_exponent(Format format) {
    using enum Format;
    return format == kFp16 || format == kFp8 || format == kBfp8A || format == kBfp4A || format == kBfp2A;
}

struct Conversion {
    Format middle = Format::kFp32, output = Format::kFp32;
    bool reads_32_bits = false, is_raw = false, is_unsigned = false, rounds_to_tf32 = false, is_e4m3 = false;
    bool rounds_at_random = false, rounds_blocks_at_random = false;
    u32 relu_mode = 0, relu_limit = 0, least_exponent = 0;

    bool dst_has_short_exponent() const {
        return has_short_exponent(middle) && !(middle == Format::kFp16 && rounds_to_tf32);
    }
};

// What is converted at once. It is the most that Blackhole's PACR reads: a row for each of four interfaces.
constexpr u32 kInterfaces = 4;
using Values = std::array<u32, kInterfaces * kColumns>;

// The bits of stochastic rounding. A card's are not documented, so only their statistics are a card's.
class Noise {
public:
    void seed(u32 value) { state_ = value; }

    u32 draw() {
        state_ = state_ * 6364136223846793005U + 1442695040888963407U;  // Knuth's MMIX generator
        return u32(state_ >> 32);
    }

private:
    u64 state_ = 0;
};

}  // namespace sim::packer
