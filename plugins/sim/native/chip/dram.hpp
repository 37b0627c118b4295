// A DRAM bank, and the tiles through which it is reached.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/zeroed.hpp"
#include "chip/tile.hpp"

namespace sim {

struct DramBank {
    std::vector<std::unique_ptr<Zeroed>> chunks;  // each is made when it is first written
    Cycle busy_until = 0;
    double spare = 0;  // the part of that last cycle which is still free
    u64 last_end = 0;  // of the last transfer
};

class DramPort final : public Tile {
public:
    DramPort(const Board& board, std::span<DramBank> banks, u32 number, Coord at);

    Tile& behind(u64& address) override;
    void read(u64 address, u8* to, u32 size) override;
    void write(u64 address, const u8* from, u32 size) override;
    Cycle read_done(u64 address, u32 size, Cycle now) override;
    Cycle write_taken(u64 address, u32 size, Cycle now) override;
    Cycle acknowledgement_cycles() const override { return board_.dram.write; }
    const void* memory() const override { return &bank_; }

private:
    template <class Use>
    void in_chunks(u64 address, u32 size, const Use& use);
    Cycle occupy(u64 address, u32 size, Cycle now);

    const Board& board_;
    DramBank& bank_;
    std::unique_ptr<DramPort> next_;  // the bank at the following addresses of the same tile
};

}  // namespace sim
