// A board as data: where its tiles lie, and what their work costs. docs/simulator.md has each cost's source.
#pragma once

#include <array>
#include <optional>

#include "base/arch.hpp"

namespace sim {

struct Coord {
    u32 x = 0, y = 0;
    bool operator==(const Coord&) const = default;
};

struct NocCosts {
    u32 flit_bytes, packet_bytes;
    u32 hop, landing;  // the second is from a packet's last flit until it has had its effect
    u32 buffer_flits;  // what a router holds of one virtual channel
    u32 reserved_hop, reservation, first_retry, longest_retry;  // of a multicast
};

struct DramCosts {
    double bytes_a_cycle, row;  // the second is what opening a row adds
    u32 row_bytes, read, write, write_buffer_bytes;
};

struct Board {
    static constexpr u32 kMostColumns = 17, kMostRows = 12;

    Arch arch;
    u32 pci_device;
    u32 width, height;
    u32 tensix_columns;  // a bit for each, in NoC 0's coordinates
    u32 first_tensix_row;
    u32 l1_bytes;
    u64 dram_bank_bytes;
    u32 dram_read_alignment;
    std::array<std::array<Coord, 3>, 8> dram_ports;
    Coord pcie;
    NocCosts noc;
    DramCosts dram;
    u32 harvested_columns = 0;

    // The column that kernels name as `x`. Firmware numbers the harvested ones last.
    u32 column(u32 x) const;
    // From what kernels and the host name to NoC 0's coordinates (NoC/Coordinates.md).
    std::optional<Coord> translate(Coord named, u32 noc) const;
    // Between NoC 0's coordinates and that NoC's own, either way.
    Coord on(u32 noc, Coord at) const { return noc == 0 ? at : Coord{width - 1 - at.x, height - 1 - at.y}; }
};

// Bit n of `harvesting` is the nth Tensix column, as in ttnn's cluster descriptor.
Board blackhole(u32 harvesting);

}  // namespace sim
