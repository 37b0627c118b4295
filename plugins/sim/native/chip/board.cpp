#include "chip/board.hpp"

#include <bit>

namespace sim {
namespace {

constexpr Coord kFirstDram{17, 12}, kPcie{19, 24};  // Blackhole's names for them
constexpr u32 kBanksInColumn = 4, kPortsOfBank = 3;

// The bits that are set in `lines`. The firmware numbers the harvested ones last.
std::vector<u32> working_first(u32 lines, u32 harvesting) {
    std::vector<u32> order;
    for (const bool is_harvested : {false, true}) {
        for (u32 rest = lines, index = 0; rest != 0; rest &= rest - 1, ++index) {
            if (bit(harvesting, index) == is_harvested) order.push_back(std::countr_zero(rest));
        }
    }
    return order;
}

u32 working(u32 lines, u32 harvesting) {
    const int all = std::popcount(lines);
    return all - std::popcount(field(harvesting, 0, all));
}

}  // namespace

std::optional<Coord> Board::translate(Coord named, u32 noc) const {
    if (arch == Arch::kWormhole) {
        const Coord raw = on(noc, named), index{named.x - first_name, named.y - first_name};
        const Coord at{index.x < width ? columns[index.x] : raw.x, index.y < height ? rows[index.y] : raw.y};
        return at.x < width && at.y < height ? std::optional(at) : std::nullopt;
    }
    if (named.x < width && named.y < height)
        return Coord{bit(tensix_rows, named.y) ? columns[named.x] : on(noc, named).x, named.y};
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
        .tensix = {.l1_bytes = 1536 << 10,
                   .l1_load = 8,
                   .processors = {{8192, 4096}, {8192, 4096}, {4096, 4096}, {4096, 4096}, {4096, 4096}}},
        .ethernet = {},
        .dram_bank_bytes = 0xFF000000,
        .banks_behind_a_port = 1,
        .dram_read_alignment = 64,
        .dram_ports = {{{{0, 0}, {0, 1}, {0, 11}}},
                       {{{0, 2}, {0, 10}, {0, 3}}},
                       {{{0, 9}, {0, 4}, {0, 8}}},
                       {{{0, 5}, {0, 7}, {0, 6}}},
                       {{{9, 0}, {9, 1}, {9, 11}}},
                       {{{9, 2}, {9, 10}, {9, 3}}},
                       {{{9, 9}, {9, 4}, {9, 8}}},
                       {{{9, 5}, {9, 7}, {9, 6}}}},
        .pcie = {2, 0},
        .host_window = u64{4} << 58,
        .registers = {.buffer_bytes = 0x800,
                      .operand = 0x28,
                      .command = 0x40,
                      .node_id = 0x44,
                      .clear_outstanding = 0x60,
                      .logical_id = 0x148,
                      .stream_start = 8,
                      .stream_size = 10,
                      .stream_space_update = 270,
                      .stream_space = 297,
                      .flush_code = 185},
        .noc = {.flit_bytes = 64,
                .packet_bytes = 16384,
                .hop = 9,
                .landing = 18,
                .buffer_flits = 10,
                .read_port = 0,
                .open_reads = 32,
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
        .riscv = {.predictions = 256,
                  .misprediction = 4,
                  .multiply = 1,
                  .ten_lines = 50,
                  .joins_stores = true,
                  .has_data_cache = true},
        .tensix_columns = 0x1FCFE,
        .tensix_rows = 0xFFC,
    };
    const std::vector<u32> order = working_first(board.tensix_columns, harvesting);
    for (u32 x = 0, index = 0; x < board.width; ++x) {
        board.columns.push_back(bit(board.tensix_columns, x) ? order[index] : x);
        if (!bit(board.tensix_columns, x)) continue;
        for (u32 y = 2; y < board.height && index < working(board.tensix_columns, harvesting); ++y)
            board.tensix_sites.push_back({{order[index], y}, {x, y}, {index, y - 2}});
        ++index;
    }
    return board;
}

Board wormhole(u32 harvesting) {
    Board board{
        .arch = Arch::kWormhole,
        .pci_device = 0x401E,
        .width = 10,
        .height = 12,
        .tensix = {.l1_bytes = 1464 << 10,
                   .l1_load = 8,
                   .processors = {{4096, 2048}, {4096, 512, 16384}, {2048, 2048}, {2048, 512}, {2048, 2048}}},
        .ethernet = {.l1_bytes = 256 << 10, .l1_load = 7, .processors = {{4096, 512}}},
        .dram_bank_bytes = 1 << 30,
        .banks_behind_a_port = 2,
        .dram_read_alignment = 32,
        .dram_ports = {{{{0, 0}, {0, 1}, {0, 11}}},
                       {{{0, 5}, {0, 6}, {0, 7}}},
                       {{{5, 0}, {5, 1}, {5, 11}}},
                       {{{5, 2}, {5, 9}, {5, 10}}},
                       {{{5, 3}, {5, 4}, {5, 8}}},
                       {{{5, 5}, {5, 6}, {5, 7}}}},
        .pcie = {0, 3},
        .host_window = u64{8} << 32,
        .registers = {.buffer_bytes = 0x400,
                      .operand = 0x24,
                      .command = 0x28,
                      .node_id = 0x2C,
                      .clear_outstanding = 0x50,
                      .logical_id = 0x138,
                      .stream_start = 3,
                      .stream_size = 4,
                      .stream_space_update = 34,
                      .stream_space = 64,
                      .flush_code = 157},
        .noc = {.flit_bytes = 32,
                .packet_bytes = 8192,
                .hop = 9,
                .landing = 18,
                .buffer_flits = 16,
                .read_port = 8,
                .open_reads = 8,
                .reserved_hop = 8,
                .reservation = 5,
                .first_retry = 512,
                .longest_retry = 1024},
        .dram = {.bytes_a_cycle = 22.25,
                 .row = 0,
                 .row_bytes = 2048,
                 .read = 88,
                 .write = 116,
                 .write_buffer_bytes = 0},
        .riscv = {.predictions = 16,
                  .misprediction = 2,
                  .multiply = 2,
                  .ten_lines = 56,
                  .joins_stores = false,
                  .has_data_cache = false},
        .tensix_columns = 0x3DE,
        .tensix_rows = 0xFBE,
        .first_name = 16,
        .columns = {0, 5, 1, 2, 3, 4, 6, 7, 8, 9},
        .rows = {0, 6},
    };
    for (const u32 y : working_first(board.tensix_rows, harvesting)) board.rows.push_back(y);
    const auto site = [&](u32 column, u32 row, Coord logical) {
        const Coord named{board.first_name + column, board.first_name + row};
        return CoreSite{{board.columns[column], board.rows[row]}, named, logical};
    };
    for (u32 x = 0; x < 8; ++x) {
        for (u32 y = 0; y < working(board.tensix_rows, harvesting); ++y)
            board.tensix_sites.push_back(site(2 + x, 2 + y, {x, y}));
    }
    // The channels of a row are numbered from its two ends in turn.
    for (u32 channel = 0; channel < 16; ++channel) {
        const u32 inward = channel % 8 / 2;
        board.ethernet_sites.push_back(
            site(channel % 2 == 0 ? 9 - inward : 2 + inward, channel / 8, {0, channel}));
    }
    return board;
}

}  // namespace sim
