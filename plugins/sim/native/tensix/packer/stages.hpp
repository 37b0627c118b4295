// The stages of the packer's pipeline, in order.
#pragma once

#include "tensix/packer/state.hpp"

namespace sim {
struct Backend;
}

namespace sim::packer {

// Of the packer with that index.
const Settings& read_settings(Packer& packer, u32 index, Arch arch,
                              const std::array<u32, Config::kWords>& bank);

[[noreturn]] void refuse(const Conversion& how, const char* detail = "");

// From Dst's bits, at the top of each word, to L1's at the bottom. A block format's are laid out as BF16.
void convert(const Conversion& how, Noise& noise, Values& values);

// Turns a row of those into a block, and returns its exponent.
u8 share_exponent(const Conversion& how, Noise& noise, const u32* row, u8* block);

// Adds whole lines of what L1 holds to those that arrive.
void accumulate(const Conversion& how, const u8* held, u8* arriving, u32 size);

// Where the configuration puts that packer's tile, past its header.
u32 target_line(const Backend& backend, u32 thread, u32 index);
// A tile's way to L1. Values of a block format come in whole rows, and closing pads the last line with zeros.
void open(Packer& packer, u32 line);
void write_values(Backend& backend, Packer& packer, Values& values, u32 count);
void close(Backend& backend, Packer& packer, u32 thread);

}  // namespace sim::packer
