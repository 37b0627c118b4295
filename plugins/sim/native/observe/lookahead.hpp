// Looks ahead, with no effect, to tell when a RISC-V only polls, and what would end its wait.
#pragma once

#include <optional>
#include <vector>

#include "riscv/processor.hpp"

namespace sim {

struct Loop {
    struct Poll {
        u32 address, pc;
    };
    u32 start = 0;  // its lowest address
    std::vector<Poll>
        polls;  // what it reads outside its own memory, each with the first instruction to do so

    const Poll* find(u32 address) const;
};

// The loop that it would go round for ever, if no memory or register changed. With `may_store`, it may use
// its own memory, as for a call, and store in L1 what is there already.
std::optional<Loop> loop_of(const Processor& processor, bool may_store = true);

// Whether it would keep polling that address, if that held this value.
bool would_wait(const Processor& processor, u32 address, u32 value, bool may_store);

// A word of L1, or a register that reading does not change. Null for any other address.
const u32* shared_word(const Core& core, u32 address);

}  // namespace sim
