// The stages of the packer's pipeline, in order.
#pragma once

#include "tensix/packer/state.hpp"

namespace sim::packer {

const Settings& read_settings(PackerState& state, const std::array<u32, Config::kWords>& words);

[[noreturn]] void refuse(const Conversion& how, const char* detail = "");

// From Dst's bits, at the top of each word, to L1's at the bottom. A block format's are laid out as BF16.
void convert(const Conversion& how, Noise& noise, Values& values);

// Turns a row of those into a block, and returns its exponent.
u8 share_exponent(const Conversion& how, Noise& noise, const u32* row, u8* block);

// Adds whole lines of what L1 holds to those that arrive.
void accumulate(const Conversion& how, const u8* held, u8* arriving, u32 size);

}  // namespace sim::packer
