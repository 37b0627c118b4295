#include "host/window.hpp"

#include "base/stop.hpp"

namespace sim {
namespace {

constexpr u32 kVendor = 0x1E52;
constexpr u64 kBar0 = u64{1} << 32, kBar2 = u64{2} << 32, kBar4 = u64{8} << 32;
constexpr u64 kWindowRegisters = kBar0 + 0x1FC00000, kOutboundRegisters = kBar2 + 0x1000;
constexpr u64 kNodeId = kBar0 + 0x1FD04044, kInterfaceConfig = kBar0 + 0x1FD04100;
constexpr u32 kTranslates = 1 << 14;
constexpr u32 kSmallBits = 21, kLargeBits = 32;

}  // namespace

u32 Windows::read_config(u32 offset) const {
    if (offset == 0) return chip_.board.pci_device << 16 | kVendor;
    const u32 bar = (offset - 0x10) / 8;
    if (bar > 2) return 0;
    constexpr u32 kIsWide = 4;
    return offset % 8 == 0 ? kIsWide : std::array{kBar0, kBar2, kBar4}[bar] >> 32;
}

bool Windows::configure(u64 address, const u8* from, u32 size) {
    const bool is_window = address - kWindowRegisters < sizeof windows_;
    if (!is_window && address - kOutboundRegisters >= PcieTile::kRegions * PcieTile::kRegionBytes)
        return false;
    for (u32 done = 0; done + 4 <= size; done += 4) {
        const u64 index = (address + done - kWindowRegisters) / 4;
        if (!is_window) {
            chip_.pcie->configure(address + done - kOutboundRegisters, load<u32>(from + done));
        } else if (index < 3 * windows_.size()) {
            windows_[index / 3][index % 3] = load<u32>(from + done);
        }
    }
    return true;
}

std::optional<u32> Windows::own_register(u64 address) const {
    if (address == kNodeId) return chip_.board.pcie.x | chip_.board.pcie.y << 6;
    return address == kInterfaceConfig ? std::optional(kTranslates) : std::nullopt;
}

// A window's three words hold the upper bits of its address, four coordinates, the NoC, and a multicast flag.
Windows::Target Windows::target(u64 address) const {
    const bool is_large = address >= kBar4;
    const u32 bits = is_large ? kLargeBits : kSmallBits;
    const u64 index = (address - (is_large ? kBar4 : kBar0)) >> bits;
    if (index >= (is_large ? kLargeWindows : kSmallWindows)) {
        stop(Blame::kLimit, "the host's use of %#lx on the PCIe bus", address);
    }
    const std::array<u32, 3>& words = windows_[index + (is_large ? kSmallWindows : 0)];
    const u64 low = u64{words[1]} << 32 | words[0];
    const u64 rest = low >> (64 - bits) | u64{words[2]} << bits;
    const u32 fields = u32(rest);
    return {.first = {field(fields, 12, 6), field(fields, 18, 6)},
            .last = {field(fields, 0, 6), field(fields, 6, 6)},
            .noc = field(fields, 24, 1),
            .is_multicast = bit(fields, 26),
            .address = low << bits | (address & ((u64{1} << bits) - 1))};
}

}  // namespace sim
