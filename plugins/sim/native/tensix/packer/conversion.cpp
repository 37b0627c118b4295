// What becomes of a value on its way from Dst to L1: a first conversion, ReLU, a threshold, a second
// (FormatConversion.md, ReLU.md, ExponentThresholding.md).
// Between the steps a float of any width stands at the top of 32 bits, so one comparison serves them all.
#include <algorithm>

#include "base/stop.hpp"
#include "tensix/dst.hpp"
#include "tensix/packer/stages.hpp"

namespace sim::packer {
namespace {

using enum Format;

constexpr u32 kSign = 0x80000000, kMagnitude = 0x7FFFFFFF, kInfinity = 0x7F800000;
constexpr u32 kLeastNormal = 1 << 23, kLeastShortNormal = 1 << 26, kBiasGap = (127 - 15) << 23;

template <class Change>
void each(Values& values, Change change) {
    for (u32& value : values) value = change(value);
}

// Signed, since every CPU compares those in vectors.
i32 magnitude_of(u32 value) { return i32(value & kMagnitude); }

void keep_bits(Values& values, u32 mask) {
    each(values, [=](u32 x) { return x & mask; });
}

void shift_down(Values& values, u32 bits) {
    each(values, [=](u32 x) { return x >> bits; });
}

void zero_below(Values& values, u32 least) {
    each(values, [=](u32 x) { return (x & kMagnitude) < least ? 0 : x; });
}

// To the nearest, with ties away from zero. A magnitude ends at `largest`, and one below `least` is +0.
void round(const Conversion& how, Noise& noise, Values& values, u32 dropped, u32 least, u32 largest) {
    const u32 step = 1 << dropped;
    const auto rounded = [=](u32 x, u32 nudge) {
        const u32 magnitude = std::min((x & kMagnitude) + nudge, largest) & -step;
        return i32(magnitude) < i32(least) ? 0 : (x & kSign) | magnitude;
    };
    if (how.rounds_at_random) {
        each(values, [&](u32 x) { return rounded(x, noise.draw() >> (32 - dropped)); });
    } else {
        each(values, [=](u32 x) { return rounded(x, step / 2); });
    }
}

// NaN becomes infinity.
void round_long(const Conversion& how, Noise& noise, Values& values, u32 mantissa_bits) {
    round(how, noise, values, 23 - mantissa_bits, kLeastNormal, kInfinity);
}

// To FP16, truncating and saturating.
void shorten(Values& values) {
    each(values, [](u32 x) {
        const u32 magnitude = std::clamp(magnitude_of(x) - i32(kBiasGap), 0, i32(kMagnitude >> 3));
        return (x & kSign) | (magnitude << 3 & 0xFFFF0000);
    });
}

// From FP16 to FP32. A denormal's exponent stays zero.
void lengthen(Values& values) {
    each(values, [](u32 x) {
        const u32 magnitude = x & kMagnitude;
        return (x & kSign) | ((magnitude >> 3) + (magnitude < kLeastShortNormal ? 0 : kBiasGap));
    });
}

void relu(const Conversion& how, Values& values) {
    if (how.relu_mode == 0) return;
    const i32 limit = i32(how.relu_limit << 16);
    if (limit < 0) stop(Blame::kLimit, "PACR with a negative ReLU threshold");
    if (how.relu_mode == 3) {
        // It is compared to TF32's precision only.
        each(values, [=](u32 x) { return i32(x) >= limit + (1 << 13) ? limit : std::max(i32(x), 0); });
    } else {
        each(values, [=](u32 x) { return i32(x) > limit ? x : 0; });
    }
}

// The first conversion, of FP32 or BF16.
void read_long(const Conversion& how, Noise& noise, Values& values) {
    Format middle = how.middle;
    if (how.rounds_to_tf32 && !how.is_raw) {
        if (middle != kTf32 && middle != kFp32 && !(middle == kBf16 && how.output == kFp16)) {
            refuse(how, "rounding to TF32, from ");
        }
        middle = kTf32;
    }
    if (how.is_raw && (middle == kBf16 || middle == kBfp8B)) {
        keep_bits(values, 0xFFFF0000);
    } else if (!how.is_raw && (middle == kTf32 || middle == kBf16 || middle == kBfp8B)) {
        if (!how.reads_32_bits) zero_below(values, kLeastNormal);
        round_long(how, noise, values, middle == kTf32 ? 10 : middle == kBf16 ? 7 : 6);
    } else if (!how.reads_32_bits || (middle != kFp32 && middle != kTf32)) {
        refuse(how);
    }
}

// The first conversion, of FP16.
void read_short(const Conversion& how, Noise& noise, Values& values) {
    if (how.reads_32_bits) refuse(how);
    if (how.middle == kFp16) {
        if (!how.is_raw) zero_below(values, kLeastShortNormal);
    } else if (how.is_raw && (how.middle == kBfp8A || how.middle == kFp8)) {
        keep_bits(values, how.middle == kFp8 ? 0xFF000000 : 0xFFF80000);
    } else if (how.middle == kBfp8A) {
        round(how, noise, values, 20, kLeastShortNormal, kMagnitude);
    } else {
        refuse(how);
    }
}

void write_short(const Conversion& how, Values& values) {
    if (how.output == kFp16) return shift_down(values, 16);
    if (how.output == kFp8 && how.is_e4m3) {
        return each(values, [](u32 x) {
            const i32 magnitude = (magnitude_of(x) >> 23) - ((15 - 7) << 3);
            return (x & kSign) >> 24 | (magnitude < 8 ? 0 : std::min(magnitude, 0x7F));
        });
    }
    if (how.middle != how.output) zero_below(values, kLeastShortNormal);
    if (how.output == kFp8) return shift_down(values, 24);
    each(values, [](u32 x) { return ((x & kSign) | (x & kMagnitude) >> 3) >> 16; });
}

// The second conversion.
void write(const Conversion& how, Values& values) {
    const bool is_short = has_short_exponent(how.middle);
    if (has_short_exponent(how.output)) {
        if (!is_short) shorten(values);
        return write_short(how, values);
    }
    if (is_short) lengthen(values);
    if (how.output == kFp32 || (how.output == kTf32 && how.middle != kFp32)) return;
    if (how.output != kBf16 && block_bits(how.output) == 0) refuse(how);
    if (how.middle != kBf16 && how.middle != kBfp8B) zero_below(values, kLeastNormal);
    shift_down(values, 16);
}

void convert_floats(const Conversion& how, Noise& noise, Values& values) {
    if (how.dst_has_short_exponent()) {
        each(values, [](u32 x) { return fp16_from_dst(x >> 16) << 16; });
        read_short(how, noise, values);
        relu(how, values);
    } else {
        each(values, [](u32 x) { return fp32_from_dst(x); });
        if (how.middle != kFp16) {
            read_long(how, noise, values);
            relu(how, values);
        } else if (how.is_raw) {
            refuse(how, "no rounding, from ");
        } else if (how.reads_32_bits) {
            round_long(how, noise, values, 10);
            relu(how, values);
            shorten(values);
        } else {
            shorten(values);
            relu(how, values);
        }
    }
    if (how.least_exponent != 0) {
        const bool is_short = has_short_exponent(how.middle);
        zero_below(values, is_short ? std::min(how.least_exponent, 32U) << 26 : how.least_exponent << 23);
    }
    write(how, values);
}

u32 to_byte(const Conversion& how, u32 value) {
    const u32 sign = value >> 24 & 0x80;
    if (!how.reads_32_bits) return sign;
    if (!how.is_unsigned) return sign | (how.is_raw ? value & 0x7F : std::min(value & kMagnitude, 0x7FU));
    if (how.is_raw) return value & 0xFF;
    return sign != 0 ? 0 : std::min(value, 0xFFU);
}

void convert_integers(const Conversion& how, Values& values) {
    if (how.output != how.middle) refuse(how);
    if (how.relu_mode > 1) refuse(how, "a ReLU threshold, from ");
    if (how.middle == kInt16) {
        shift_down(values, 16);
    } else if (how.middle == kInt8) {
        if (!how.reads_32_bits && (how.is_unsigned || !how.is_raw)) refuse(how);
        each(values, [how](u32 x) { return to_byte(how, fp32_from_dst(x)); });
    } else {
        if (!how.reads_32_bits) refuse(how);
        each(values, [](u32 x) { return fp32_from_dst(x); });
    }
    if (how.relu_mode != 0 && !(how.middle == kInt8 && how.is_unsigned)) {
        const u32 sign = 1U << (8 * size_of(how.middle) - 1);
        each(values, [=](u32 x) { return (x & sign) != 0 ? 0 : x; });
    }
}

}  // namespace

void refuse(const Conversion& how, const char* detail) {
    stop(Blame::kLimit, "PACR with %s%d-bit Dst through %s to %s", detail, how.reads_32_bits ? 32 : 16,
         name_of(how.middle), name_of(how.output));
}

void convert(const Conversion& how, Noise& noise, Values& values) {
    if (is_integer(how.middle)) return convert_integers(how, values);
    convert_floats(how, noise, values);
}

}  // namespace sim::packer
