#include "chip/chip.hpp"

#include <algorithm>
#include <bit>

#include "core/core.hpp"

namespace sim {

Chip::Chip(const Board& board, HostMemory host) : board(board), network(this->board, agenda) {
    due_.fill(kNever);
    const auto add = [this](Tile* tile) { tiles_[tile->at.y][tile->at.x].reset(tile); };
    for (u32 x = 0, logical = 0; x < board.width; ++x) {
        if (!bit(board.tensix_columns, x) || bit(board.harvested_columns, board.column(x))) continue;
        for (u32 y = board.first_tensix_row; y < board.height; ++y) {
            cores.push_back(new Core(*this, cores.size(), {x, y}, {logical, y - board.first_tensix_row}));
            add(cores.back());
        }
        ++logical;
    }
    for (u32 bank = 0; bank < banks_.size(); ++bank) {
        for (const Coord at : board.dram_ports[bank]) add(new DramPort(this->board, banks_[bank], bank, at));
    }
    pcie = new PcieTile(board.pcie, host);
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
