// Block formats such as bfloat8_b, in which a row shares its largest exponent (FormatConversion.md).
#include <algorithm>

#include "tensix/packer/stages.hpp"

namespace sim::packer {
namespace {

constexpr u32 kVanishingGap = 8;  // a value whose exponent is this far below the shared one rounds to zero

u32 exponent_of(u32 value) { return field(value, 7, 8); }

// The value's significand under the shared exponent, with eight bits below the seven that it keeps.
u32 aligned(u32 value, u32 shared) {
    const u32 exponent = exponent_of(value), gap = shared - exponent;
    const u32 significand = (value & 0x7F) | (exponent != 0 ? 0x80 : 0);
    return gap < kVanishingGap ? significand << 7 >> gap : 0;
}

}  // namespace

u8 share_exponent(const Conversion& how, Noise& noise, const u32* row, u8* block) {
    u32 shared = 0;
    for (u32 i = 0; i < kColumns; ++i) shared = std::max(shared, exponent_of(row[i]));

    std::array<u32, kColumns> codes;
    for (u32 i = 0; i < kColumns; ++i) codes[i] = aligned(row[i], shared);
    if (how.rounds_blocks_at_random) {
        // Silicon drops the carry here, so the largest significand can become zero.
        for (u32& code : codes) code = field(code + (noise.draw() >> 24), 8, 7);
    } else {
        for (u32& code : codes) code = std::min((code + 0x80) >> 8, 0x7FU);
    }

    // Narrower formats truncate. A sign with no magnitude would be read as minus infinity.
    const u32 bits = block_bits(how.output);
    for (u32 i = 0; i < kColumns; ++i) {
        const u32 magnitude = codes[i] >> (8 - bits);
        codes[i] = magnitude != 0 ? row[i] >> 15 << (bits - 1) | magnitude : 0;
    }
    if (bits == 8) {
        std::copy(codes.begin(), codes.end(), block);
    } else {
        u64 all = 0;
        for (u32 i = 0; i < kColumns; ++i) all |= u64{codes[i]} << i * bits;
        std::memcpy(block, &all, kColumns * bits / 8);
    }
    return u8(shared);
}

}  // namespace sim::packer
