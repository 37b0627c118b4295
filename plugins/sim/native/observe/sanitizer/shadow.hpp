// For each byte of a memory, the number of the access that last touched it.
#pragma once

#include <map>

#include "observe/buffers.hpp"

namespace sim {

class Shadow {
public:
    template <class Visit>
    void visit(Extent bytes, const Visit& each) const {
        for (auto run = runs_.upper_bound(bytes.start); run != runs_.end() && run->second.start < bytes.end;
             ++run) {
            each(run->second.access);
        }
    }

    void set(Extent bytes, u32 access) {
        auto run = runs_.lower_bound(bytes.start);
        if (run != runs_.end() && run->first == bytes.start && run->second.access != access) ++run;
        if (run != runs_.end() && run->second.start <= bytes.start) {
            if (run->second.access == access) {
                if (run->first >= bytes.end) return;
                bytes.start = run->second.start;
            } else if (run->second.start < bytes.start) {
                runs_.emplace_hint(run, bytes.start, run->second);
            }
        }
        Runs::node_type spare;  // most accesses only make a run longer, which then needs no new memory
        while (run != runs_.end() && run->first <= bytes.end) spare = runs_.extract(run++);
        if (run != runs_.end() && run->second.start < bytes.end) run->second.start = bytes.end;
        if (spare.empty()) {
            runs_.emplace_hint(run, bytes.end, Run{bytes.start, access});
        } else {
            spare.key() = bytes.end;
            spare.mapped() = {bytes.start, access};
            runs_.insert(run, std::move(spare));
        }
    }

private:
    struct Run {
        i64 start;
        u32 access;
    };

    using Runs = std::map<i64, Run>;  // by their ends
    Runs runs_;
};

}  // namespace sim
