// A Tensix thread's way from its RISC-V to its wait gate: the MOP expander, and then the replay expander.
#pragma once

#include <array>

#include "base/arch.hpp"
#include "base/ring.hpp"
#include "riscv/calls.hpp"

namespace sim {

struct Pushed {
    u32 word = 0;
    bool is_last = true;  // of those that one push expands to
    Place place;
};

class Frontend {
public:
    bool has_room() const { return tracked_ < kMostTracked && !pushed_.full(); }
    bool empty() const { return !has_next_; }
    bool is_expanding_macro() const { return macros_ != 0; }

    void push(u32 word, Place place);
    // The instruction at the gate. One that only fills the replay buffer shows as a NOP, for its cycle.
    const Pushed& next() const { return next_; }
    void pop();

    Arch arch = Arch::kBlackhole;
    std::array<u32, 9> macro_config{};

private:
    static constexpr u32 kMostTracked = 29;  // PushTensixInstruction.md

    // A MOP as it is expanded (MOPExpander.md).
    struct Macro {
        bool is_active = false, has_two_loops = false;
        Place place;
        std::array<u32, 9> config{};
        u32 mask = 0, outer = 0, inner = 0, round = 0, step = 0;

        void start(const Pushed& instruction, const std::array<u32, 9>& words, u32 mask_high, Arch arch);
        u32 steps() const;  // of this round
        u32 word() const;
    };

    void expand();
    void advance();

    bool has_next_ = false;
    Pushed next_;
    u32 tracked_ = 0, macros_ = 0, mask_high_ = 0;
    u32 replay_index_ = 0, to_play_ = 0, to_record_ = 0;
    bool runs_recorded_ = false;
    Pushed replay_;
    Macro macro_;
    Ring<Pushed, 8> expanded_;
    Ring<Pushed, 32> pushed_;
    std::array<u32, 32> recorded_{};
};

}  // namespace sim
