// How L1 adds what the packer sends to what it holds, in each format.
#include <algorithm>
#include <bit>

#include "tensix/packer/stages.hpp"

namespace sim::packer {
namespace {

constexpr u32 kSign = 0x80000000, kExponent = 0x7F800000, kNan = 0x7FC00000;

u32 without_denormal(u32 bits) { return (bits & kExponent) != 0 ? bits : bits & kSign; }

u32 bits_of(float sum) {
    const u32 bits = std::bit_cast<u32>(sum);
    return i32(bits & ~kSign) > i32(kExponent) ? kNan : without_denormal(bits);
}

u32 round_to_even(u32 bits, u32 dropped) {
    return (bits + (bits >> dropped & 1) + (1 << (dropped - 1)) - 1) >> dropped;
}

u32 add_fp32(u32 held, u32 arriving) {
    return bits_of(std::bit_cast<float>(without_denormal(held)) +
                   std::bit_cast<float>(without_denormal(arriving)));
}

// A 16-bit pattern's value, with denormals as zero and the largest exponent as any other.
double value_of(u32 half, u32 mantissa_bits, u32 bias) {
    const u64 magnitude = half & 0x7FFF;
    const u64 wide = (magnitude << (52 - mantissa_bits)) + (u64{1023 - bias} << 52);
    return std::bit_cast<double>(u64{half >> 15} << 63 | (magnitude >> mantissa_bits != 0 ? wide : 0));
}

u32 add_finite_bf16(u32 held, u32 arriving) {
    return round_to_even(add_fp32(held << 16, arriving << 16), 16);
}

// A NaN is finite, and one in L1 outweighs any other.
u32 add_bf16(u32 held, u32 arriving) {
    const auto term = [](u32 half, double weight_of_nan) -> double {
        if ((half & 0x7FFF) == 0x7F80) return std::bit_cast<float>(half << 16);
        return value_of(half, 7, 127) * ((half & 0x7FFF) > 0x7F80 ? weight_of_nan : 1);
    };
    return round_to_even(bits_of(float(term(held, 4) + term(arriving, 1))), 16);
}

u32 add_fp16(u32 held, u32 arriving) {
    constexpr u32 kLargest = 0x7FFF;
    const double sum = value_of(held, 10, 15) + value_of(arriving, 10, 15), size = sum < 0 ? -sum : sum;
    const u32 sign = u32(std::bit_cast<u64>(sum) >> 63) << 15;
    // The adder saturates when large terms cancel, and when a sum is far too small to hold.
    if (size == 0 ? (held & kLargest) >= 30 << 10 : size < 0x1p-15) return sign | kLargest;
    if (size < 0x1p-14) return sign;
    return sign | std::min(round_to_even(std::bit_cast<u32>(float(size * 0x1p-112)), 13), kLargest);
}

// In sign and magnitude. The sum saturates, and a saturated term stays so.
template <u32 kSignBit>
u32 add_signed(u32 held, u32 arriving) {
    constexpr u32 kLargest = kSignBit - 1;
    if ((arriving & kLargest) == kLargest) return arriving;
    if ((held & kLargest) == kLargest) return held;
    const auto term = [](u32 bits) { return (bits & kSignBit) != 0 ? -i64{bits & kLargest} : i64{bits}; };
    const i64 sum = term(held) + term(arriving);
    return (sum < 0 ? kSignBit : 0) | u32(std::min(sum < 0 ? -sum : sum, i64{kLargest}));
}

u32 add_unsigned(u32 held, u32 arriving) { return std::min(held + arriving, 0xFFU); }

template <class T, u32 (*kAdd)(u32, u32)>
void add_all(const u8* __restrict held, u8* __restrict arriving, std::size_t size) {
    for (std::size_t at = 0; at < size; at += sizeof(T)) {
        store(arriving + at, T(kAdd(load<T>(held + at), load<T>(arriving + at))));
    }
}

bool are_finite_bf16(const u8* bytes, std::size_t size) {
    u16 carries = 0;
    for (std::size_t at = 0; at < size; at += 2) carries |= (load<u16>(bytes + at) & 0x7F80) + 0x80;
    return carries < 0x8000;
}

}  // namespace

void accumulate(const Conversion& how, const u8* held, u8* arriving, u32 size) {
    switch (how.output) {
        case Format::kBf16:
            if (are_finite_bf16(held, size) && are_finite_bf16(arriving, size)) {
                return add_all<u16, add_finite_bf16>(held, arriving, size);
            }
            return add_all<u16, add_bf16>(held, arriving, size);
        case Format::kFp16: return add_all<u16, add_fp16>(held, arriving, size);
        case Format::kInt32: return add_all<u32, add_signed<kSign>>(held, arriving, size);
        case Format::kInt8:
            if (how.is_unsigned) return add_all<u8, add_unsigned>(held, arriving, size);
            return add_all<u8, add_signed<0x80>>(held, arriving, size);
        // L1 takes the bytes of any other format for FP32.
        default: return add_all<u32, add_fp32>(held, arriving, size);
    }
}

}  // namespace sim::packer
