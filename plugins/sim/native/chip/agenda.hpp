// What is to happen in later cycles. Events of one cycle happen in the order in which they were set.
#pragma once

#include <array>
#include <bit>
#include <vector>

#include "base/bits.hpp"

namespace sim {

class Agenda {
public:
    Cycle now = 0;

    bool empty() const { return pending_ == 0; }

    // Calls `(owner.*kMethod)(argument)` then, or in the next cycle if that has passed.
    template <auto kMethod, class Owner, class Argument>
    void at(Cycle cycle, Owner& owner, Argument& argument) {
        const auto call = [](void* on, void* with) {
            (static_cast<Owner*>(on)->*kMethod)(*static_cast<Argument*>(with));
        };
        add({cycle > now ? cycle : now + 1, call, &owner, &argument});
    }

    // No event comes before this cycle.
    Cycle next() const {
        if (empty()) return kNever;
        for (Cycle cycle = now + 1;; cycle = (cycle | 63) + 1) {
            const u64 later = used_[cycle % kSlots / 64] >> (cycle % 64);
            if (later != 0) return cycle + std::countr_zero(later);
        }
    }

    void run() {
        const u32 slot = now % kSlots;
        if (slots_[slot].empty()) return;
        running_.swap(slots_[slot]);
        used_[slot / 64] &= ~(u64{1} << slot % 64);
        pending_ -= running_.size();
        for (const Event& event : running_) {  // one for a later turn of the wheel goes back
            if (event.cycle > now) add(event);
        }
        for (const Event& event : running_) {
            if (event.cycle <= now) event.call(event.owner, event.argument);
        }
        running_.clear();
    }

private:
    static constexpr u32 kSlots = 2048;
    struct Event {
        Cycle cycle;
        void (*call)(void*, void*);
        void *owner, *argument;
    };

    void add(const Event& event) {
        const u32 slot = event.cycle % kSlots;
        slots_[slot].push_back(event);
        used_[slot / 64] |= u64{1} << slot % 64;
        ++pending_;
    }

    std::array<std::vector<Event>, kSlots> slots_;
    std::array<u64, kSlots / 64> used_{};
    std::vector<Event> running_;
    size_t pending_ = 0;
};

}  // namespace sim
