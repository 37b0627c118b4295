#pragma once

#include <array>

#include "tensix/registers.hpp"

namespace sim {
namespace vector {

constexpr u32 kLanes = 32, kRowLanes = 8;  // four rows of eight

using Words = std::array<u32, kLanes>;
using Mask = u32;  // a bit for each lane
constexpr Mask kEveryLane = ~0U;

// Registers from 8 to 15 are constants. Only what SFPLOADMACRO schedules can name the last.
constexpr u32 kWritable = 8, kStaging = 16;

// A decoded instruction, with the ISA's names. It reads VA, VB and VC: where its page reads VD,
// one of those is VD too, unless SFPLOADMACRO has replaced it.
struct Op {
    u32 word = 0;
    u8 opcode = 0, mode = 0, va = 0, vb = 0, vc = 0, vd = 0;
    u8 target = 0;    // of its result: VD, or the staging register
    u16 address = 0;  // in Dst, for a load or a store

    u32 imm12() const { return sign_extend(field(word, 12, 12), 12); }
    u32 imm16() const { return field(word, 8, 16); }
};

struct Condition {
    Mask flags = kEveryLane;
    bool uses_flags = true;
};

// Results that reach their registers together, at the end of a cycle.
template <u32 kCapacity>
struct Writes {
    alignas(64) std::array<Words, kCapacity> values{};
    std::array<u32, kCapacity> targets{};
    std::array<Mask, kCapacity> lanes{};
    u32 count = 0;
};

// SFPSWAP compares in one cycle, and moves in the next.
struct Swap {
    Op op;
    Mask enabled = 0, swapped = 0;
};

class Random {
public:
    void seed(u32 value);
    Words draw(Mask lanes);

private:
    Words state_{};
};

enum SubUnit : u8 { kSimple, kMad, kRound, kStore, kLoad };

// LoadMacroConfig, and the instructions that SFPLOADMACRO has put off.
struct Macros {
    enum Word : u8 { kTemplates = 0, kSequences = 4, kMisc = 8 };
    static constexpr u32 kDelays = 8;

    std::array<std::array<u32, kRowLanes>, kMisc + 1> words{};
    bool lanes_differ = false;

    // A ring for each sub-unit but the loading one. Bit 8 * sub-unit + delay says that a place is taken.
    std::array<std::array<Op, kDelays>, kLoad> waiting{};
    u32 head = 0, taken = 0;
};

}  // namespace vector

struct VectorState {
    explicit VectorState(Arch arch);

    bool is_wormhole() const { return arch == Arch::kWormhole; }

    Arch arch;
    alignas(64) std::array<vector::Words, vector::kStaging + 1> registers{};

    vector::Words config{};                     // LaneConfig
    u32 options = 0;                            // the bits that any lane's has
    std::array<vector::Mask, 12> lanes_with{};  // each of them
    vector::Mask unmasked = vector::kEveryLane;

    vector::Condition condition;
    vector::Mask enabled = vector::kEveryLane;
    std::array<vector::Condition, 8> stack;
    u32 depth = 0;

    vector::Random random;
    vector::Macros macros;

    // The most that a cycle writes: a load's 2, a swap's 4, a shuffle's 4 and a transposition's 8.
    vector::Writes<18> writes;
    // The MAD sub-unit takes a cycle longer, so it has two sets under way.
    std::array<vector::Writes<vector::kWritable>, 2> products;
    u32 newer_products = 0;
    vector::Swap swap;
    vector::Words last_rotated{};  // what SFPSHFT2 last read to rotate lanes

    Cycle next_cycle = 0;  // the one after the last that was run
    u32 held = 0;          // the registers for which an instruction would wait in that cycle
};

}  // namespace sim
