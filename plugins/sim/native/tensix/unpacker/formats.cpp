#include "tensix/unpacker/formats.hpp"

#include "base/simd.hpp"
#include "tensix/dst.hpp"

namespace sim::unpacker {
namespace {

constexpr std::array<Format, 16> kFormats{{
    {"float32", 32, false},
    {"float16", 16, false},
    {"bfloat8_a", 8, true},
    {"bfloat4_a", 4, true},
    {"tf32", 32, false},
    {"bfloat16", 16, false},
    {"bfloat8_b", 8, true},
    {"bfloat4_b", 4, true},
    {"int32 or uint32", 32, false},
    {"uint16", 16, false},
    {"float8", 8, false},
    {"bfloat2_a", 2, true},
    {},
    {},
    {"int8 or uint8", 8, false},
    {"bfloat2_b", 2, true},
}};
constexpr u32 kWideExponent = 4;  // the bit of a block format's code that gives it eight bits of exponent

// Truncates. The lowest exponent keeps its fraction, and the highest is an ordinary one.
SIM_INLINE U32x16 fp32_as_fp16(U32x16 x) {
    const I32x16 rebiased = I32x16(x >> 13 & 0x3FFFF) - ((127 - 15) << 10);
    return (x >> 16 & 0x8000) | U32x16(smaller(larger(rebiased, I32x16{}), I32x16{} + 0x7FFF));
}

// A sign and a magnitude, under an exponent that only tells them from zero.
SIM_INLINE U32x16 integer_as_fp16(U32x16 x, u32 magnitude_bits) {
    const U32x16 magnitude = x & magnitude_bits;
    return (x ^ magnitude) << 8 | (magnitude != 0 ? magnitude | 16 << 10 : magnitude);
}

SIM_INLINE U32x16 fp8_as_fp16(U32x16 x, const Conversion& how) {
    const bool is_e4m3 = how.step == Conversion::kE4m3;
    const U32x16 magnitude = x & 0x7F;
    const U32x16 widened =
        is_e4m3 ? (magnitude << 7) + (U32x16(magnitude > 7) & (15 - 7) << 10) : magnitude << 8;
    return (x & 0x80) << 8 | widened | (U32x16(magnitude == 0x7F) & (how.widens_largest ? 0xFF : 0));
}

// An exponent that falls below zero wraps, and minus zero stands for minus infinity.
SIM_INLINE U32x16 block_as_bf16(U32x16 x) {
    const U32x16 sign = (x & 0x80) << 8, magnitude = x & 0x7F;
    const U32x16 as_integer = U32x16(converted<F32x16>(I32x16(magnitude))) >> 16;
    const U32x16 scaled = as_integer + (x >> 1 & 0x7F80) - ((127 + 6) << 7);  // six bits follow the point
    return sign | (magnitude != 0 ? scaled & 0x7FFF : sign - (sign >> 8));
}

// Minus zero gets the largest exponent.
SIM_INLINE U32x16 block_as_fp16(U32x16 x, const Conversion& how) {
    const U32x16 wide = block_as_bf16(x);
    if (any(((wide & 0x7000) != 0) & ((x & 0x7F) != 0))) {
        stop(Blame::kUndefined, "UNPACR with a shared exponent beyond float16's range");
    }
    const U32x16 magnitude = (wide & 0xFFF) << 3;
    if (!how.widens_largest) return (wide & 0x8000) | magnitude;
    const I32x16 is_largest = ((x & 0xFF) == 0x80) | ((x | 0x80 | how.unused_bits) == (31 << 8 | 0xFF));
    const U32x16 largest = U32x16{} + (how.is_quick_bfp4 ? 0x7F80 : 0x7FFF);
    return (wide & 0x8000) | (is_largest != 0 ? largest : magnitude);
}

SIM_INLINE U32x16 normalised(U32x16 x, const Conversion& how) {
    switch (how.step) {
        case Conversion::kNone: return x;
        case Conversion::kCutFp32: return ((x & 0x7F800000) != 0 ? x : x & 0x80000000) >> 16;
        case Conversion::kNarrowFp32: return fp32_as_fp16(x);
        case Conversion::kSigned:
        case Conversion::kUnsigned: return integer_as_fp16(x, how.step == Conversion::kSigned ? 0x7F : 0xFF);
        case Conversion::kE5m2:
        case Conversion::kE4m3: return fp8_as_fp16(x, how);
        case Conversion::kBlockB: return block_as_bf16(x);
        default: return block_as_fp16(x, how);
    }
}

SIM_INLINE U32x16 in_source(U32x16 x, Conversion::Layout layout) {
    switch (layout) {
        case Conversion::kAsFp32: return (x >> 13 & 0x40000) | (x >> 5 & 0x3FF00) | (x >> 23 & 0xFF);
        case Conversion::kAsBf16: return (x & 0x8000) << 3 | (x & 0x7F) << 11 | (x >> 7 & 0xFF);
        case Conversion::kAsFp16: return (x & 0x8000) << 3 | (x & 0x3FF) << 8 | (x >> 10 & 0x1F);
        default: return (x & 0xFF00) << 3 | (x & 0xFF);
    }
}

SIM_INLINE U32x16 in_dst(U32x16 x, Conversion::Layout layout) {
    switch (layout) {
        case Conversion::kAsFp32: return fp32_to_dst(x);
        case Conversion::kAsBf16: return bf16_to_dst(x);
        case Conversion::kAsFp16: return fp16_to_dst(x);
        default: return x;
    }
}

SIM_INLINE void convert_rows(Conversion how, const u32* values, u32 rows, u32* result) {
#pragma GCC unroll 1
    for (u32 first = 0; first < rows * kColumns; first += kColumns) {
        const U32x16 x = normalised(load_vector<U32x16>(values + first), how);
        store_vector(result + first, how.to_dst ? in_dst(x, how.layout) : in_source(x, how.layout));
    }
}

}  // namespace

const Format& format_of(u32 code) {
    const Format& format = kFormats[code % kFormats.size()];
    if (format.bits == 0) stop(Blame::kUndefined, "UNPACR with the unknown data format %u", code);
    return format;
}

Conversion conversion_between(u32 source, u32 target, bool to_dst, Variants variants) {
    using enum Conversion::Step;
    using enum Conversion::Layout;
    const Format& format = format_of(source);
    const auto as = [&](Conversion::Step step, Conversion::Layout layout) {
        return Conversion{step,
                          layout,
                          to_dst,
                          u8(0xFF >> (format.bits < 8 ? format.bits : 8)),
                          variants.is_quick_bfp4,
                          variants.widens_largest};
    };
    if (source == kFp32 && target == kTf32) return as(kNone, kAsFp32);
    if (source == kFp32 && target == kBf16) return as(kCutFp32, kAsBf16);
    if (source == kFp32 && target == kFp16) return as(kNarrowFp32, kAsFp16);
    if (source != target || (format.bits == 32 && !to_dst)) {
        stop(Blame::kUndefined, "UNPACR with %s unpacked as %s into %s", format.name, format_of(target).name,
             to_dst ? "Dst" : "SrcA or SrcB");
    }
    if (format.shares_exponents)
        return (source & kWideExponent) != 0 ? as(kBlockB, kAsBf16) : as(kBlockA, kAsFp16);
    switch (source) {
        case kBf16: return as(kNone, kAsBf16);
        case kFp16: return as(kNone, kAsFp16);
        case kUint16: return as(kNone, kAsUint16);
        case kInt8: return as(variants.is_unsigned ? kUnsigned : kSigned, kAsFp16);
        case kFp8: return as(variants.is_e4m3 ? kE4m3 : kE5m2, kAsFp16);
        default: return as(kNone, kAsFp32);
    }
}

void convert(const Conversion& conversion, const u32* values, u32 rows, u32* result) {
    vectorised<convert_rows>(conversion, values, rows, result);
}

}  // namespace sim::unpacker
