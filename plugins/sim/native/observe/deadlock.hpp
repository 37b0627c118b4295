// Says who waits for what in a deadlock, and who should have supplied it.
#pragma once

#include <span>
#include <vector>

#include "observe/tracker.hpp"

namespace sim {

// First the waits that no other explains, then those in a circle, then those that follow from these.
std::vector<Fault> explain_deadlock(std::span<const std::unique_ptr<Tracker>> trackers);

}  // namespace sim
