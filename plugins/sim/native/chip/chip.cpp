#include "chip/chip.hpp"

#include <algorithm>
#include <bit>

#include "core/core.hpp"

namespace sim {

Chip::Chip(const Board& board, HostMemory host)
    : board(board), network(this->board, agenda), decoder(board.arch) {
    due_.fill(kNever);
    const auto add = [this](Tile* tile) { tiles_[tile->at.y][tile->at.x].reset(tile); };
    const auto add_core = [&](Tile::Kind kind, const CoreSite& site) {
        cores.push_back(new Core(*this, cores.size(), kind, site));
        add(cores.back());
    };
    for (const CoreSite& site : board.tensix_sites) add_core(Tile::Kind::kTensix, site);
    for (const CoreSite& site : board.ethernet_sites) add_core(Tile::Kind::kEthernet, site);
    for (u32 group = 0; group < board.dram_ports.size(); ++group) {
        const u32 first = group * board.banks_behind_a_port;
        for (const Coord at : board.dram_ports[group]) add(new DramPort(this->board, banks_, first, at));
    }
    pcie = new PcieTile(board.pcie, board.host_window, host);
    add(pcie);
}

Chip::~Chip() = default;

Tile& Chip::tile(Coord named, u32 noc) {
    const std::optional<Coord> at = board.translate(named, noc);
    if (at && tile_at(*at) != nullptr) return *tile_at(*at);
    stop(Blame::kProgram, "a transfer names (%u,%u), where the NoC has no core and no DRAM.%s", named.x,
         named.y, kMayBeLogical);
}

void Chip::wake(const Core& core, Cycle cycle) {
    due_[core.number] = std::min(due_[core.number], cycle);
    awake_[core.number / 64] |= u64{1} << core.number % 64;
    next_ = std::min(next_, cycle);
}

void Chip::pass(Cycle cycles) {
    const Cycle until = now() + cycles;
    run(until);
    agenda.now = until;
}

bool Chip::run(Cycle until) {
    while (true) {
        const Cycle soonest = next_ <= now() + 1 ? now() + 1 : std::min(next_, agenda.next());
        if (soonest == kNever) return false;
        if (soonest > until) {
            agenda.now = until;
            return true;
        }
        agenda.now = soonest;
        running = nullptr;
        agenda.run();
        acting = nullptr;
        if (next_ > soonest) continue;
        Cycle next = kNever;
        // Cores tick in a fixed order: of two that want a link in one cycle, the earlier one wins.
        for (u32 group = 0; group < awake_.size(); ++group) {
            for (u64 rest = awake_[group]; rest != 0; rest &= rest - 1) {
                const u32 number = group * 64 + std::countr_zero(rest);
                Cycle& due = due_[number];
                if (due <= soonest) due = cores[number]->tick(soonest);
                if (due == kNever) awake_[group] &= ~(u64{1} << number % 64);
                next = std::min(next, due);
            }
        }
        next_ = next;
        running = nullptr;
    }
}

}  // namespace sim
