// The Tensix instructions: each one's unit, what it waits for, and its cycles (the units' pages of the ISA).
#pragma once

#include <array>

#include "base/arch.hpp"
#include "base/bits.hpp"

namespace sim {

enum class Unit : u8 {
    kNone,
    kMatrix,
    kVector,
    kUnpacker,
    kPacker,
    kScalar,
    kCounters,
    kConfig,
    kMover,
    kSync
};

struct Opcode {
    enum Trait : u8 {
        kNeedsA = 1,
        kNeedsB = 2,
        kNeedsBoth = 3,
        kReadsDst = 4,
        kMayReadDst = 8,  // if it is told to add to it
        kWritesDst = 16,
        kIsUpkeep = 32,       // it keeps its unit's counters, and computes nothing
        kHoldsThread = 64,    // its thread goes on only when it has left the pipeline
        kReadsTwoGprs = 128,  // which takes a cycle more, unless they are of one group of four
    };

    const char* name = nullptr;  // null for a number that is no instruction
    Unit unit = Unit::kNone;
    u8 latency = 1;  // until it has left its unit's pipeline
    u8 cycles = 1;   // until its unit takes the next
    u8 traits = 0;
    u8 excludes = 0;     // for how many cycles after it its unit takes only more of the same
    u16 blocked_by = 0;  // the bits of a wait's block mask that hold it at the gate
};

// Those that the front end itself must know.
enum OpcodeNumber : u8 {
    kMop = 0x01,
    kNop = 0x02,
    kMopConfig = 0x03,
    kReplay = 0x04,
    kResourceDeclare = 0x05,
    kSetValid = 0x57,
    kMutexGet = 0xA0,
    kMutexRelease = 0xA1,
    kStallWait = 0xA2,
    kSemaphoreInit = 0xA3,
    kSemaphorePost = 0xA4,
    kSemaphoreGet = 0xA5,
    kSemaphoreWait = 0xA6,
    kSetThreadConfig = 0xB2,
};

using Opcodes = std::array<Opcode, 256>;
const Opcodes& opcodes_of(Arch arch);

}  // namespace sim
