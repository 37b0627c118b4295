// The mover as Wormhole's firmware drives it, to fill NCRISC's instruction RAM (TDMA-RISC.md, Mover.md).
#pragma once

#include <array>

#include "base/bits.hpp"

namespace sim {

class Core;

class Tdma {
public:
    static constexpr u32 kRegisters = 0xFFB11000, kCommand = kRegisters + 0x10, kStatus = kRegisters + 0x14;

    // Of an address from the first register up to the status.
    void write(Core& core, u32 address, u32 value);

    u32 status = kIdle;

private:
    static constexpr u32 kBusy = 1, kIdle = 0x428;  // both queues are empty, with room for four commands

    void finish(Core& core);

    std::array<u32, 4> parameters_{};
};

}  // namespace sim
