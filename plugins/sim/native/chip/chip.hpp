// One chip: its tiles, its networks and its clock.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "chip/agenda.hpp"
#include "chip/dram.hpp"
#include "chip/pcie.hpp"
#include "noc/network.hpp"
#include "noc/request.hpp"
#include "riscv/calls.hpp"
#include "riscv/decode.hpp"

namespace sim {

inline constexpr char kMayBeLogical[] =
    " If that is a logical coordinate, convert it on the host with device.worker_core_from_logical_core()";

// Whoever follows the programs on a chip.
class Listener {
public:
    // Before a request enters the network. If this returns true, the listener sends it later.
    virtual bool holds(Request& request) = 0;
    virtual void starts(Processor& processor) = 0;

protected:
    ~Listener() = default;
};

class Chip {
public:
    Chip(const Board& board, HostMemory host);
    ~Chip();

    Cycle now() const { return agenda.now; }
    // Stops the program where there is none.
    Tile& tile(Coord named, u32 noc);
    Tile* tile_at(Coord at) { return tiles_[at.y][at.x].get(); }

    // Runs up to that cycle. Returns false, earlier, once nothing more can happen without the host.
    bool run(Cycle until);
    // Lets time pass, also while nothing happens.
    void pass(Cycle cycles);
    void wake(const Core& core, Cycle cycle);

    const Board board;
    Agenda agenda;
    Network network;
    Requests requests;
    Decoder decoder;
    CallTree calls;
    std::vector<Core*> cores;
    PcieTile* pcie = nullptr;
    Listener* listener = nullptr;

    // Whose deed is under way, so that a stop can name it. A RISC-V's own is at its present place.
    Processor* running = nullptr;
    const Actor* acting = nullptr;

private:
    static constexpr u32 kMostCores = 192;

    std::array<DramBank, 12> banks_;
    std::array<std::array<std::unique_ptr<Tile>, Board::kMostColumns>, Board::kMostRows> tiles_;
    std::array<Cycle, kMostCores> due_{};
    std::array<u64, kMostCores / 64> awake_{};
    Cycle next_ = kNever;  // no core is due before this
};

}  // namespace sim
