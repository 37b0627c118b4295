#include "host/window.hpp"

#include "base/stop.hpp"

namespace sim {
namespace {

constexpr u32 kVendor = 0x1E52;
constexpr u64 kBar0 = u64{1} << 32, kBar2 = u64{2} << 32, kBar4 = u64{8} << 32;
constexpr u64 kWindowRegisters = kBar0 + 0x1FC00000;
constexpr u32 kInterfaceConfig = 0x100, kTranslates = 1 << 14;

}  // namespace

struct Windows::Layout {
    struct Run {
        u64 start;
        u32 count, bits;
    };
    std::array<Run, 3> runs;  // of windows of one size
    u32 words, address_bits, multicast_bit;
    u64 interface, outbound_registers;
};

namespace {

constexpr Windows::Layout kBlackhole{.runs = {{{kBar0, 202, 21}, {kBar4, 8, 32}, {}}},
                                     .words = 3,
                                     .address_bits = 64,
                                     .multicast_bit = 26,
                                     .interface = kBar0 + 0x1FD04000,
                                     .outbound_registers = kBar2 + 0x1000};
constexpr Windows::Layout kWormhole{
    .runs = {{{kBar0, 156, 20}, {kBar0 + 0x9C00000, 10, 21}, {kBar0 + 0xB000000, 20, 24}}},
    .words = 2,
    .address_bits = 36,
    .multicast_bit = 25,
    .interface = kBar0 + 0x1FD20000,
    .outbound_registers = kBar2 + 0x1200};

}  // namespace

Windows::Windows(Chip& chip)
    : chip_(chip), layout_(chip.board.arch == Arch::kWormhole ? kWormhole : kBlackhole) {
    for (const Layout::Run& run : layout_.runs) words_.resize(words_.size() + run.count * layout_.words);
}

u32 Windows::read_config(u32 offset) const {
    if (offset == 0) return chip_.board.pci_device << 16 | kVendor;
    const u32 bar = (offset - 0x10) / 8;
    if (bar > 2) return 0;
    constexpr u32 kIsWide = 4;
    return offset % 8 == 0 ? kIsWide : std::array{kBar0, kBar2, kBar4}[bar] >> 32;
}

bool Windows::configure(u64 address, const u8* from, u32 size) {
    const u64 outbound = address - layout_.outbound_registers;
    const bool is_window = address - kWindowRegisters < 4 * words_.size();
    if (!is_window && outbound >= PcieTile::kRegions * PcieTile::kRegionBytes) return false;
    for (u32 done = 0; done + 4 <= size; done += 4) {
        const u64 index = (address + done - kWindowRegisters) / 4;
        if (!is_window) {
            chip_.pcie->configure(outbound + done, load<u32>(from + done));
        } else if (index < words_.size()) {
            words_[index] = load<u32>(from + done);
        }
    }
    return true;
}

std::optional<u32> Windows::own_register(u64 address) const {
    const Board& board = chip_.board;
    if (address == layout_.interface + board.registers.node_id) return board.pcie.x | board.pcie.y << 6;
    return address == layout_.interface + kInterfaceConfig ? std::optional(kTranslates) : std::nullopt;
}

// A window's words hold the upper bits of its address, four coordinates, the NoC, and a multicast flag.
Windows::Target Windows::target(u64 address) const {
    const u32* words = words_.data();
    for (const Layout::Run& run : layout_.runs) {
        const u64 index = (address - run.start) >> run.bits;
        if (index >= run.count) {
            words += run.count * layout_.words;
            continue;
        }
        unsigned __int128 all = 0;
        std::memcpy(&all, words + index * layout_.words, 4 * layout_.words);
        const u32 upper_bits = layout_.address_bits - run.bits, fields = u32(all >> upper_bits);
        const auto low = [](u64 value, u32 bits) { return value & ((u64{1} << bits) - 1); };
        return {.first = {field(fields, 12, 6), field(fields, 18, 6)},
                .last = {field(fields, 0, 6), field(fields, 6, 6)},
                .noc = field(fields, 24, 1),
                .is_multicast = bit(fields, layout_.multicast_bit),
                .address = low(u64(all), upper_bits) << run.bits | low(address, run.bits)};
    }
    stop(Blame::kLimit, "the host's use of %#lx on the PCIe bus", address);
}

}  // namespace sim
