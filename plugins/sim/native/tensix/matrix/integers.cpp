// The matrix unit's integer arithmetic: a sign and ten bits in the sources, a sign and 31 bits in Dst.
#include "tensix/matrix/arithmetic.hpp"

namespace sim::matrix {
namespace {

SIM_INLINE I32x16 values_of(const Source::Row& row, u32 used, bool flushes) {
    const auto bits = load_vector<I32x16>(&row);
    I32x16 magnitude = bits >> 8 & i32(used);
    if (flushes) magnitude &= (bits & 0xFF) != 0;
    return (bits & i32(kSign)) != 0 ? -magnitude : magnitude;
}

// The sum saturates. Terms are far below 2^31, so its magnitude fits 32 bits.
SIM_INLINE U32x16 accumulated(I32x16 terms, U32x16 dst) {
    constexpr u32 kLargest = 0x7FFFFFFF;
    const U32x16 old = fp32_from_dst(dst), magnitude = old & kLargest;
    const I32x16 was_negative = I32x16(old) >> 31, gain = was_negative != 0 ? -terms : terms;
    const I32x16 turns = I32x16(magnitude) < -gain;
    const U32x16 total = magnitude + U32x16(gain);
    const U32x16 result = smaller(turns != 0 ? -total : total, U32x16{} + kLargest);
    return fp32_to_dst(result | U32x16((was_negative ^ turns) & (result != 0)) << 31);
}

SIM_INLINE void compute(const Arithmetic& work) {
    const bool adds = work.kind == Arithmetic::kAdd;
    const u32 used_a = adds ? 0x3FF : bit(work.phase, 0) ? 0x1F : 0xE0;
    const u32 used_b = adds ? 0x3FF : bit(work.phase, 1) ? 0xF : 0x3F0;
    for (u32 row = 0; row < work.block.count; ++row) {
        const I32x16 b = values_of(work.b[row], used_b, work.flushes_b);
        I32x16 terms{};
        if (work.kind == Arithmetic::kDot) {
#pragma GCC unroll 1
            for (u32 k = 0; k < kColumns; ++k) terms += values_of(work.a[k], used_a, true) * b[k];
        } else {
            const I32x16 a = values_of(work.a[row], used_a, true);
            terms = adds ? a + b : a * b;
        }
        work.block.write(row, accumulated(terms, work.adds_to_dst ? work.block.read(row) : U32x16{}));
    }
}

}  // namespace

void compute_integers(const Arithmetic& work) { vectorised<compute>(work); }

}  // namespace sim::matrix
