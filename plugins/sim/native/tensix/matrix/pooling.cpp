// GMPOOL: the largest in each column, of Dst's first row and of SrcA's rows scaled by SrcB's exponents.
#include "tensix/matrix/instruction.hpp"

namespace sim::matrix {
namespace {

constexpr i32 kLargestRank = (1 << 19) - 1;

// Ranks are integers in the order of the values: a sign, and the exponent above the mantissa.
SIM_INLINE I32x16 rank_of(U32x16 bits, U32x16 exponent) {
    const auto magnitude = I32x16(exponent << 10 | (bits >> 8 & 0x3FF));
    return (bits & kSign) != 0 ? -magnitude : magnitude;
}

SIM_INLINE I32x16 rank_of_integer(U32x16 dst) {
    const I32x16 magnitude = I32x16(fp32_from_dst(dst)) & kLargestRank;
    return I32x16(dst) < 0 ? -magnitude : magnitude;
}

// With indices, bits 8 to 11 of each value in Dst count the instructions.
SIM_INLINE U32x16 next_count(U32x16 dst) { return (dst + 0x100) & 0xF00; }

SIM_INLINE void pool(const Instruction& op) {
    const bool has_index = bit(op.word, 14), is_wide = op.is_wide(), is_integer = op.is_integer();
    const Style style = is_integer ? kTf32 : op.style(kA);
    const bool dst_is_integer = is_integer || (has_index && style == kTf32);
    // An index takes the low half of a 32-bit value.
    const Style dst_style = is_wide && !has_index ? kTf32 : style == kFp16 ? kFp16 : kBf16;
    if (style == kFp16 && dst_style == kTf32) stop(Blame::kLimit, "GMPOOL of float16 into a 32-bit Dst");
    const u32 bias = style == kFp16 ? 15 : 127, exponents = style & 0xFF;
    const u32 widening = is_wide ? 0 : 16;

    const Block block = op.block(4, is_wide);
    const U32x16 old = block.read(0, ~0U) << widening, as_source = dst_to_source(old, dst_style, true);
    I32x16 best = dst_is_integer ? rank_of_integer(old) : rank_of(as_source, (as_source & 0xFF) + bias);
    U32x16 index = old & 0xFF;
    const Source::Row *a = op.rows(kA, 16), &scales = *op.rows(kB, 8);
#pragma GCC unroll 1
    for (u32 step = 0; step < 16; ++step) {
        // The order decides between ties. Only the first eight rows have an index, and it is scrambled.
        const u32 row = step < 8 ? step ^ 4 : step;
        const U32x16 bits = load_vector<U32x16>(&a[row]) & u32(style), exponent = bits & 0xFF;
        I32x16 rank = rank_of(bits, is_integer ? U32x16{} : exponent + (scales[row] & exponents));
        rank = (scales[row] & 0xFF) != 0 ? rank & (exponent != 0) : I32x16{} - kLargestRank;
        if (row < 8) index = rank >= best ? (next_count(old) >> 4) + row * 3 % 8 : index;
        best = larger(best, rank);
    }

    const U32x16 magnitude = U32x16(best < 0 ? -best : best), sign = U32x16(best) >> 31;
    U32x16 result = has_index ? U32x16{} : sign << 31 | (magnitude & 0x1FFF);
    if (!dst_is_integer) {
        const U32x16 bits = sign << 18 | (magnitude & 0x3FF) << 8 | (((magnitude >> 10) - bias) & exponents);
        result = source_to_dst(magnitude >> 10 != 0 ? bits : U32x16{}, dst_style);
        if (dst_style != kTf32) result <<= 16;
    }
    block.write(0, (has_index ? result | next_count(old) | index : result) >> widening);
#pragma GCC unroll 1
    for (u32 row = 1; row < block.count; ++row) {
        block.write(row, has_index && is_wide ? next_count(block.read(row, ~0U)) : U32x16{});
    }
}

}  // namespace

void pool_maximum(const Instruction& op) {
    if (field(op.word, 19, 3) != 1) stop(Blame::kLimit, "GMPOOL of another size than 16x16");
    vectorised<pool>(op);
}

}  // namespace sim::matrix
