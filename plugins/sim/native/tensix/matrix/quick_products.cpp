// The lanes' sums of products, with the same bits as in floats.cpp, at one multiply-add for each product.
//
// A lane rounds each product to ten bits below its largest exponent. The host does the same when it adds the
// product to a float whose last bit has that weight. So each sum starts from such a float, and ends as that
// float's bits plus an integer. The host would round ties to even: a nudge to SrcA's values, too small to
// change anything else, sends them away from zero.
#include "tensix/matrix/terms.hpp"

namespace sim::matrix {
namespace {

// With these exponents no float overflows or is a denormal.
constexpr u16 kLowestExponent = 80, kHighestExponent = 182;
constexpr u32 kNudge = 8;  // it outlasts the rounding of a product, so fusing makes no difference
constexpr u32 kBias = 127, kFractionBits = 10, kMantissaBits = 23;

using Floats = std::array<float, kColumns>;

// The part of each value that a phase multiplies.
SIM_INLINE void as_floats(const Source::Row* rows, u32 count, u32 mantissa, bool is_low, u32 nudge,
                          Floats* floats) {
#pragma GCC unroll 2
    for (u32 row = 0; row < count; ++row) {
        const auto bits = load_vector<U32x16>(&rows[row]);
        const U32x16 power = (bits << 13 & 0x80000000) | (bits << kMantissaBits & 0x7FFFFFFF);
        auto value = F32x16((bits & 0xFF) != 0 ? power | (bits << 5 & mantissa << 5) | nudge : power);
        if (is_low) value -= F32x16(power);
        store_vector(&floats[row], value);
    }
}

// Exponents go in pairs, the first lane's in the low half and the second's in the high half.
class Exponents {
public:
    // Each is one too small. That of a zero is so far below zero that any sum with it is too.
    SIM_INLINE I16x32 pairs(U32x16 first, U32x16 second) {
        const I16x32 less_one = I16x32((first & 0xFF) | (second << 16 & 0xFF0000)) - 1;
        lowest_ = smaller(lowest_, U16x32(less_one));
        highest_ = larger(highest_, less_one);
        return less_one & i16(0xC0FF);
    }

    SIM_INLINE bool are_in_range() const {
        return !any(I32x16((lowest_ < kLowestExponent - 1) | (highest_ >= kHighestExponent)) != 0);
    }

private:
    U16x32 lowest_ = ~U16x32{};
    I16x32 highest_{};
};

SIM_INLINE I16x32 largest_sums(const I16x32* pairs_a, const u32* pairs_b) {
    I16x32 largest{};
#pragma GCC unroll 8
    for (u32 k = 0; k < kMultipliers; ++k)
        largest = larger(largest, pairs_a[k] + I16x32(U32x16{} + pairs_b[k]));
    return largest;
}

// Halfway between two powers, so that no sum changes its exponent. In a lane of zeros the exponent wraps, to
// that of another ordinary float.
SIM_INLINE U32x16 start_of(U32x16 exponent) {
    return (exponent << kMantissaBits) +
           ((kMantissaBits - kFractionBits) << kMantissaBits | 1 << (kMantissaBits - 1));
}

SIM_INLINE F32x16 multiply_add(F32x16 a, float b, F32x16 sum) {
#ifdef __clang__
#pragma clang fp contract(on)
#endif
    return a * b + sum;
}

SIM_INLINE bool sum_products(const Arithmetic& work, Terms* terms) {
    const bool low_a = bit(work.phase, 0), low_b = bit(work.phase, 1);
    const u32 mantissa_a = work.style_a & (low_a ? 0x03E00 : 0x3C000);
    const u32 mantissa_b = work.style_b & (low_b ? 0x00F00 : 0x3F000);
    const u32 excess = kBias + places_of_phase(work.phase) - 2, rows = work.block.count;

    Exponents exponents;
    alignas(64) Floats b[8];
    alignas(64) u32 pairs_b[8][kMultipliers];
#pragma GCC unroll 1
    for (u32 row = 0; row < rows; row += 2) {
        const auto upper = load_vector<U32x16>(&work.b[row]), lower = load_vector<U32x16>(&work.b[row + 1]);
        const U32x16 first =
            __builtin_shufflevector(upper, lower, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23);
        const U32x16 second = __builtin_shufflevector(upper, lower, 8, 9, 10, 11, 12, 13, 14, 15, 24, 25, 26,
                                                      27, 28, 29, 30, 31);
        store_vector(&pairs_b[row], exponents.pairs(first, second));
    }
    alignas(64) I16x32 pairs_a[kMultipliers];
#pragma GCC unroll 8
    for (u32 k = 0; k < kMultipliers; ++k) {
        pairs_a[k] =
            exponents.pairs(load_vector<U32x16>(&work.a[k]), load_vector<U32x16>(&work.a[k + kMultipliers]));
    }
    if (!exponents.are_in_range()) return false;

    alignas(64) Floats a[kColumns];
    as_floats(work.b, rows, mantissa_b, low_b, 0, b);
    as_floats(work.a, kColumns, mantissa_a, low_a, kNudge, a);

    // Each step of a sum waits for the one before it, so the next row's exponents are found meanwhile.
    I16x32 next = largest_sums(pairs_a, pairs_b[0]);
#pragma GCC unroll 1
    for (u32 row = 0; row < rows; ++row) {
        const U32x16 first = (U32x16(next) & 0xFFFF) - excess, second = (U32x16(next) >> 16) - excess;
        auto first_sum = F32x16(start_of(first)), second_sum = F32x16(start_of(second));
#pragma GCC unroll 8
        for (u32 k = 0, other = kMultipliers; k < kMultipliers; ++k, ++other) {
            first_sum = multiply_add(load_vector<F32x16>(&a[k]), b[row][k], first_sum);
            second_sum = multiply_add(load_vector<F32x16>(&a[other]), b[row][other], second_sum);
        }
        if (row + 1 < rows) next = largest_sums(pairs_a, pairs_b[row + 1]);
        (*terms)[row][0] = {I32x16(U32x16(first_sum) - start_of(first)), I32x16(first)};
        (*terms)[row][1] = {I32x16(U32x16(second_sum) - start_of(second)), I32x16(second)};
    }
    return true;
}

}  // namespace

bool sum_products_quickly(const Arithmetic& work, Terms* terms) {
    return work.style_a != kFp16 && work.flushes_b && vectorised<sum_products>(work, terms);
}

}  // namespace sim::matrix
