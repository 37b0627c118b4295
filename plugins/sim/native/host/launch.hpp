// One program's run, from its go signal until its last core is done, with those that observe it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "chip/chip.hpp"
#include "observe/sanitizer/findings.hpp"

namespace sim {

// How the launches are to be run, and what they are to be observed for.
struct Orders {
    u32 l1_base = 0;
    std::optional<CheckOrder> check;
    std::vector<GivenArguments> arguments;
    bool profiles = false;
    bool back_to_back = false;  // as the dispatcher sends them. Otherwise each waits until the chip is quiet
};

class Launch {
public:
    // The go signal is about to be sent.
    Launch(Chip& chip, Kernels& kernels, const Orders& orders, Request& go);

    // That kernel has seen a go signal.
    void starts(Processor& processor);
    // Another program runs beside it, on a sub-device, so what is seen can no longer be put down to one.
    void lose_track();
    bool is_done() const;

    // Whether a kernel waits for the host: to empty its print buffer, or for ttnn's watcher to report it.
    bool waits_for_host(bool has_watcher) const;
    // It grows while packets are sent, Tensix instructions issued, or pages pushed and popped.
    u64 work() const;
    Cycle cycles() const { return chip_.now() - began_; }
    // A kernel that is not seen to wait.
    Processor* busy_processor() const;

    bool has_faults() const { return findings && findings->order.floor != 0 && !findings->faults.empty(); }
    // A `Launch` of ttprobe_sim/findings.py.
    void write(Json& json, std::vector<i32>& timeline);
    // The members of a `Stopped`: what the checks had found, and the waits of a deadlock.
    void write_stop(Json& json, bool is_deadlock) const;

    std::unique_ptr<Findings> findings;

private:
    void add(Core& core);
    void observe(Core& core, const Orders& orders);
    Extent kernel_cycles() const;

    Chip& chip_;
    Kernels& kernels_;
    Held go_;
    u32 l1_base_;
    bool profiles_, tracks_late_;
    bool is_partly_seen_ = false;
    std::vector<Core*> members_;
    std::vector<std::unique_ptr<Tracker>> trackers_;
    Cycle began_;
};

}  // namespace sim
