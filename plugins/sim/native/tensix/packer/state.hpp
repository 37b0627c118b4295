#pragma once

#include <array>
#include <optional>

#include "tensix/packer/formats.hpp"
#include "tensix/registers.hpp"

namespace sim {
namespace packer {

constexpr u32 kLine = 16;  // the packer writes L1 in aligned runs of this many bytes

constexpr ByArch<u32> kPackers{1, 4};
// The first of the four words of a bank that each has to itself.
constexpr ByArch<std::array<u32, 4>> kSections{{68}, {56, 84, 96, 124}};

struct Strides {
    u32 base = 0, x = 0, y = 0, z = 0, w = 0;
};

// The configuration, decoded. The address in L1 changes with every tile, so it is no part of this.
struct Settings {
    Conversion how;
    bool accumulates = false;
    Strides source, target;
    u32 first_row = 0, exponent_bytes = 0;

    u32 rows_per_face = 0;
    bool masks_edges = false;
    std::array<u16, 16> kept{};  // for each row of a face, the columns that keep their values
    u32 filler = 0;              // for the others, as Dst holds it, at the top of the word
};

// Bytes on their way to consecutive addresses. Less than a line of them waits for more.
struct Stream {
    u32 address = 0, size = 0;
    alignas(16) std::array<u8, sizeof(Values) + 2 * kLine> bytes{};
};

// The output of a run of PACRs, which one with Last or Flush set ends.
struct Tile {
    bool is_open = false;
    Stream exponents, values;
    u32 row_in_face = 0, bytes_written = 0;
    u32 in_row = 0;  // how many values of that row Wormhole has read
};

// The words of the configuration that bear on a packer, in one order for both chips.
using Sources = std::array<u32, 26>;

struct Packer {
    Settings settings;
    bool has_settings = false;
    Sources sources{};  // what they were decoded from
    Tile tile;

    // What SETDMAREG can read.
    u32 last_thread = 0;
    u16 last_tile_lines = 0;
    std::array<u16, kThreads> lines_packed{};
};

}  // namespace packer

struct PackerState {
    std::array<packer::Packer, 4> packers;
    u32 latest = 0;  // the one at work, or the last to have worked
    packer::Noise noise;

    const packer::Settings& settings() const { return packers[latest].settings; }
};

// What one instruction did. Packers work side by side, so the counts are the busiest one's.
struct Packed {
    u32 bytes_written = 0;
    u32 reads = 0;  // of Dst: a row each on Wormhole, and up to four on Blackhole
    bool read_32_bits = false;
    bool accumulated = false;
    std::optional<u32> first_row{};  // of Dst, if it read any, of the first packer
};

}  // namespace sim
