// The origin of each register: the tensor's address, or the circular buffer's pointer, that is in it.
// Origins add and subtract as the values do, so the distance between two buffers, added to the first, has
// the second as its origin. A sum that is no known origin means nothing.
#pragma once

#include <array>

#include "riscv/decode.hpp"

namespace sim {

using Origin = u64;
constexpr u32 kLeastAddress = 0x10000;

struct Origins {
    std::array<Origin, kSink + 1> of{};
    std::array<Origin, 2048> spilled{};  // for each word of the RISC-V's own memory

    void compute(const Instruction& instruction, u32 result) {
        const Origin a = of[instruction.rs1], b = of[instruction.rs2];
        const Op op = instruction.op;
        Origin& origin = of[instruction.rd];
        if (op == Op::kAdd || op == Op::kOr || (op == Op::kAnd && result >= kLeastAddress)) {
            origin = a + b;
        } else if (op == Op::kSub) {
            origin = a - b;
        } else {
            origin = op >= Op::kSh1add && op <= Op::kSh3add ? b : 0;
        }
    }
};

}  // namespace sim
