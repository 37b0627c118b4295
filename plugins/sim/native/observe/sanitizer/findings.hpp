// What the checks of one launch are told, and what they find on all its cores.
#pragma once

#include <set>

#include "observe/sanitizer/accesses.hpp"
#include "observe/sanitizer/races.hpp"

namespace sim {

struct CheckOrder {
    u32 floor = 0;   // where known: no tensor lies below this in L1
    u32 poison = 0;  // the word with which buffers below the floor start
    // A bit for each buffer whose unwritten or stale bytes are to be zeros, to see if the output depends on
    // them.
    u64 zero_unwritten = 0, zero_stale = 0;
    // An instruction that is to be slow, with its transfers, to see if the output depends on the timing.
    // It is counted from its kernel's start, since the dispatcher loads a kernel elsewhere each time.
    u32 slow_core = 0, slow_role = 0, slow_offset = 0;
};

// How many runtime arguments a kernel has on a core. The dispatcher pads them, so the chip cannot tell.
struct GivenArguments {
    Coord core;
    u32 role, own, common;
};

struct Findings {
    CheckOrder order;
    std::vector<GivenArguments> arguments;
    u32 found = 0;  // numbers them, over all ledgers
    Ledger faults{found};
    Ledger suspects{found};   // unwritten data was read, which is a fault only if the output depends on it
    Ledger undecided{found};  // races, likewise
    Ledger clues{found};      // what a right kernel may do too, and which explains a wrong one
    Ledger lapses{found};     // likewise, but each explains only the faults that it can bring about
    std::vector<Fault> uses;  // of the units' set-up
    std::set<std::tuple<Place, Place, const Kernel*, i32>> known_uses;
    Accesses accesses;
    Races races{faults, undecided};
    u32 buffers = 0;

    // The members of a `Checked` of ttprobe_sim/findings.py, but for the accesses.
    void write(Json& json, bool has_ended) const {
        json.key("faults").array([&] { faults.write(json, has_ended); });
        json.key("suspects").array([&] { suspects.write(json, has_ended); });
        json.key("races").array([&] { undecided.write(json, has_ended); });
        json.key("clues").array([&] { clues.write(json, has_ended); });
        json.key("lapses").array([&] { lapses.write(json, has_ended); });
        json.key("uses").array([&] {
            for (const Fault& use : uses) use.write(json);
        });
    }
};

}  // namespace sim
