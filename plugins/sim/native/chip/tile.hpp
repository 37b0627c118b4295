// What lies behind a router, as the NoC and the host see it.
#pragma once

#include "base/text.hpp"
#include "chip/board.hpp"

namespace sim {

class Core;

class Tile {
public:
    enum class Kind : u8 { kTensix, kEthernet, kDram, kPcie };

    Tile(Kind kind, Coord at, Text name) : kind(kind), at(at), name(std::move(name)) {}
    Tile(const Tile&) = delete;
    Tile& operator=(const Tile&) = delete;
    virtual ~Tile() = default;

    // The memory that this address leads to. The address becomes one within it.
    virtual Tile& behind(u64& /*address*/) { return *this; }

    // Both stop the program at an address that the tile lacks.
    virtual void read(u64 address, u8* to, u32 size) = 0;
    virtual void write(u64 address, const u8* from, u32 size) = 0;

    // When the last byte of a read that arrives now is ready, and when that of a write is taken.
    virtual Cycle read_done(u64 /*address*/, u32 /*size*/, Cycle now) { return now; }
    virtual Cycle write_taken(u64 /*address*/, u32 /*size*/, Cycle now) { return now; }
    virtual Cycle acknowledgement_cycles() const { return 0; }

    // The same for all tiles that lead to one memory.
    virtual const void* memory() const { return this; }
    bool is_core() const { return kind == Kind::kTensix || kind == Kind::kEthernet; }
    Core* as_core();

    const Kind kind;
    const Coord at;  // on NoC 0
    const Text name;
};

}  // namespace sim
