// The formats of values in L1, and the bits that a Src or Dst register holds for them.
#pragma once

#include "base/bits.hpp"

namespace sim::unpacker {

enum Code : u8 { kFp32 = 0, kFp16 = 1, kTf32 = 4, kBf16 = 5, kInt32 = 8, kUint16 = 9, kFp8 = 10, kInt8 = 14 };

struct Format {
    const char* name;
    u32 bits;
    bool shares_exponents;
};

const Format& format_of(u32 code);

struct Conversion {
    // First to one of the layouts, in IEEE's order of bits, and then to the register's order.
    enum Step : u8 { kNone, kCutFp32, kNarrowFp32, kSigned, kUnsigned, kE5m2, kE4m3, kBlockB, kBlockA };
    enum Layout : u8 { kAsFp32, kAsBf16, kAsFp16, kAsUint16 };

    Step step;
    Layout layout;
    bool to_dst;
    u8 unused_bits;       // below the magnitude, in a block format of fewer than eight
    bool is_quick_bfp4;   // read four times as fast, which changes its largest value
    bool widens_largest;  // Blackhole makes the largest value with five bits of exponent float16's largest
};

struct Variants {
    bool is_unsigned, is_e4m3, is_quick_bfp4, widens_largest;
};

Conversion conversion_between(u32 source, u32 target, bool to_dst, Variants variants);

// Whole rows. A value that shares an exponent comes as `exponent << 8 | sign << 7 | magnitude`.
void convert(const Conversion& conversion, const u32* values, u32 rows, u32* result);

}  // namespace sim::unpacker
