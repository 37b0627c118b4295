#pragma once

#include <array>
#include <optional>

#include "tensix/packer/formats.hpp"
#include "tensix/registers.hpp"

namespace sim {
namespace packer {

constexpr u32 kLine = 16;  // the packer writes L1 in aligned runs of this many bytes

struct Strides {
    u32 base = 0, y = 0, z = 0, w = 0;
};

// The configuration, decoded. The address in L1 changes with every tile, so it is no part of this.
struct Settings {
    Conversion how;
    bool accumulates = false;
    Strides source, target;
    u32 first_row = 0, header_bytes = 0, exponent_bytes = 0;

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

// The output of a run of PACRs, which one with Last set ends.
struct Tile {
    bool is_open = false;
    Stream exponents, values;
    u32 row_in_face = 0, bytes_written = 0;
};

}  // namespace packer

struct PackerState {
    packer::Settings settings;
    bool has_settings = false;
    std::array<u32, 32> settings_words{};  // what they were decoded from

    std::optional<u32> first_row;  // of Dst, that the present instruction has read
    packer::Tile tile;
    packer::Noise noise;

    // What SETDMAREG can read.
    u32 last_thread = 0;
    u16 last_tile_lines = 0;
    std::array<u16, kThreads> lines_packed{};
};

// What one instruction did.
struct Packed {
    u32 bytes_written = 0;
    bool read_32_bits = false;
    bool accumulated = false;
    std::optional<u32> first_row{};  // of Dst, if it read any
};

}  // namespace sim
