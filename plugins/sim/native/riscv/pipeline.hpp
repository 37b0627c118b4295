// When a RISC-V's instructions and data are ready (BabyRISCV/README.md). It holds no value.
#pragma once

#include <algorithm>
#include <array>

#include "chip/board.hpp"
#include "riscv/decode.hpp"

namespace sim {

class Pipeline {
public:
    static constexpr Cycle kHit = 2, kL1 = 8, kAtomic = 12, kMultiply = 2;

    Pipeline(const RiscvCosts& costs, u32 cache_bytes) : costs_(costs), set_mask_(cache_bytes / 64 - 1) {}

    std::array<Cycle, kSink + 1> ready{};  // of each register
    u32 line = ~0U;                        // of four instructions, that it is in

    // When that line's instructions are here. The cache has four ways, the latest first.
    Cycle fetch(u32 next, Cycle now) {
        const bool follows = next == line + 1;
        line = next;
        std::array<u32, 4>& ways = code_[next & set_mask_];
        if (ways[0] != next + 1 && !promote(ways, next + 1)) {
            const Cycle ahead = (next % 10 + 1) * costs_.ten_lines / 10 - next % 10 * costs_.ten_lines / 10;
            now = follows ? std::max(line_came_ + ahead, now) : now + kL1;
        }
        return line_came_ = now;
    }

    // The cycles lost. A branch is predicted to go where it went last, and at first to fall through.
    Cycle branch(u32 pc, u32 target) {
        Prediction& known = predictions_[pc / 4 & (costs_.predictions - 1)];
        if ((known.pc == pc + 1 ? known.target : pc + 4) == target) return 0;
        known = {pc + 1, target};
        return costs_.misprediction;
    }

    Cycle multiply() const { return costs_.multiply; }

    static Cycle divide(Op op, u32 dividend, u32 divisor) {
        if (divisor < 2) return 2;
        const bool is_negative = (op == Op::kDiv || op == Op::kRem) && bit(dividend, 31);
        const int bits = std::bit_width(is_negative ? -dividend : dividend);
        return std::clamp((110 + 112 * bits) / 100, 6, 33);
    }

    // The first cycle in which a load of that latency can start. If that is `now`, it has started.
    Cycle start_load(Cycle now, Cycle latency) {
        if (latency <= Cycle(loads_.size())) return now;
        Cycle& slot = *std::min_element(loads_.begin(), loads_.end());
        if (slot > now) return slot;
        slot = now + latency - 1;
        return now;
    }

    // Likewise. One write to L1 waits while another is under way, and a store next to the latest joins it.
    Cycle start_store(u32 address, u32 size, Cycle now) {
        const bool is_waiting = now < std::max(port_free_, joined_ + kLinger);
        const bool is_next =
            costs_.joins_stores && address / 16 == store_address_ / 16 && address - store_address_ + 4 <= 8;
        if (store_bytes_ != 0 && !(is_waiting && is_next)) {
            const Cycle leaves = std::max(port_free_, std::min(joined_ + kLinger, now));
            if (leaves > now) return leaves;
            port_free_ = leaves + (store_bytes_ == 0xFFFF ? 1 : kPartialStore);
            store_bytes_ = 0;
        }
        store_bytes_ |= ((1U << size) - 1) << (address & (16 - size));
        store_address_ = address;
        joined_ = now;
        std::replace(data_.begin(), data_.end(), address / 16 + 1, 0U);
        return now;
    }

    bool is_cached(u32 address) const {
        return std::count(data_.begin(), data_.end(), address / 16 + 1) != 0;
    }
    void cache(u32 address) { promote(data_, address / 16 + 1); }
    void flush_data() { data_ = {}; }
    void flush_code() { code_ = {}; }

    // Accounts for rounds of a loop that were not run.
    void delay(Cycle cycles) {
        for (Cycle& cycle : ready) cycle += cycles;
        for (Cycle& cycle : loads_) cycle += cycles;
        line_came_ += cycles;
    }

private:
    static constexpr Cycle kPartialStore = 5, kLinger = 2;
    // Tags are one more than what they stand for, so that 0 is none.
    struct Prediction {
        u32 pc, target;
    };

    // Returns whether it was there.
    static bool promote(std::array<u32, 4>& ways, u32 tag) {
        u32 moving = tag;
        for (u32& way : ways) {
            std::swap(way, moving);
            if (moving == tag) return true;
        }
        return false;
    }

    RiscvCosts costs_;
    u32 set_mask_;
    Cycle line_came_ = 0, joined_ = 0, port_free_ = 0;
    u32 store_bytes_ = 0, store_address_ = 0;
    std::array<Cycle, 4> loads_{};
    std::array<u32, 4> data_{};
    std::array<std::array<u32, 4>, 64> code_{};
    std::array<Prediction, 256> predictions_{};
};

}  // namespace sim
