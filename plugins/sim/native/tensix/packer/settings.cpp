// A packer's configuration, decoded when its words have changed.
#include <algorithm>
#include <bit>

#include "base/stop.hpp"
#include "tensix/packer/stages.hpp"

namespace sim::packer {
namespace {

using Bank = std::array<u32, Config::kWords>;
using Words = Sources;

// `Sources` starts with a run of words that all packers share, and then has words from here and there.
enum Word : u8 {
    kXyStrides,
    kZwStrides,
    kBases = 4,
    kReading = 6,
    kFaceMasks,
    kRowMaps,
    kEdgeMasks = 12,
    kRunSize = 16,
    kFormats = kRunSize,
    kAlu,
    kRelu,
    kDescaling,
    kCounters,
    kSizes,
    kRoute,
    kModes,
    kFifo,
    kOffset,
};
constexpr ByArch<u32> kRunStart{12, 8};
using Places = std::array<u8, Sources{}.size() - kRunSize>;
constexpr ByArch<std::array<Places, 4>> kPlaces{
    {{{0, 1, 2, 8, 28, 68, 70, 71, 101, 180}}},
    {{{0, 1, 2, 7, 24, 56, 58, 59, 89, 152},
      {0, 1, 2, 7, 25, 84, 86, 87, 91, 153},
      {0, 1, 2, 7, 26, 96, 98, 99, 129, 154},
      {0, 1, 2, 7, 27, 124, 126, 127, 131, 155}}},
};

constexpr ConfigField kDstOverrideFormat{kFormats, 10, 4}, kDstIsOverridden{kFormats, 14, 1};
constexpr ConfigField kDstFormat{kAlu, 25, 4}, kRoundsAtRandom{kAlu, 1, 1}, kRoundsBlocksAtRandom{kAlu, 2, 1};
constexpr ConfigField kReluMode{kRelu, 2, 2}, kReluLimit{kRelu, 6, 16};
constexpr ConfigField kReads32Bits{kReading, 0, 1}, kIsUnsigned{kReading, 1, 1}, kIsRaw{kReading, 2, 1},
    kRoundsToTf32{kReading, 3, 1};
constexpr ConfigField kMasksWithInfinity{kEdgeMasks, 16, 1}, kRowsPerFace{kCounters, 8, 8};
constexpr ConfigField kExponentLines{kSizes, 16, 16};
constexpr ConfigField kIsUncompressed{kRoute, 0, 1}, kOutput{kRoute, 4, 4}, kMiddle{kRoute, 8, 4};
constexpr ConfigField kMasksFromRowZero{kRoute, 23, 1};  // Wormhole always does
constexpr ConfigField kHasThreshold{kModes, 20, 1}, kThreshold{kModes, 24, 8};
constexpr ByArch<ConfigField> kAccumulates{{kModes, 19, 1}, {kModes, 21, 1}}, kIsE4m3{{kModes, 23, 1}, {}};
constexpr ConfigField kFirstRow{kOffset, 0, 12};
constexpr ByArch<u32> kStrideBits{16, 12}, kBaseBits{18, 16};

struct Feature {
    ConfigField field;
    const char* name;
    std::optional<Arch> only{};
};

constexpr std::array<Feature, 16> kNotModelled{{
    {{kDescaling, 0, 1}, "integer descaling"},
    {{kFaceMasks, 8, 1}, "an edge mask for each face"},
    {{kCounters, 0, 8}, "tiles that end by a count"},
    {{kCounters, 23, 1}, "transposed counters"},
    {{kRoute, 1, 1}, "a running output offset"},
    {{kRoute, 12, 1}, "shared exponents turned off"},
    {{kRoute, 13, 1}, "automatic selection of rows", Arch::kBlackhole},
    {{kRoute, 13, 1}, "a forced end for each face", Arch::kWormhole},
    {{kRoute, 14, 1}, "an output FIFO"},
    {{kRoute, 16, 1}, "L1 as its source"},
    {{kRoute, 17, 4}, "a first read interface other than 0", Arch::kBlackhole},
    {{kRoute, 21, 1}, "zero compression"},
    {{kRoute, 22, 1}, "tile headers"},
    {{kModes, 0, 19}, "downsampling"},
    {{kModes, 19, 1}, "its second read mode", Arch::kWormhole},
    {{kFifo, 0, 17}, "an output FIFO"},
}};

Conversion read_conversion(const Words& words, Arch arch) {
    const auto read_as = Format((kDstIsOverridden.in(words) ? kDstOverrideFormat : kDstFormat).in(words));
    const auto middle = Format(kMiddle.in(words));
    if (read_as != middle) {
        stop(Blame::kLimit, "PACR with Dst read as %s but packed as %s", name_of(read_as), name_of(middle));
    }
    return {
        .middle = middle,
        .output = Format(kOutput.in(words)),
        .reads_32_bits = kReads32Bits.in(words) != 0,
        .is_raw = kIsRaw.in(words) != 0,
        .is_unsigned = kIsUnsigned.in(words) != 0,
        .rounds_to_tf32 = kRoundsToTf32.in(words) != 0,
        .is_e4m3 = kIsE4m3[arch].in(words) != 0,
        .rounds_at_random = kRoundsAtRandom.in(words) != 0,
        .rounds_blocks_at_random = kRoundsBlocksAtRandom.in(words) != 0,
        .relu_mode = kReluMode.in(words),
        .relu_limit = kReluMode.in(words) > 1 ? kReluLimit.in(words) : 0,
        .least_exponent = kHasThreshold.in(words) ? kThreshold.in(words) : 0,
    };
}

Strides read_strides(const Words& words, u32 channel, Arch arch) {
    const u32 xy = words[kXyStrides + 2 * channel], zw = words[kZwStrides + 2 * channel],
              bits = kStrideBits[arch];
    return {field(words[kBases + channel], 0, kBaseBits[arch]), field(xy, 0, 4), field(xy, bits, bits),
            field(zw, 0, bits), field(zw, bits, 16)};
}

void read_edge_masks(const Words& words, u32 index, Arch arch, Settings& settings) {
    const Conversion& how = settings.how;
    const u32 stride = settings.source.y / (kColumns * size_of(how.middle)) & 0x1FF;
    const u32 groups = settings.first_row >> (stride == 0 ? 0 : std::countr_zero(stride));
    const u32 first = arch == Arch::kWormhole || kMasksFromRowZero.in(words) ? 0 : 4 * groups;
    const u32 row_map = words[kRowMaps + field(words[kEdgeMasks], 17 + 2 * index, 2)];
    for (u32 row = 0; row < settings.kept.size(); ++row) {
        const u32 choice = field(row_map, (first + row) % 16 * 2, 2);
        settings.kept[row] = u16(words[kEdgeMasks + choice]);
        settings.masks_edges |= settings.kept[row] != 0xFFFF;
    }
    if (!settings.masks_edges || !kMasksWithInfinity.in(words)) return;
    if (is_integer(how.middle)) refuse(how, "an edge mask of minus infinity, from ");
    settings.filler = how.dst_has_short_exponent() ? 0xFFFF0000 : 0x80FF0000;
}

Settings decode(const Words& words, u32 index, Arch arch) {
    for (const Feature& feature : kNotModelled) {
        if (feature.only.value_or(arch) == arch && feature.field.in(words))
            stop(Blame::kLimit, "PACR with %s", feature.name);
    }
    if (!kIsUncompressed.in(words)) stop(Blame::kLimit, "PACR with zero compression");
    const Conversion how = read_conversion(words, arch);
    Settings settings{
        .how = how,
        .accumulates = kAccumulates[arch].in(words) != 0,
        .source = read_strides(words, 0, arch),
        .target = read_strides(words, 1, arch),
        .first_row = kFirstRow.in(words),
        .exponent_bytes = size_of(how.output) == 1 ? kLine * kExponentLines.in(words) : 0,
        .rows_per_face = kRowsPerFace.in(words),
    };
    if (settings.accumulates && block_bits(how.output) != 0) {
        stop(Blame::kUndefined, "PACR with L1 accumulation in %s", name_of(how.output));
    }
    read_edge_masks(words, index, arch, settings);
    return settings;
}

}  // namespace

const Settings& read_settings(Packer& packer, u32 index, Arch arch, const Bank& bank) {
    Sources& known = packer.sources;
    const u32* const run = &bank[kRunStart[arch]];
    const Places& places = kPlaces[arch][index];
    u32 changes = 0;
    for (u32 i = 0; i < kRunSize; ++i) changes |= known[i] ^ run[i];
    for (u32 i = 0; i < places.size(); ++i) changes |= known[kRunSize + i] ^ bank[places[i]];
    if (changes != 0 || !packer.has_settings) {
        std::copy_n(run, kRunSize, known.begin());
        for (u32 i = 0; i < places.size(); ++i) known[kRunSize + i] = bank[places[i]];
        packer.has_settings = false;  // if they are refused
        packer.settings = decode(known, index, arch);
        packer.has_settings = true;
    }
    return packer.settings;
}

}  // namespace sim::packer
