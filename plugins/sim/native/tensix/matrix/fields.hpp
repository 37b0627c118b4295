// Where the chips keep the matrix unit's settings (cfg_defines.h).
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
constexpr std::array<ConfigField, 2> kNoImpliedFormat{{{2, 0, 1}, {3, 0, 1}}};  // Blackhole's
constexpr std::array<ByArch<ConfigField>, 2> kFirstFace{{{{5, 0, 2}, {3, 0, 2}}, {{6, 0, 2}, {4, 0, 2}}}};
constexpr std::array<ByArch<ConfigField>, 2> kKeepsBank{{{{7, 0, 1}, {5, 0, 1}}, {{7, 1, 1}, {5, 1, 1}}}};
constexpr ByArch<ConfigField> kFirstPhase{{11, 0, 2}, {6, 0, 2}};
constexpr ByArch<ConfigField> kForcesFp16{{55, 0, 1}, {56, 0, 1}};

// The words of address modifier 0. Wormhole leaves a word between those for the sources.
constexpr ByArch<u32> kSourceSteps{12, 7}, kSourceStepsSpacing{1, 2}, kDstSteps{28, 23};
// Wormhole's alone, whose instructions name only four modifiers.
constexpr u32 kBiasSteps = 48;
constexpr ConfigField kUsesUpperModifiers{2, 0, 1};

}  // namespace sim::matrix
