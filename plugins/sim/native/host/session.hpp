// The chip as one host process drives it. It does all that it can with each command before the host gives
// the next, so that no cycle depends on the host's speed. A stop ends the process.
#pragma once

#include <deque>
#include <memory>
#include <set>

#include "host/dispatcher.hpp"
#include "host/launch.hpp"
#include "host/shared_pages.hpp"
#include "host/window.hpp"

namespace sim {

class Session final : Listener {
public:
    explicit Session(HostMemory host);

    void read(const Windows::Target& target, u8* to, u32 size);
    void write(const Windows::Target& target, const u8* from, u32 size);
    void clock();
    void run_back_to_back(bool is_on);
    // Reports why the simulation cannot go on, and ends the process. Null is a deadlock.
    void give_up(const Stop* stop);

    // A JSON list of the launches that have ended since the last call.
    const char* take_launches();
    const char* accesses_by_core(u32 launch, u32 group);

    Chip chip;
    Windows windows;
    Dispatcher dispatcher;
    Orders orders;
    std::deque<CheckOrder> next_checks;  // for the next launches, in place of the usual order
    std::vector<i32> timeline;

private:
    bool holds(Request& request) override;
    void starts(Processor& processor) override;
    // Returns whether there is more to do.
    bool run();
    bool run_turn();
    void begin_launch(Request& go);
    void end_launch();
    void restart_processors();
    void report_progress();
    void write_file(const char* name, const Json& json) const;
    [[noreturn]] void exit() const;

    Text scratch_;
    bool has_watcher_, has_prints_;
    Kernels kernels_;
    SharedPages shared_pages_;
    std::unique_ptr<Launch> launch_;
    std::deque<Request*> held_;  // go signals
    u64 launches_ = 0, idle_clocks_ = 0;
    double idle_since_ = 0;

    Text ended_, answer_;
    std::vector<std::unique_ptr<Findings>> findings_, taken_findings_;

    double next_report_ = 0;
    u64 work_ = 0;
    Cycle last_work_ = 0;

    // After a stop, ttnn may still fetch what the kernels printed before it.
    Text last_words_;
    double exit_by_ = 0;
    std::set<std::pair<const Tile*, u64>> visited_;
};

}  // namespace sim
