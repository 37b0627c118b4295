// How the simulation ends when it cannot go on, and whose fault that is.
#pragma once

#include <array>

#include "base/bits.hpp"

namespace sim {

enum class Blame : u8 {
    kProgram,     // It did what is wrong on a card too. The text is a clause: "it jumped to 0x4".
    kMisaligned,  // The same, for a transfer's addresses.
    kUndefined,   // The ISA documentation leaves the result open. The text is a noun: "UNPACR past SrcB".
    kLimit,       // A card runs it, and this simulator does not. The text is a noun too.
    kSimulator,   // A fault of our own, or of the host.
};

struct Stop {
    Blame blame = Blame::kSimulator;
    std::array<char, 256> text{};
};

// Leaves for the innermost `run_guarded`, and runs no destructor on its way.
[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void stop(Blame blame, const char* format, ...);

// Returns what stopped the work, or null if it ran to its end.
const Stop* run_guarded(void (*work)(void*), void* argument);

template <class Work>
const Stop* guarded(Work work) {
    return run_guarded([](void* argument) { (*static_cast<Work*>(argument))(); }, &work);
}

}  // namespace sim
