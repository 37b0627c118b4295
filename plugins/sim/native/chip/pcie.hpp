// The tile through which kernels reach the host's memory.
#pragma once

#include <array>

#include "chip/tile.hpp"

namespace sim {

struct HostMemory {
    void (*read)(u64 address, void* to, u32 size) = nullptr;
    void (*write)(u64 address, const void* from, u32 size) = nullptr;
};

class PcieTile final : public Tile {
public:
    static constexpr u32 kRegionBytes = 0x200, kRegions = 16;

    PcieTile(Coord at, u64 window, HostMemory host)
        : Tile(Kind::kPcie, at, join("the host's memory")), window_(window), host_(host) {}

    void read(u64 address, u8* to, u32 size) override;
    void write(u64 address, const u8* from, u32 size) override;

    // The outbound address translation unit, by which the host says what kernels may reach.
    void configure(u32 offset, u32 value);

private:
    u64 host_address(u64 address, u32 size) const;

    u64 window_;
    HostMemory host_;
    std::array<std::array<u32, 8>, kRegions> regions_{};
};

}  // namespace sim
