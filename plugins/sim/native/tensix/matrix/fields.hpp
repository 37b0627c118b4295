// Where Blackhole keeps the matrix unit's settings (cfg_defines.h).
#pragma once

#include "tensix/registers.hpp"

namespace sim::matrix {

// In a bank. Pairs are for SrcA and SrcB.
constexpr std::array<ConfigField, 2> kFormat{{{1, 17, 4}, {1, 21, 4}}};
constexpr std::array<ConfigField, 2> kOverridesFormat{{{0, 4, 1}, {0, 9, 1}}};
constexpr std::array<ConfigField, 2> kOverridingFormat{{{0, 0, 4}, {0, 5, 4}}};
constexpr ConfigField kRoundsStochastically{1, 0, 1};
constexpr ConfigField kFp32Dst{1, 29, 1};
constexpr ConfigField kIntegerMath{1, 31, 1};
constexpr ConfigField kNoZeroFlags{2, 0, 1};
constexpr ConfigField kNoDstFlags{2, 1, 1};
constexpr ConfigField kDstBase{6, 0, 16};

// In a thread's words.
constexpr ConfigField kDstOffset{1, 0, 12};
constexpr std::array<ConfigField, 2> kNoImpliedFormat{{{2, 0, 1}, {3, 0, 1}}};
constexpr std::array<ConfigField, 2> kFirstFace{{{5, 0, 2}, {6, 0, 2}}};
constexpr std::array<ConfigField, 2> kKeepsBank{{{7, 0, 1}, {7, 1, 1}}};
constexpr ConfigField kFirstPhase{11, 0, 2};
constexpr ConfigField kForcesFp16{55, 0, 1};
constexpr u32 kSourceSteps = 12, kDstSteps = 28;  // the words of address modifier 0

}  // namespace sim::matrix
