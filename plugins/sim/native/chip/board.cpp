#include "chip/board.hpp"

#include <bit>

namespace sim {
namespace {

constexpr Coord kFirstDram{17, 12}, kPcie{19, 24};
constexpr u32 kBanksInColumn = 4, kPortsOfBank = 3;

u32 nth_bit(u32 mask, u32 n) {
    for (; n > 0; --n) mask &= mask - 1;
    return std::countr_zero(mask);
}

}  // namespace

u32 Board::column(u32 x) const {
    if (!bit(tensix_columns, x)) return x;
    const u32 index = std::popcount(tensix_columns & ((1U << x) - 1));
    const u32 working = tensix_columns & ~harvested_columns, count = std::popcount(working);
    return index < count ? nth_bit(working, index) : nth_bit(harvested_columns, index - count);
}

std::optional<Coord> Board::translate(Coord named, u32 noc) const {
    if (named.x < width && named.y < first_tensix_row) return Coord{on(noc, named).x, named.y};
    if (named.x < width && named.y < height) return Coord{column(named.x), named.y};
    if (named == kPcie) return pcie;
    const u32 side = named.x - kFirstDram.x, row = named.y - kFirstDram.y;
    if (side >= 2 || row >= kBanksInColumn * kPortsOfBank) return std::nullopt;
    return dram_ports[side * kBanksInColumn + row / kPortsOfBank][row % kPortsOfBank];
}

Board blackhole(u32 harvesting) {
    Board board{
        .arch = Arch::kBlackhole,
        .pci_device = 0xB140,
        .width = 17,
        .height = 12,
        .tensix_columns = 0x1FCFE,
        .first_tensix_row = 2,
        .l1_bytes = 1536 << 10,
        .dram_bank_bytes = 0xFF000000,
        .dram_read_alignment = 64,
        .dram_ports = {{
            {{{0, 0}, {0, 1}, {0, 11}}},
            {{{0, 2}, {0, 10}, {0, 3}}},
            {{{0, 9}, {0, 4}, {0, 8}}},
            {{{0, 5}, {0, 7}, {0, 6}}},
            {{{9, 0}, {9, 1}, {9, 11}}},
            {{{9, 2}, {9, 10}, {9, 3}}},
            {{{9, 9}, {9, 4}, {9, 8}}},
            {{{9, 5}, {9, 7}, {9, 6}}},
        }},
        .pcie = {2, 0},
        .noc = {.flit_bytes = 64,
                .packet_bytes = 16384,
                .hop = 9,
                .landing = 18,
                .buffer_flits = 10,
                .reserved_hop = 8,
                .reservation = 5,
                .first_retry = 512,
                .longest_retry = 1024},
        .dram = {.bytes_a_cycle = 47.15,
                 .row = 3.6,
                 .row_bytes = 2048,
                 .read = 130,
                 .write = 28,
                 .write_buffer_bytes = 16384},
    };
    for (int index = 0; index < std::popcount(board.tensix_columns); ++index) {
        if (bit(harvesting, index)) board.harvested_columns |= 1U << nth_bit(board.tensix_columns, index);
    }
    return board;
}

}  // namespace sim
