// Adds the lanes' sums to Dst. There are no denormals and no NaNs, and a sum that is too large saturates.
#include "tensix/matrix/terms.hpp"

namespace sim::matrix {
namespace {

constexpr i32 kBias = 127, kMantissaBits = 23;
constexpr i32 kWideningBits = 13;  // from a lane's ten bits after the point to float32's

struct DstFormat {
    i32 exponent_bits, mantissa_bits;

    constexpr bool is_wide() const { return mantissa_bits == kMantissaBits; }
};
constexpr DstFormat kAsFp32{8, 23}, kAsBf16{8, 7}, kAsFp16{5, 10};

// Fractions of 16 bits, for stochastic rounding. The hardware's generator is not published: these are
// uniform, and the same in every run.
SIM_INLINE I32x16 random_row(u32* count) {
    U32x16 x = (kLaneNumbers + ++*count * kColumns) * 0x9E3779B1;
    x = (x ^ x >> 16) * 0x85EBCA6B;
    x = (x ^ x >> 13) * 0xC2B2AE35;
    return I32x16(x >> 16);
}

// A lane's sum is rounded to 23 bits after the point, and for a 16-bit Dst again, to 10. The ISA page
// rounds only once there, which differs in rare near-ties. ttsim rounds twice.
template <DstFormat kFormat>
SIM_INLINE I32x16 aligned(const Term& term, I32x16 exponent) {
    constexpr i32 kDropped = kFormat.is_wide() ? 0 : kWideningBits;
    const I32x16 doubled =
        term.sum << (kWideningBits + 1) >> smaller(exponent - term.exponent, I32x16{} + 31);
    return (doubled + (1 + (kFormat.is_wide() ? 0 : 1 << kDropped))) >> (kDropped + 1);
}

// Cuts an integer to the 24 bits that a float keeps, after adding a random fraction of the last of them.
SIM_INLINE I32x16 rounded_at_random(I32x16 magnitude, I32x16 fraction) {
    const I32x16 top = I32x16(converted<F32x16>(magnitude >> 8)) >> kMantissaBits;
    const I32x16 dropped = larger(top - (kBias + kMantissaBits - 8), I32x16{});
    return (magnitude + (fraction << dropped >> 16)) >> dropped << dropped;
}

struct Halves {
    I32x16 high, low;  // each in the low 16 bits
};

SIM_INLINE Halves wide_result(I32x16 total, I32x16 exponent, u32* random_rows) {
    I32x16 magnitude = total < 0 ? -total : total;
    if (random_rows != nullptr) magnitude = rounded_at_random(magnitude, random_row(random_rows));
    // The host would round ties to even. Where it has to round, another half sends them upwards.
    const I32x16 doubled = magnitude + magnitude;
    const auto bits = I32x16(converted<F32x16>(magnitude >= 2 << kMantissaBits ? doubled + 1 : doubled));
    const I32x16 field = (bits >> kMantissaBits) + exponent - (kBias + kMantissaBits + 1);
    const I32x16 is_normal = (field > 0) & (total != 0),
                 mantissa = (is_normal & (field < 255)) != 0 ? bits : I32x16{};
    const I32x16 high = (total >> 16 & 0x8000) | (mantissa >> 8 & 0x7F00) | smaller(field, I32x16{} + 255);
    return {is_normal != 0 ? high : I32x16{}, mantissa};
}

template <DstFormat kFormat>
SIM_INLINE I32x16 narrow_result(I32x16 total, I32x16 exponent, u32* random_rows) {
    constexpr i32 kKept = kFormat.mantissa_bits, kDropped = kMantissaBits - kKept;
    constexpr i32 kLargest = kFormat.exponent_bits == 8 ? 0x7F80 : 0x7FFF;  // only bfloat16 has infinity
    const I32x16 fraction = random_rows != nullptr ? random_row(random_rows) : I32x16{} + 0x8000;
    // In a float's own bits, rounding the mantissa carries into the exponent as it should.
    const auto exact = I32x16(converted<F32x16>(total));
    const I32x16 rounded = ((exact & 0x7FFFFFFF) + (fraction >> (16 - kDropped))) >> kDropped;
    const I32x16 bits = rounded + ((exponent - (kBias + 10)) << kKept);
    const I32x16 finite = smaller(bits, I32x16{} + kLargest);
    const I32x16 result =
        (exact >> 16 & 0x8000) | (finite << kFormat.exponent_bits & 0x7FFF) | finite >> kKept;
    return ((bits >= 1 << kKept) & (total != 0)) != 0 ? result : I32x16{};
}

template <DstFormat kFormat>
SIM_INLINE void accumulate_as(const Arithmetic& work, const Terms& terms) {
    constexpr i32 kPoint = kFormat.is_wide() ? kMantissaBits : 10;
    constexpr i32 kExponentMask = (1 << kFormat.exponent_bits) - 1;
    const Block& block = work.block;
    Dst& dst = *block.dst;
    const bool has_two_lanes = work.kind == Arithmetic::kDot, adds_to_dst = work.adds_to_dst;
    const bool is_wormhole = work.is_wormhole;
    u32* const random_rows = work.random_rows;
#pragma GCC unroll 1
    for (u32 index = 0, count = block.count; index < count; ++index) {
        const u32 row = block.rows[index];
        Halves old{};
        if (adds_to_dst && !block.is_cleared(row)) {
            old.high = I32x16(read_half(dst, row));
            if (kFormat.is_wide()) old.low = I32x16(read_half(dst, row + DstRows::kLowHalf));
        }
        const I32x16 old_exponent = old.high & kExponentMask, stored = old.high & (0x7FFF - kExponentMask);
        const I32x16 mantissa = kFormat.is_wide() ? stored << 8 | old.low : stored >> 5;
        const I32x16 significand = old_exponent != 0 ? mantissa | 1 << kPoint : I32x16{};

        const auto& [first, second] = terms[index];
        I32x16 exponent = larger(old_exponent, first.exponent), total{};
        if (has_two_lanes) {
            exponent = larger(exponent, second.exponent);
            total = aligned<kFormat>(second, exponent);
        }
        total += aligned<kFormat>(first, exponent);
        const I32x16 kept = shifted_and_rounded(significand, exponent - old_exponent);
        total = old.high > 0x7FFF ? total - kept : total + kept;

        if constexpr (kFormat.is_wide()) {
            // Wormhole takes a total of minus one for minus 2^27, which is why HiFi4 into 32 bits can go
            // wrong.
            if (is_wormhole) total = total == -1 ? I32x16{} - (1 << 27) : total;
            const Halves result = wide_result(total, exponent, random_rows);
            write_half(dst, row, U32x16(result.high));
            write_half(dst, row + DstRows::kLowHalf, U32x16(result.low));
        } else {
            write_half(dst, row, U32x16(narrow_result<kFormat>(total, exponent, random_rows)));
        }
        dst.is_valid[row] = true;
    }
}

}  // namespace

void accumulate(const Arithmetic& work, const Terms& terms) {
    if (work.block.is_wide) {
        vectorised<accumulate_as<kAsFp32>>(work, terms);
    } else if (work.style_a == kFp16) {
        vectorised<accumulate_as<kAsFp16>>(work, terms);
    } else {
        vectorised<accumulate_as<kAsBf16>>(work, terms);
    }
}

}  // namespace sim::matrix
