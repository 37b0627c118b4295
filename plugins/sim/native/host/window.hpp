// The chip as a PCIe device: its configuration space, and the windows of its BARs (PCIExpressTile/README.md).
#pragma once

#include <optional>
#include <vector>

#include "chip/chip.hpp"

namespace sim {

class Windows {
public:
    struct Layout;
    // Where an access of the host goes. A multicast reaches each core of its rectangle.
    struct Target {
        Coord first, last;
        u32 noc;
        bool is_multicast;
        u64 address;
    };

    explicit Windows(Chip& chip);

    u32 read_config(u32 offset) const;
    // Returns whether that address is one of the registers that set the windows up.
    bool configure(u64 address, const u8* from, u32 size);
    // The PCIe tile's own registers, of which the host reads its place and whether coordinates are
    // translated.
    std::optional<u32> own_register(u64 address) const;
    Target target(u64 address) const;

private:
    Chip& chip_;
    const Layout& layout_;
    std::vector<u32> words_;  // of each window in turn
};

}  // namespace sim
