// Where in its program a RISC-V is, with the calls that led there.
#pragma once

#include <compare>
#include <map>
#include <vector>

#include "base/bits.hpp"

namespace sim {

class Processor;

struct Place {
    u32 pc = 0;
    u32 calls = 0;  // in the chip's CallTree
    auto operator<=>(const Place&) const = default;
};

struct Actor {
    Processor* processor = nullptr;
    Place place;
    auto operator<=>(const Actor&) const = default;
};

// Gives each stack of calls one number. 0 is the empty one.
class CallTree {
public:
    Place caller(u32 calls) const { return nodes_[calls].caller; }

    u32 call(Place from) {
        const u32 depth = nodes_[from.calls].depth;
        if (depth == kDeepest) return from.calls;
        const auto [entry, is_new] = numbers_.try_emplace(from, nodes_.size());
        if (is_new) nodes_.push_back({from, depth + 1});
        return entry->second;
    }

private:
    static constexpr u32 kDeepest = 24;
    struct Node {
        Place caller;
        u32 depth = 0;
    };

    std::vector<Node> nodes_{Node{}};
    std::map<Place, u32> numbers_;
};

}  // namespace sim
