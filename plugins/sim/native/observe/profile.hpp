// Adds a launch's samples up, and finds the chain of work that its end had to wait for.
#pragma once

#include <span>
#include <vector>

#include "observe/tracker.hpp"

namespace sim {

// Writes the members of `Sampled` in ttprobe_sim/findings.py, for the cycles in which the kernels ran.
// Its long lists go to the end of `timeline`, and the JSON says where.
void write_profile(Json& json, std::span<const std::unique_ptr<Tracker>> trackers, Extent kernels,
                   std::vector<i32>& timeline);

}  // namespace sim
