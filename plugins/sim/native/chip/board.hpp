// A board as data: where its tiles lie, and what their work costs. docs/simulator.md has each cost's source.
#pragma once

#include <array>
#include <optional>
#include <vector>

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
    u32 read_port;     // a core gives so many flits to reads, and then loses a cycle. 0 is no limit
    u32 open_reads;    // more wait in the routers until the tile has answered one
    u32 reserved_hop, reservation, first_retry, longest_retry;  // of a multicast
};

struct DramCosts {
    double bytes_a_cycle, row;  // the second is what opening a row adds
    u32 row_bytes, read, write, write_buffer_bytes;
};

struct RiscvCosts {
    u32 predictions, misprediction;  // how many branches it remembers, and what a wrong guess costs
    u32 multiply;                    // until the next instruction can start
    u32 ten_lines;                   // to fetch ahead ten lines of four instructions
    bool joins_stores, has_data_cache;
};

// The bytes of a RISC-V's own memories.
struct RiscvSizes {
    u32 data, code_cache, code = 0;
};

struct CoreKind {
    u32 l1_bytes, l1_load;
    std::vector<RiscvSizes> processors;  // by Role
};

// Where the registers lie that the chips have in different places.
struct RegisterMap {
    u32 buffer_bytes;                                                  // of a NoC interface's command buffers
    u32 operand, command, node_id, clear_outstanding, logical_id;      // offsets in an interface
    u32 stream_start, stream_size, stream_space_update, stream_space;  // words of a stream
    u32 flush_code;                                                    // a word of the Tensix configuration
};

struct CoreSite {
    Coord at, named, logical;  // on NoC 0, as kernels name it, and as programs do
};

struct Board {
    static constexpr u32 kMostColumns = 17, kMostRows = 12;

    Arch arch;
    u32 pci_device;
    u32 width, height;
    CoreKind tensix, ethernet;
    u64 dram_bank_bytes;
    u32 banks_behind_a_port;  // one after another, in its addresses
    u32 dram_read_alignment;
    std::vector<std::array<Coord, 3>> dram_ports;
    Coord pcie;
    u64 host_window;  // of the PCIe tile's addresses, the first that leads to the host
    RegisterMap registers;
    NocCosts noc;
    DramCosts dram;
    RiscvCosts riscv;

    std::vector<CoreSite> tensix_sites{}, ethernet_sites{};
    u32 tensix_columns = 0, tensix_rows = 0;  // a bit for each on NoC 0, the harvested ones too
    // The columns and rows of NoC 0, by the names that the firmware gives them from `first_name` on.
    u32 first_name = 0;
    std::vector<u32> columns{}, rows{};

    // From what kernels and the host name to NoC 0's coordinates (NoC/Coordinates.md).
    std::optional<Coord> translate(Coord named, u32 noc) const;
    // Between NoC 0's coordinates and that NoC's own, either way.
    Coord on(u32 noc, Coord at) const { return noc == 0 ? at : Coord{width - 1 - at.x, height - 1 - at.y}; }
};

// Bit n of `harvesting` is the nth Tensix column, or Wormhole's nth row, as in ttnn's cluster descriptor.
Board blackhole(u32 harvesting);
Board wormhole(u32 harvesting);

}  // namespace sim
