// Notes, whenever it may have changed, where each of a core's five processors is and what it waits for.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "observe/lookahead.hpp"
#include "observe/tracker.hpp"

namespace sim {

// What a processor waits for.
struct Reason {
    enum Kind : u8 { kNothing, kThread, kData, kRoom, kWord, kCommand, kReads, kWrites, kAtomics };
    Kind kind = kNothing;
    u32 which = 0;  // the thread, the buffer or the address
    auto operator<=>(const Reason&) const = default;
};

// What a processor is at.
struct Step {
    Place place;
    Reason reason;
    const Processor* supplier;  // whose work ended the wait; null for a wait on its own transfers
    auto operator<=>(const Step&) const = default;
};

// One processor's steps over time. A launch has tens of millions, so each takes eight bytes.
class History {
public:
    struct Span {
        Cycle start, end;
        u32 step;  // in steps()
    };

    void add(Cycle start, Cycle end, const Step& step);
    const std::vector<Step>& steps() const { return steps_; }
    // The last that starts before that cycle.
    std::optional<Span> before(Cycle cycle) const;
    size_t count_before(Cycle cycle) const;

    template <class Visit>
    void each(const Visit& visit) const {
        for (size_t at = 0; at < marks_.size(); ++at) {
            if (marks_[at].step != kIdle) visit(span(at));
        }
    }

private:
    static constexpr u32 kIdle = (1U << 24) - 1;
    // It lasts until the next, and the last is idle.
    struct Mark {
        u64 start : 40, step : 24;
    };

    Span span(size_t at) const {
        return {Cycle(marks_[at].start), Cycle(marks_[at + 1].start), u32(marks_[at].step)};
    }

    std::deque<Mark> marks_;
    std::vector<Step> steps_;
    std::map<Step, u32> numbers_;
};

class Sampler {
public:
    explicit Sampler(Tracker& tracker);
    ~Sampler();

    void loads(Processor& processor, u32 address);
    void issues(const Request& request);
    void is_answered(const Request& request);
    void sample(Cycle now);
    void finish(Cycle now);

    const History& history(Role role) const { return tracks_[role].history; }
    // Which of these it did.
    enum Traffic : u8 { kReads, kWrites, kSignals, kMulticasts };
    bool has(Role role, Traffic traffic) const { return tracks_[role].traffic[traffic]; }
    // The most transfers that were in flight as a wait for them began there.
    i64 in_flight(Role role, Place place) const;
    Text describe(Reason reason) const;

    u64 noc_bytes = 0, dram_bytes = 0;
    u64 matrix_cycles = 0, vector_cycles = 0;

private:
    static constexpr u32 kBusy = ~0U;

    struct State {
        Place place;
        u32 awaited;  // a thread's number, an address, or kBusy
        bool operator==(const State&) const = default;
    };
    struct Polled {
        u32 address, pc, value;  // as the wait went on
    };
    struct Track {
        History history;
        std::array<bool, 4> traffic{};
        std::optional<State> state, wait;
        Cycle since = 0;
        std::vector<Polled> loop;
        std::optional<u32> ended_by;
        std::map<u32, std::pair<u32, u64>>
            loads;  // by instruction: its last address, and the effects till then
        Request::Kind last_kind = Request::kRead;
        std::array<i64, 3> unanswered{};
        std::map<Place, i64> in_flight;
    };

    std::optional<State> state_of(Processor& processor, Cycle now);
    void close(Processor& processor, Cycle now);
    std::pair<Reason, const Processor*> reason_for(const Processor& processor, u32 awaited);

    Tracker& tracker_;
    std::array<Track, kProcessors> tracks_;
};

}  // namespace sim
