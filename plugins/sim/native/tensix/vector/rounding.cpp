// Instructions that round and convert, and their random numbers. Their integers are a sign and a magnitude.
#include <bit>

#include "tensix/vector/lanes.hpp"

namespace sim::vector {
namespace {

enum Direction : u8 { kToNearest, kAtRandom, kToZero };

// By the mode of a rounding to an integer. Odd modes keep the sign.
constexpr std::array<u32, 8> kLargest{0, 0, 255, 127, 255, 127, 65535, 32767};

u32 next_random(u32 state) { return state >> 1 | ~(state >> 31 ^ state >> 21 ^ state >> 1 ^ state) << 31; }

// Drops low bits of the mantissa. Zeros and denormals become +0, and NaNs infinities.
u32 shorten(u32 value, u32 dropped, u32 threshold) {
    const u32 step = 1U << dropped, exponent = value & kExponent;
    const u32 rounded = (value + step - (threshold >> (23 - dropped))) & -step;
    return exponent == kExponent ? value & ~kMantissa : exponent == 0 ? 0 : rounded;
}

u32 round_integer(u32 value, u32 places, u32 threshold) {
    return u32(((u64{value & kMagnitude} << 23 >> places) + (1 << 23) - threshold) >> 23);
}

u32 round_float(u32 value, u32 threshold) {
    constexpr i32 kHalf = 0x3F000000, kLimit = 0x47800000;  // 65536, which also stands for NaN
    const i32 magnitude = i32(value & kMagnitude);
    const auto size = std::bit_cast<float>(magnitude < kHalf    ? kHalf
                                           : magnitude < kLimit ? magnitude
                                                                : kLimit);
    const i32 whole = i32(size), fraction = i32((size - float(whole)) * 0x1p23F);
    return (whole + (fraction >= i32(threshold) ? 1 : 0)) & all_if(magnitude >= kHalf);
}

// A double holds the integer exactly, and its low 29 bits are those that a float lacks.
u32 to_float_at_random(u32 magnitude, u32 random) {
    const auto exact = std::bit_cast<u64>(double(magnitude));
    const u32 truncated = std::bit_cast<u32>(float(std::bit_cast<double>(exact >> 29 << 29)));
    return truncated + ((exact >> 22 & 0x7F) > field(random, 10, 7) ? 1 : 0);
}

}  // namespace

// The lanes hold one sequence, two steps apart. The documentation is silent here; this is as on ttsim.
void Random::seed(u32 value) {
    for (u32 step = 0; step < 32; ++step) value = next_random(value);
    for (u32 lane = kLanes; lane-- > 0;) state_[lane] = value = next_random(next_random(value));
}

Words Random::draw(Mask lanes) {
    const Words drawn = state_;
    state_ = each_lane([&](u32 i) { return choose(all_if_in(lanes, i), next_random(drawn[i]), drawn[i]); });
    return drawn;
}

// SFP_STOCH_RND rounds away from zero when the first 23 bits that it drops reach a threshold.
void round_off(VectorState& state, const Op& op) {
    const u32 direction = field(op.word, 21, 2), kind = op.mode & 7;
    if (direction > kToZero) stop(Blame::kLimit, "SFP_STOCH_RND with rounding mode %u", direction);
    if (direction == kToZero && state.is_wormhole()) {
        stop(Blame::kUndefined, "SFP_STOCH_RND towards zero, which only Blackhole has");
    }
    const Words random = state.random.draw(state.enabled);
    const u32 fixed = direction == kToZero ? kMantissa : 1 << 22, is_random = all_if(direction == kAtRandom);
    const auto threshold = [&](u32 i) { return choose(is_random, random[i] & kMantissa, fixed); };
    const Words &b = state.registers[op.vb], &c = state.registers[op.vc];
    if (kind < 2) {
        const u32 dropped = kind == 0 ? 13 : 16;
        return write_result(state, op, [&](u32 i) { return shorten(c[i], dropped, threshold(i)); });
    }
    Words rounded;
    if (kind == 4 || kind == 5) {
        const u32 places = op.word >> 16, is_immediate = all_if(bit(op.mode, 3));
        rounded = each_lane([&](u32 i) {
            return round_integer(c[i], choose(is_immediate, places, b[i]) & 31, threshold(i));
        });
    } else {
        rounded = each_lane([&](u32 i) { return round_float(c[i], threshold(i)); });
    }
    const u32 largest = kLargest[kind], sign = kind % 2 != 0 ? kSign : 0;
    write_result(state, op, [&](u32 i) {
        return (rounded[i] < largest ? rounded[i] : largest) | (c[i] & sign & all_if(rounded[i] != 0));
    });
}

void cast(VectorState& state, const Op& op) {
    const Words& c = state.registers[op.vc];
    if (op.mode == 0) {
        write_result(state, op, [&](u32 i) {
            return (c[i] & kSign) | std::bit_cast<u32>(float(i32(c[i] & kMagnitude)));
        });
    } else if (op.mode == 1) {
        const Words random = state.random.draw(state.enabled);
        write_result(state, op, [&](u32 i) {
            return (c[i] & kSign) | to_float_at_random(c[i] & kMagnitude, random[i]);
        });
    } else if (op.mode == 2) {
        absolute(state, op);  // it was meant as a conversion, but this is what silicon does
    } else {
        // To or from two's complement.
        write_result(state, op, [&](u32 i) { return i32(c[i]) < 0 ? kSign | -c[i] : c[i]; });
    }
}

}  // namespace sim::vector
