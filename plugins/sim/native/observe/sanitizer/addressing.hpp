// Whether a kernel's commands name the cores that it means, and its barriers count what it really sent.
#pragma once

#include "observe/sanitizer/findings.hpp"

namespace sim {

class Addressing {
public:
    Addressing(Tracker& tracker, Findings& findings)
        : tracker_(tracker), ledger_(findings.faults), lapses_(findings.lapses) {}

    // Returns false for a command that is astray, of which no more need be said.
    bool issues(const Request& request);
    void sees_counter(Processor& processor, u32 address);
    void ends(Processor& processor);

private:
    struct Multicast {
        Actor actor;
        i64 cores;
        i32 drift;  // before it: the kernel's count of answers, less the true one
    };
    // One RISC-V's use of one NoC.
    struct Use {
        bool is_its_own =
            false;  // it read the counters before it sent anything, as a kernel does at its start
        std::optional<Actor> first;
        Actor last;
        // By whether they are writes: the multicasts since its count was last seen to be right.
        std::array<std::vector<Multicast>, 2> multicasts;
    };

    bool multicasts(const Request& request);
    std::optional<i32> drift(Processor& processor, u32 noc, bool of_writes, u32 due) const;
    void sees_idle_noc(Processor& processor, u32 address, u32 noc);
    void check_count(Processor& processor, u32 address, Use& use, bool of_writes);
    // `more` is the drift after the last of them. Returns whether it could tell which is wrong.
    bool blame(const std::vector<Multicast>& multicasts, i64 more, const Actor& barrier);

    Tracker& tracker_;
    Ledger &ledger_, &lapses_;
    std::array<std::array<Use, 2>, kProcessors> uses_;
    // By NoC and whether they are writes: what the counter will show once all have been answered.
    std::array<std::array<std::optional<u32>, 2>, 2> due_;
};

}  // namespace sim
