// Instructions that multiply, and those that look up tables.
#include <bit>

#include "tensix/vector/lanes.hpp"

namespace sim::vector {
namespace {

// Bits of a mode.
constexpr u32 kNegateA = 1, kNegateC = 2, kIndirectA = 4, kKeepSign = 4, kIndirectD = 8;
constexpr u32 kIndices = 7;  // the register that names others, for the indirect modes

constexpr u32 kNan = 0x7FC00000, kLeastNormal = 1 << 23, kOne = 0x3F800000;

i32 exponent_of(u32 word) { return i32(field(word, 23, 8)); }
u32 significand_of(u32 word) { return (word & kMantissa) | kLeastNormal; }
bool is_nan(u32 word) { return (word & kMagnitude) > kExponent; }

// Lost bits make the count of steps odd, but a term below one step leaves no trace.
SIM_INLINE i32 align(u32 steps, i32 gap, u32 sign) {
    const u32 places = gap < 31 ? gap : 31, kept = steps >> places, negates = i32(sign) >> 31;
    const u32 is_inexact = all_if(kept != 0) & all_if(kept << places != steps) & 1;
    return i32(((kept | is_inexact) ^ negates) - negates);
}

// The multiply-add is only partly fused: both terms are cut to 26 bits below the larger exponent, added,
// and rounded to nearest even. Denormals are zero, as is a product whose exponent is too small.
template <Arch kArch>
SIM_INLINE u32 fuse_finite(u32 a, u32 b, u32 c) {
    constexpr bool kIsWormhole = kArch == Arch::kWormhole;
    const i32 sum = exponent_of(a) + exponent_of(b) - 127, of_c = exponent_of(c);
    const i32 of_factors = kIsWormhole && sum > 255 ? 255 : sum;
    const u32 has_product =
        all_if(exponent_of(a) != 0) & all_if(exponent_of(b) != 0) & all_if(of_factors >= 0);
    const i32 of_product = i32(of_factors & has_product), larger = of_product > of_c ? of_product : of_c;

    // The product has 48 bits. Halves of 12 keep each step within 32.
    const u32 x = significand_of(a), y = significand_of(b), low = (x & 0xFFF) * (y & 0xFFF);
    const u32 middle = (x >> 12) * (y & 0xFFF) + (x & 0xFFF) * (y >> 12) + (low >> 12);
    const u32 is_inexact = ((middle & 0xFF) | (low & 0xFFF)) != 0 ? 1 : 0;
    const u32 product = (((x >> 12) * (y >> 12) << 4) + (middle >> 8)) | is_inexact;
    const i32 total = align(product & has_product, larger - of_product, a ^ b) +
                      align(significand_of(c) << 3 & all_if(of_c != 0), larger - of_c, c);

    i32 size = total < 0 ? -total : total;
    // When the sum has carried by two places, Wormhole's rounding misses the second bit that it drops.
    if (kIsWormhole) size &= ~(size >> 28 << 1);
    const auto rounded = float(size);
    const u32 bits = std::bit_cast<u32>(rounded);
    const i32 exponent = exponent_of(bits) + larger - (127 + 26);
    const u32 normal = choose(all_if(exponent >= 255), kExponent, u32(exponent) << 23 | (bits & kMantissa));
    // Wormhole's zeros have no sign.
    if (kIsWormhole) return ((u32(total) & kSign) | normal) & all_if(exponent > 0) & all_if(total != 0);
    // Below the normal range, a mantissa of all ones rounds up to the smallest normal. Any other gives zero.
    const u32 truncated = bits + all_if(i32(rounded) > size);
    const u32 tiny = kLeastNormal & all_if((truncated & kMantissa) == kMantissa);
    const u32 result = (u32(total) & kSign) | choose(all_if(exponent <= 0), tiny, normal);
    return choose(all_if(total == 0), (a ^ b) & c & kSign, result);
}

// Whether a term is not finite. A product whose exponent is too large overflows, whatever is added to it.
SIM_INLINE bool is_special(u32 a, u32 b, u32 c) {
    const i32 x = exponent_of(a), y = exponent_of(b);
    return (all_if(x == 255) | all_if(y == 255) | all_if(exponent_of(c) == 255) |
            all_if(x + y - 127 >= 255)) != 0;
}

u32 special_on_blackhole(u32 a, u32 b, u32 c) {
    const u32 infinity = ((a ^ b) & kSign) | kExponent;
    if (is_nan(a) || is_nan(b) || is_nan(c)) return kNan;
    if (exponent_of(a) != 255 && exponent_of(b) != 255) return exponent_of(c) == 255 ? c : infinity;
    return exponent_of(a) == 0 || exponent_of(b) == 0 || c == (infinity ^ kSign) ? kNan : infinity;
}

// A NaN has the sign of the term that made it, and the mantissa of the sum as if all were finite, made odd.
u32 special_on_wormhole(u32 a, u32 b, u32 c, u32 as_finite) {
    const u32 infinity = ((a ^ b) & kSign) | kExponent, mantissa = (as_finite & kMantissa) | 1;
    const i32 x = exponent_of(a), y = exponent_of(b);
    const bool is_infinite = x == 255 || y == 255 || x + y - 127 >= 255;
    if (is_nan(a) || is_nan(b) || (is_infinite && (x == 0 || y == 0 || c == (infinity ^ kSign)))) {
        return infinity | mantissa;
    }
    return is_nan(c) ? (c & ~kMantissa) | mantissa : exponent_of(c) == 255 ? c : infinity;
}

// Returns the special lanes, whose results are still wrong.
template <Arch kArch>
SIM_INLINE Mask fuse_lanes(const Words& a, const Words& b, const Words& c, Words* __restrict result) {
    for (u32 i = 0; i < kLanes; ++i) (*result)[i] = fuse_finite<kArch>(a[i], b[i], c[i]);
    return lanes_where([&](u32 i) { return is_special(a[i], b[i], c[i]); });
}

Words fuse(const VectorState& state, const Words& a, const Words& b, const Words& c) {
    Words result;
    Mask left = state.is_wormhole() ? vectorised<fuse_lanes<Arch::kWormhole>>(a, b, c, &result)
                                    : vectorised<fuse_lanes<Arch::kBlackhole>>(a, b, c, &result);
    for (; left != 0; left &= left - 1) {
        const u32 i = std::countr_zero(left);
        result[i] = state.is_wormhole() ? special_on_wormhole(a[i], b[i], c[i], result[i])
                                        : special_on_blackhole(a[i], b[i], c[i]);
    }
    return result;
}

Words negated_if(const Words& words, u32 negates) {
    return each_lane([&](u32 i) { return words[i] ^ (negates != 0 ? kSign : 0); });
}

Words first_factor(const VectorState& state, const Op& op) {
    if ((op.mode & kIndirectA) == 0) return state.registers[op.va];
    return each_lane([&](u32 i) { return state.registers[state.registers[kIndices][i] & 15][i]; });
}

void deliver(VectorState& state, const Op& op, const Words& result) {
    const auto send = [&](u32 target, Mask lanes) {
        check_target(state, op, target);
        if (is_writable(target)) add_write(state.products[state.newer_products], target, result, lanes);
    };
    if ((op.mode & kIndirectD) == 0 || op.target == kStaging) return send(op.target, state.enabled);
    const Words& targets = state.registers[kIndices];
    for (Mask left = state.enabled; left != 0;) {
        const u32 target = targets[std::countr_zero(left)] & 15;
        const Mask lanes = left & lanes_where([&](u32 i) { return (targets[i] & 15) == target; });
        send(target, lanes);
        left ^= lanes;
    }
}

u32 byte_coefficient(u32 word) {
    const u32 wide = field(word, 7, 1) << 31 | (127 - field(word, 4, 3)) << 23 | (word & 15) << 19;
    return (word & 0xFF) == 0xFF ? 0 : wide;
}

u32 half_coefficient(u32 word) { return half_to_float(word) & ((word & 0x7C00) == 0x7C00 ? kSign : ~0U); }

// The mantissa of the reciprocal, to seven bits, at the middle of each step of a seven-bit mantissa.
constexpr auto kReciprocals = [] {
    std::array<u8, 128> table{};
    for (u32 i = 0; i < table.size(); ++i) table[i] = u8((2 * 65536 / (257 + 2 * i) + 1) / 2 - 128);
    return table;
}();

// The exponential, truncated to BF16, of each BF16 from 1/64 up to 2.
constexpr u32 kFirstPower = 0x3C80;
constexpr auto kPowers = [] {
    std::array<u16, 0x4000 - kFirstPower> table{};
    for (u32 i = 0; i < table.size(); ++i) {
        const double x = std::bit_cast<float>((kFirstPower + i) << 16);
        double sum = 1;
        for (u32 term = 16; term > 0; --term) sum = 1 + sum * x / term;
        table[i] = u16((std::bit_cast<u64>(sum) >> 45) - ((1023 - 127) << 7));
    }
    return table;
}();

u32 reciprocal_of(u32 word) {
    const i32 exponent = exponent_of(word);
    if (exponent == 0) return kExponent;
    return exponent >= 253 ? 0 : (253 - exponent) << 23 | kReciprocals[field(word, 16, 7)] << 16;
}

u32 exponential_of(u32 word) {
    if (exponent_of(word) == 0) return kOne;
    const u32 high = field(word, 16, 15);
    const u32 power = high < kFirstPower ? 0x3F81 : high < 0x4000 ? kPowers[high - kFirstPower] : 0x4080;
    return power << 16 | (word & 0xFFFF);
}

}  // namespace

// SFPADD and SFPMUL are the same instruction, for which kernels name a constant one or zero.
void multiply_add(VectorState& state, const Op& op) {
    const Words a = negated_if(first_factor(state, op), op.mode & kNegateA);
    deliver(state, op,
            fuse(state, a, state.registers[op.vb], negated_if(state.registers[op.vc], op.mode & kNegateC)));
}

void multiply_add_immediate(VectorState& state, const Op& op) {
    const Words immediate = each_lane([&](u32) { return op.imm16() << 16; });
    const Words value = negated_if(state.registers[op.vc], op.mode & kNegateC);
    const bool adds = op.opcode == kSfpaddi;
    deliver(state, op,
            fuse(state, immediate, adds ? state.registers[kOneRegister] : value,
                 adds ? value : state.registers[kZeroRegister]));
}

void multiply_integers(VectorState& state, const Op& op) {
    const Words a = first_factor(state, op), &b = state.registers[op.vb], &c = state.registers[op.vc];
    // The third operand goes through the adder for floats, to which a denormal is zero.
    if ((state.enabled & lanes_where([&](u32 i) { return exponent_of(c[i]) != 0; })) != 0) {
        stop(Blame::kLimit, "SFPMUL24 with a third operand that is not zero");
    }
    const u32 dropped = bit(op.mode, 0) ? 23 : 0;
    deliver(state, op, each_lane([&](u32 i) {
                return u32(u64{a[i] & kMantissa} * (b[i] & kMantissa) >> dropped) & kMantissa;
            }));
}

// SFPLUT and SFPLUTFP32: a slope and an offset, chosen by the size of register 3.
void piecewise_linear(VectorState& state, const Op& op) {
    const auto& registers = state.registers;
    const Words size = each_lane([&](u32 i) { return registers[3][i] & kMagnitude; });
    const auto from = [&](u32 i, float start) { return all_if(i32(size[i]) >= std::bit_cast<i32>(start)); };
    const auto piece_of = [&](u32 first) {
        return each_lane([&](u32 i) {
            return choose(from(i, 2), registers[first + 2][i],
                          choose(from(i, 1), registers[first + 1][i], registers[first][i]));
        });
    };
    Words slope = piece_of(0), offset = piece_of(4);
    if (op.opcode == kSfplut) {
        offset = each_lane([&](u32 i) { return byte_coefficient(slope[i]); });
        slope = each_lane([&](u32 i) { return byte_coefficient(slope[i] >> 8); });
    } else if ((op.mode & 10) == 10) {
        offset = each_lane([&](u32 i) { return half_coefficient(slope[i]); });
        slope = each_lane([&](u32 i) { return half_coefficient(slope[i] >> 16); });
    } else if (bit(op.mode, 1)) {
        // Each piece is split in two, and its second part has the words' high halves.
        const float last = bit(op.mode, 0) ? 4 : 3;
        for (u32 i = 0; i < kLanes; ++i) {
            const u32 is_high = from(i, 0.5) ^ from(i, 1) ^ from(i, 1.5) ^ from(i, 2) ^ from(i, last);
            slope[i] = half_coefficient(choose(is_high, slope[i] >> 16, slope[i]));
            offset[i] = half_coefficient(choose(is_high, offset[i] >> 16, offset[i]));
        }
    }
    const Words result = fuse(state, slope, size, offset);
    const u32 kept = op.mode & kKeepSign ? kSign : 0;
    deliver(state, op, each_lane([&](u32 i) { return choose(kept, registers[3][i], result[i]); }));
}

// SFPARECIP works on the magnitude. Mode 1 changes only the lanes where VB is negative, and drops their sign.
void approximate(VectorState& state, const Op& op) {
    const Words &b = state.registers[op.vb], &c = state.registers[op.vc];
    write_result(state, op, [&](u32 i) {
        if (op.mode == 1) return i32(b[i]) < 0 ? reciprocal_of(c[i]) : c[i];
        return (c[i] & kSign) | (op.mode == 0 ? reciprocal_of(c[i]) : exponential_of(c[i]));
    });
}

}  // namespace sim::vector
