#include "chip/dram.hpp"

#include <algorithm>

namespace sim {
namespace {

constexpr u32 kChunkBytes = 4 << 20;
constexpr Cycle kRowOpenCycles = 2000;  // less than the quiet before a launch, which so finds all closed

}  // namespace

DramPort::DramPort(const Board& board, std::span<DramBank> banks, u32 number, Coord at)
    : Tile(Kind::kDram, at, join("DRAM bank ", number)), board_(board), bank_(banks[number]) {
    bank_.chunks.resize(board.dram_bank_bytes / kChunkBytes + 1);
    if ((number + 1) % board.banks_behind_a_port != 0)
        next_ = std::make_unique<DramPort>(board, banks, number + 1, at);
}

Tile& DramPort::behind(u64& address) {
    if (!next_ || address < board_.dram_bank_bytes) return *this;
    address -= board_.dram_bank_bytes;
    return next_->behind(address);
}

template <class Use>
void DramPort::in_chunks(u64 address, u32 size, const Use& use) {
    if (address > board_.dram_bank_bytes || size > board_.dram_bank_bytes - address) {
        stop(Blame::kProgram, "a transfer of %u bytes at %#lx runs past the end of %s", size, address,
             name.c_str());
    }
    for (u32 done = 0; done < size;) {
        const u32 offset = (address + done) % kChunkBytes, part = std::min(size - done, kChunkBytes - offset);
        use(bank_.chunks[(address + done) / kChunkBytes], offset, done, part);
        done += part;
    }
}

void DramPort::read(u64 address, u8* to, u32 size) {
    in_chunks(address, size, [&](const std::unique_ptr<Zeroed>& chunk, u32 offset, u32 done, u32 part) {
        chunk ? std::memcpy(to + done, chunk->bytes() + offset, part) : std::memset(to + done, 0, part);
    });
}

void DramPort::write(u64 address, const u8* from, u32 size) {
    in_chunks(address, size, [&](std::unique_ptr<Zeroed>& chunk, u32 offset, u32 done, u32 part) {
        if (!chunk) chunk = std::make_unique<Zeroed>(kChunkBytes);
        std::memcpy(chunk->bytes() + offset, from + done, part);
    });
}

// A transfer that goes on from the last finds its rows opened ahead. Any other opens each one that it needs.
Cycle DramPort::occupy(u64 address, u32 size, Cycle now) {
    const DramCosts& costs = board_.dram;
    const bool is_open = now < bank_.busy_until + kRowOpenCycles;
    const bool is_in_last_row = (bank_.last_end - 1) / costs.row_bytes == address / costs.row_bytes;
    u32 rows = (size + costs.row_bytes - 1) / costs.row_bytes;
    if (is_open && (address == bank_.last_end || (is_in_last_row && size < costs.row_bytes))) rows = 0;
    const double exact =
        size / costs.bytes_a_cycle + rows * costs.row - (now < bank_.busy_until ? bank_.spare : 0);
    const Cycle whole = Cycle(exact) + (double(Cycle(exact)) < exact ? 1 : 0);
    bank_.spare = double(whole) - exact;
    bank_.last_end = address + size;
    return bank_.busy_until = std::max(now, bank_.busy_until) + whole;
}

Cycle DramPort::read_done(u64 address, u32 size, Cycle now) {
    return occupy(address, size, now) + board_.dram.read;
}

// A write is acknowledged once it is in the bank's buffer.
Cycle DramPort::write_taken(u64 address, u32 size, Cycle now) {
    return occupy(address, size, now) - Cycle(board_.dram.write_buffer_bytes / board_.dram.bytes_a_cycle);
}

}  // namespace sim
