// How a core waits for the semaphores that others signal. A wait that is missing or too short lets both sides
// run ahead, so that each seems to race the other. What is noted here says which of them is at fault.
#pragma once

#include <map>

#include "observe/sanitizer/findings.hpp"

namespace sim {

class Handshakes {
public:
    Handshakes(Tracker& tracker, Findings& findings) : tracker_(tracker), findings_(findings) {}

    void receives(const Request& request);
    void loads(Processor& processor, u32 address);
    void stores(const Actor& actor, u32 address);
    void concludes(bool has_ended);

private:
    struct Wait {
        Actor actor;
        u32 value;  // the least with which it ends
    };
    struct Semaphore {
        std::map<u32, Actor> signallers;  // by core
        bool is_counted = false, is_read = false;
        std::optional<Wait> wait;           // the last that ended, unless the semaphore was set since
        std::optional<Wait> highest_reset;  // of the waits that a reset followed
        Actor setter;
        u32 sets = 0;
    };

    void check_overshoot(Processor& processor, u32 address, const Semaphore& semaphore);

    Tracker& tracker_;
    Findings& findings_;
    std::map<u32, Semaphore> semaphores_;  // by address
};

}  // namespace sim
