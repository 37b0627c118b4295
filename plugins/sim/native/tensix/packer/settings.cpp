// The packer's configuration, decoded when its words have changed.
#include <algorithm>
#include <bit>

#include "base/stop.hpp"
#include "tensix/packer/stages.hpp"

namespace sim::packer {
namespace {

using Words = std::array<u32, Config::kWords>;

constexpr ConfigField kDstOverrideFormat{0, 10, 4}, kDstIsOverridden{0, 14, 1}, kDstFormat{1, 25, 4};
constexpr ConfigField kRoundsAtRandom{1, 1, 1}, kRoundsBlocksAtRandom{1, 2, 1};
constexpr ConfigField kReluMode{2, 2, 2}, kReluLimit{2, 6, 16};
constexpr u32 kXyStrides = 12, kZwStrides = 13, kBases = 16;
constexpr ConfigField kReads32Bits{18, 0, 1}, kIsUnsigned{18, 1, 1}, kIsRaw{18, 2, 1},
    kRoundsToTf32{18, 3, 1};
constexpr u32 kRowMaps = 20, kEdgeMasks = 24;
constexpr ConfigField kMasksWithInfinity{24, 16, 1}, kRowMap{24, 17, 2}, kRowsPerFace{28, 8, 8};
constexpr ConfigField kExponentLines{68, 16, 16};
constexpr ConfigField kIsUncompressed{70, 0, 1}, kOutput{70, 4, 4}, kMiddle{70, 8, 4};
constexpr ConfigField kHasNoHeader{70, 15, 1}, kMasksFromRowZero{70, 23, 1};
constexpr ConfigField kAccumulates{71, 19, 1}, kHasThreshold{71, 20, 1}, kIsE4m3{71, 23, 1};
constexpr ConfigField kThreshold{71, 24, 8};
constexpr ConfigField kFirstRow{180, 0, 12};

struct Feature {
    ConfigField field;
    const char* name;
};

constexpr std::array<Feature, 14> kNotModelled{{
    {{8, 0, 1}, "integer descaling"},
    {{19, 8, 1}, "an edge mask for each face"},
    {{28, 0, 8}, "tiles that end by a count"},
    {{28, 23, 1}, "transposed counters"},
    {{70, 1, 1}, "a running output offset"},
    {{70, 12, 1}, "shared exponents turned off"},
    {{70, 13, 1}, "automatic selection of rows"},
    {{70, 14, 1}, "an output FIFO"},
    {{70, 16, 1}, "L1 as its source"},
    {{70, 17, 4}, "a first read interface other than 0"},
    {{70, 21, 1}, "zero compression"},
    {{70, 22, 1}, "tile headers"},
    {{71, 0, 19}, "downsampling"},
    {{101, 0, 17}, "an output FIFO"},
}};

// Every word that is named above: a run, and some others.
constexpr u32 kRunStart = 12, kRunSize = 17;
constexpr std::array<u32, 9> kOtherWords{0, 1, 2, 8, 68, 70, 71, 101, 180};

Conversion read_conversion(const Words& words) {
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
        .is_e4m3 = kIsE4m3.in(words) != 0,
        .rounds_at_random = kRoundsAtRandom.in(words) != 0,
        .rounds_blocks_at_random = kRoundsBlocksAtRandom.in(words) != 0,
        .relu_mode = kReluMode.in(words),
        .relu_limit = kReluMode.in(words) > 1 ? kReluLimit.in(words) : 0,
        .least_exponent = kHasThreshold.in(words) ? kThreshold.in(words) : 0,
    };
}

Strides read_strides(const Words& words, u32 channel) {
    const u32 zw = words[kZwStrides + 2 * channel];
    return {field(words[kBases + channel], 0, 18), words[kXyStrides + 2 * channel] >> 16, zw & 0xFFFF,
            zw >> 16};
}

void read_edge_masks(const Words& words, Settings& settings) {
    const Conversion& how = settings.how;
    const u32 stride = settings.source.y / (kColumns * size_of(how.middle)) & 0x1FF;
    const u32 groups = settings.first_row >> (stride == 0 ? 0 : std::countr_zero(stride));
    const u32 first = kMasksFromRowZero.in(words) ? 0 : 4 * groups;
    for (u32 row = 0; row < settings.kept.size(); ++row) {
        const u32 choice = field(words[kRowMaps + kRowMap.in(words)], (first + row) % 16 * 2, 2);
        settings.kept[row] = u16(words[kEdgeMasks + choice]);
        settings.masks_edges |= settings.kept[row] != 0xFFFF;
    }
    if (!settings.masks_edges || !kMasksWithInfinity.in(words)) return;
    if (is_integer(how.middle)) refuse(how, "an edge mask of minus infinity, from ");
    settings.filler = how.dst_has_short_exponent() ? 0xFFFF0000 : 0x80FF0000;
}

Settings decode(const Words& words) {
    for (const Feature& feature : kNotModelled) {
        if (feature.field.in(words)) stop(Blame::kLimit, "PACR with %s", feature.name);
    }
    if (!kIsUncompressed.in(words)) stop(Blame::kLimit, "PACR with zero compression");
    const Conversion how = read_conversion(words);
    Settings settings{
        .how = how,
        .accumulates = kAccumulates.in(words) != 0,
        .source = read_strides(words, 0),
        .target = read_strides(words, 1),
        .first_row = kFirstRow.in(words),
        .header_bytes = kHasNoHeader.in(words) ? 0 : kLine,
        .exponent_bytes = size_of(how.output) == 1 ? kLine * kExponentLines.in(words) : 0,
        .rows_per_face = kRowsPerFace.in(words),
    };
    if (settings.accumulates && block_bits(how.output) != 0) {
        stop(Blame::kUndefined, "PACR with L1 accumulation in %s", name_of(how.output));
    }
    read_edge_masks(words, settings);
    return settings;
}

}  // namespace

const Settings& read_settings(PackerState& state, const Words& words) {
    static_assert(kRunSize + kOtherWords.size() <= sizeof state.settings_words / 4);
    auto& known = state.settings_words;
    u32 changes = 0;
    for (u32 i = 0; i < kRunSize; ++i) changes |= known[i] ^ words[kRunStart + i];
    for (u32 i = 0; i < kOtherWords.size(); ++i) changes |= known[kRunSize + i] ^ words[kOtherWords[i]];
    if (changes != 0 || !state.has_settings) {
        state.settings = decode(words);
        state.has_settings = true;
        std::copy_n(&words[kRunStart], kRunSize, known.begin());
        for (u32 i = 0; i < kOtherWords.size(); ++i) known[kRunSize + i] = words[kOtherWords[i]];
    }
    return state.settings;
}

}  // namespace sim::packer
