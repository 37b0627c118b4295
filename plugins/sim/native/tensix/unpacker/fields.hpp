// Where the chips keep the unpackers' settings (cfg_defines.h, and UNPACR_Regular.md for the descriptor).
#pragma once

#include "tensix/registers.hpp"

namespace sim::unpacker {

// Each unpacker has a section of a bank. These count from its start, where the tile's descriptor is.
constexpr ConfigField kSourceFormat{0, 0, 4};
constexpr ConfigField kUncompressed{0, 4, 1};
constexpr ConfigField kNoExponentSection{0, 5, 1};
constexpr ConfigField kSizeX{0, 16, 16}, kSizeY{1, 0, 8}, kSizeZ{1, 16, 8}, kSizeW{2, 0, 8};
constexpr ConfigField kDigestSize{3, 24, 8};
constexpr ConfigField kE4m3{7, 22, 1};  // Blackhole's
constexpr ConfigField kTargetFormat{8, 0, 4};
constexpr ConfigField kThrottle{8, 4, 2};
constexpr ConfigField kTransposes{8, 8, 1};
constexpr ConfigField kTilizes{8, 9, 1};
constexpr ConfigField kAdvancesFace{8, 10, 1};
constexpr ConfigField kToDst{8, 11, 1};
constexpr ConfigField kUpsamples{8, 12, 2};
constexpr ConfigField kContextsHaveFormats{8, 14, 1};
constexpr ConfigField kRowStride{8, 16, 12};  // when it tilizes, in place of the shifts
constexpr ConfigField kForcesExponent{9, 8, 1};
constexpr ConfigField kFifoSize{11, 0, 17};

// By context. Contexts 4 to 7 share some settings with 0 to 3.
constexpr ConfigField column_shift_in(u32 context) { return {8, 16 + 4 * (context % 4), 4}; }
constexpr ConfigField uncompressed_in(u32 context) { return {9, context / 4 * 16 + context % 4, 1}; }
constexpr ConfigField to_dst_in(u32 context) { return {9, context / 4 * 16 + 4 + context % 4, 1}; }
constexpr ConfigField base_address_in(u32 context) { return {12 + context, 0, 32}; }
constexpr ConfigField output_offset_in(u32 context) { return {20 + context / 2 % 2, context % 2 * 16, 16}; }
constexpr ConfigField size_x_in(u32 context) { return {22 + context / 2 % 2, context % 2 * 16, 16}; }
constexpr ConfigField address_offset_in(u32 context) { return {28 + context % 4, 0, 16}; }
constexpr ConfigField source_format_in(u32 context) { return {28 + context % 4, 16 + context / 4 * 8, 4}; }
constexpr ConfigField target_format_in(u32 context) { return {28 + context % 4, 20 + context / 4 * 8, 4}; }

// An unpacker's own places.
struct Places {
    u32 section;
    ConfigField is_unsigned, forced_exponent, output_base, stride_y, stride_z, stride_w;  // in a bank
    ConfigField context_offset;  // in a thread's words
};
constexpr ByArch<std::array<Places, 2>> kPlaces{
    {{{64, {1, 15, 1}, {50, 0, 8}, {49, 0, 18}, {56, 16, 16}, {57, 0, 16}, {57, 16, 16}, {41, 0, 4}},
      {112, {1, 16, 1}, {62, 0, 8}, {61, 0, 18}, {58, 16, 16}, {59, 0, 16}, {59, 16, 16}, {41, 8, 4}}}},
    {{{52, {1, 15, 1}, {41, 0, 8}, {40, 16, 16}, {44, 12, 12}, {45, 0, 12}, {45, 12, 16}, {39, 0, 4}},
      {92, {1, 16, 1}, {49, 0, 8}, {48, 16, 16}, {46, 12, 12}, {47, 0, 12}, {47, 12, 16}, {39, 8, 4}}}},
};

// Elsewhere in a bank.
constexpr ByArch<ConfigField> kCountsOutput{{50, 8, 1}, {41, 8, 1}};
constexpr ConfigField kOverridesThrottle{70, 3, 1};  // Blackhole's. Wormhole always heeds its throttle

// In a thread's words.
constexpr ByArch<ConfigField> kAddressesAllOfSrcA{{5, 2, 1}, {3, 2, 1}};

}  // namespace sim::unpacker
