// The lanes' sums, in integers as the hardware has them, for any operands.
#include "tensix/matrix/terms.hpp"

namespace sim::matrix {
namespace {

constexpr i32 kBias = 127, kFp16Bias = 15;
constexpr i32 kExponentOfZero = -1024;  // so that no product with a zero has the largest exponent

struct alignas(64) Factors {
    I32x16 negative;  // all ones, or none
    I32x16 magnitude, exponent;
};

SIM_INLINE I32x16 with_sign(I32x16 magnitude, I32x16 negative) { return (magnitude ^ negative) - negative; }

// With whole significands of eleven bits.
SIM_INLINE Factors decode(const Source::Row& row, Style style, bool flushes) {
    const auto bits = load_vector<I32x16>(&row);
    const I32x16 exponent = bits & 0xFF, is_zero = flushes ? exponent == 0 : I32x16{};
    const I32x16 significand = ((bits & i32(style)) >> 8 & 0x3FF) | 0x400;
    return {(bits & i32(kSign)) != 0, significand & ~is_zero, exponent | (is_zero & kExponentOfZero)};
}

// A multiplier takes five bits of SrcA and seven of SrcB.
SIM_INLINE Factors factors_of_a(const Arithmetic& work, u32 row) {
    Factors a = decode(work.a[row], work.style_a, true);
    a.magnitude = a.magnitude >> (bit(work.phase, 0) ? 1 : 6) & 0x1F;
    return a;
}

SIM_INLINE Factors factors_of_b(const Arithmetic& work, u32 row) {
    Factors b = decode(work.b[row], work.style_b, work.flushes_b);
    b.magnitude = bit(work.phase, 1) ? (b.magnitude & 0xF) << 3 : b.magnitude >> 4;
    return b;
}

// From a sum of two exponents to one of Dst's.
SIM_INLINE Term rebiased(const Arithmetic& work, I32x16 sum, I32x16 exponent) {
    const i32 excess = work.style_a != kFp16 ? kBias : work.block.is_wide ? 2 * kFp16Bias - kBias : kFp16Bias;
    exponent = larger(exponent, I32x16{}) - excess - places_of_phase(work.phase);
    return {sum & (exponent > 0), exponent};
}

SIM_INLINE void sum_products(const Arithmetic& work, Terms* terms) {
    std::array<Factors, kColumns> a;
#pragma GCC unroll 1
    for (u32 k = 0; k < kColumns; ++k) a[k] = factors_of_a(work, k);
    for (u32 row = 0; row < work.block.count; ++row) {
        const Factors b = factors_of_b(work, row);
#pragma GCC unroll 1
        for (u32 lane = 0; lane < kLanes; ++lane) {
            const u32 first = lane * kMultipliers, end = first + kMultipliers;
            I32x16 largest{}, sum{};
            for (u32 k = first; k < end; ++k) largest = larger(largest, a[k].exponent + b.exponent[k]);
#pragma GCC unroll 1
            for (u32 k = first; k < end; ++k) {
                const I32x16 places = largest - a[k].exponent - b.exponent[k];
                const I32x16 product = shifted_and_rounded(a[k].magnitude * b.magnitude[k], places);
                sum += with_sign(product, a[k].negative ^ b.negative[k]);
            }
            (*terms)[row][lane] = rebiased(work, sum, largest);
        }
    }
}

SIM_INLINE void multiply(const Arithmetic& work, Terms* terms) {
    for (u32 row = 0; row < work.block.count; ++row) {
        const Factors a = factors_of_a(work, row), b = factors_of_b(work, row);
        const I32x16 product = with_sign(a.magnitude * b.magnitude, a.negative ^ b.negative);
        (*terms)[row][0] = rebiased(work, product, a.exponent + b.exponent);
    }
}

SIM_INLINE void add(const Arithmetic& work, Terms* terms) {
    for (u32 row = 0; row < work.block.count; ++row) {
        const Factors a = decode(work.a[row], work.style_a, true);
        Factors b = decode(work.b[row], work.style_b, work.flushes_b);
        if (!work.flushes_b) b.magnitude &= (load_vector<U32x16>(&work.b[row]) & u32(work.style_b)) != 0;
        I32x16 exponent = larger(larger(a.exponent, b.exponent), I32x16{});
        I32x16 sum = with_sign(shifted_and_rounded(a.magnitude, exponent - a.exponent), a.negative) +
                     with_sign(shifted_and_rounded(b.magnitude, exponent - b.exponent), b.negative);
        if (work.style_a == kFp16 && work.block.is_wide) {
            exponent += ((exponent > 0) & kFp16Bias) + (kBias - 2 * kFp16Bias);
        } else if (!work.flushes_b) {
            sum &= exponent > 0;
        }
        (*terms)[row][0] = {sum, exponent - places_of_phase(work.phase)};
    }
}

}  // namespace

void compute_floats(const Arithmetic& work) {
    Terms terms;
    if (work.kind == Arithmetic::kAdd) {
        vectorised<add>(work, &terms);
    } else if (work.kind == Arithmetic::kMultiply) {
        vectorised<multiply>(work, &terms);
    } else if (!sum_products_quickly(work, &terms)) {
        vectorised<sum_products>(work, &terms);
    }
    accumulate(work, terms);
}

}  // namespace sim::matrix
