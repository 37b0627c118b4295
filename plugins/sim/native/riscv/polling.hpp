// Tells when a loop only repeats itself, so that its RISC-V can be parked until what it reads changes.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "riscv/decode.hpp"

namespace sim {

using Registers = std::array<u32, kSink + 1>;

// A sum of these stands for a memory's contents, and each store updates it in constant time.
constexpr u64 fingerprint(u32 address, u32 word) {
    const u64 mixed = (u64{address} << 32 | word) * 0x9E3779B97F4A7C15;
    return (mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9;
}

class Polling {
public:
    struct Watch {
        const u32* word;
        u32 value, address;
        Cycle offset;  // in the round
    };

    // Of anything that another could notice, or that would be different the next time.
    void note_effect() {
        ++effects;
        has_effect_ = true;
    }
    // On an Ethernet core ttnn counts the rounds of each wait, to show that it lives. Nothing needs the
    // count.
    void note_heartbeat() { beats_ = true; }
    void note_own_store(u32 address, u32 before, u32 after) {
        memory_ += fingerprint(address, after) - fingerprint(address, before);
    }
    void note_load(const u32* word, u32 address, Cycle now) {
        if (count_ < watches_.size()) watches_[count_] = {word, *word, address, now - began_};
        count_ += count_ <= watches_.size() ? 1 : 0;
    }

    // After each branch back to `pc`. A round is measured from the lowest, so a loop parks at one place.
    bool repeats(u32 pc, const Registers& x, Cycle now) {
        if (has_effect_) {
            has_effect_ = false;
            head_ = kNoHead;
            patience_ = 4;
            return false;
        }
        if (pc == head_) {
            const bool is_same =
                count_ <= watches_.size() && (beats_ ? loads_as_before() : holds_as_before(x));
            const bool is_steady = now - began_ == period_;
            streak_ = is_same ? streak_ + 1 : 0;
            period_ = now - began_;
            if (streak_ >= (is_steady ? 1 : 4)) return true;
        } else if (pc < head_ || ++others_ > patience_) {
            if (pc > head_) patience_ = std::min(2 * patience_, 4096U);
            head_ = pc;
            streak_ = 0;
            period_ = 0;
        } else {
            return false;
        }
        x_then_ = x;
        memory_then_ = memory_;
        begin_round(now);
        return false;
    }

    void begin_round(Cycle now) {
        began_ = now;
        count_ = others_ = 0;
        beats_ = false;
    }

    // The first of the last round's loads that would now give another value.
    const Watch* changed() const {
        for (u32 index = 0; index < count_; ++index) {
            if (*watches_[index].word != watches_[index].value) return &watches_[index];
        }
        return nullptr;
    }

    // The cycles from a round's start at `since` to that of the first round to see a change made `now`.
    Cycle skipped(const Watch& watch, Cycle since, Cycle now) const {
        return std::max(now - since - watch.offset + period_ - 1, Cycle{0}) / period_ * period_;
    }

    u64 effects = 0;

private:
    static constexpr u32 kNoHead = ~0U;

    bool holds_as_before(const Registers& x) const {
        return memory_ == memory_then_ && std::memcmp(x.data(), x_then_.data(), 4 * kSink) == 0;
    }

    bool loads_as_before() {
        u64 loads = 0;
        for (u32 index = 0; index < count_; ++index)
            loads += fingerprint(watches_[index].address, watches_[index].value);
        return std::exchange(loads_then_, loads) == loads;
    }

    bool has_effect_ = true, beats_ = false;
    u32 head_ = kNoHead, count_ = 0, others_ = 0, patience_ = 4, streak_ = 0;
    Cycle began_ = 0, period_ = 0;
    u64 memory_ = 0, memory_then_ = 0, loads_then_ = 0;
    Registers x_then_{};
    std::array<Watch, 32> watches_{};
};

}  // namespace sim
