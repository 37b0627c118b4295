#include "chip/pcie.hpp"

#include <algorithm>

#include "base/stop.hpp"

namespace sim {
namespace {

enum Register : u8 { kControl = 1, kBase, kBaseHigh, kLimit, kTarget, kTargetHigh };
constexpr u64 kUntranslated = u64{1} << 30;  // one huge page

}  // namespace

void PcieTile::configure(u32 offset, u32 value) {
    const u32 region = offset / kRegionBytes, index = offset % kRegionBytes / 4;
    if (region < kRegions && index < regions_[0].size()) regions_[region][index] = value;
}

u64 PcieTile::host_address(u64 address, u32 size) const {
    const u64 offset = address - window_;
    // The UMD of ttnn 0.75 sets up no region on a simulator, and takes the offset as its own.
    const bool is_set_up =
        std::ranges::any_of(regions_, [](const auto& each) { return each[kControl] != 0; });
    if (!is_set_up && offset < kUntranslated && size <= kUntranslated - offset && host_.read != nullptr)
        return offset;
    for (const auto& region : regions_) {
        const u64 high = u64{region[kBaseHigh]} << 32, base = high | region[kBase],
                  last = high | region[kLimit];
        const bool is_inside = base <= offset && offset <= last && size <= last - offset + 1;
        if (bit(region[kControl], 31) && is_inside && host_.read != nullptr) {
            return (u64{region[kTargetHigh]} << 32 | region[kTarget]) + offset - base;
        }
    }
    stop(Blame::kProgram, "a transfer names %#lx on the PCIe tile, where the host has shared no memory",
         address);
}

void PcieTile::read(u64 address, u8* to, u32 size) { host_.read(host_address(address, size), to, size); }

void PcieTile::write(u64 address, const u8* from, u32 size) {
    host_.write(host_address(address, size), from, size);
}

}  // namespace sim
