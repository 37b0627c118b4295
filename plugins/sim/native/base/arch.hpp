// Which chip's ISA. Only what the two do differently asks.
#pragma once

#include "base/bits.hpp"

namespace sim {

enum class Arch : u8 { kBlackhole, kWormhole };

}  // namespace sim
