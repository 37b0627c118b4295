// Transfers in flight. One counts as in flight until its core has seen that it is not, as a barrier does. So
// a missing barrier is found even where the data happened to be in time.
#pragma once

#include <vector>

#include "observe/sanitizer/ledger.hpp"

namespace sim {

inline Extent near_end(const Request& request) {
    return {i64(request.local), i64(request.local + request.size)};
}
inline Extent far_end(const Request& request) {
    return {i64(request.remote), i64(request.remote + request.size)};
}

class Flights {
public:
    Flights(Tracker& tracker, Ledger& ledger) : tracker_(tracker), ledger_(ledger) {}

    void issues(Request& request, bool to_a_tensor);
    void expects(Request& request) { incoming_.add(request, far_end(request)); }
    void receives(Request& request);
    void sees_counter(u32 noc, u32 counter);
    // It loads a word that another may have written, by which it could learn of all that has landed.
    void hears(const Processor& processor, bool is_signal);

    void pushes(const Actor& actor, const Buffer& buffer, Extent bytes);
    void pops(const Actor& actor, const Buffer& buffer, Extent bytes);
    void uses(const Actor& actor, const Deed& deed, const Buffer* buffer, Extent bytes);
    void overwrites(const Actor& actor, const Deed& deed, const Buffer* buffer, Extent bytes);
    // Over the NoC, by this core or another.
    void is_read(const Actor& actor, Extent bytes);
    void ends(const Processor& processor);

private:
    struct Transfers {
        static constexpr size_t kMostKept = 512;
        struct Entry {
            Extent bytes;
            Held request;
        };
        std::vector<Entry> all;  // the oldest first

        void add(Request& request, Extent bytes) {
            if (all.size() == 2 * kMostKept) all.erase(all.begin(), all.begin() + kMostKept);
            all.push_back({bytes, Held(request)});
        }
        template <class Test>
        bool drop(const Test& test) {
            return std::erase_if(all, [&](const Entry& each) { return test(*each.request); }) != 0;
        }
        template <class Test>
        const Request* find(Extent bytes, const Test& test) const {
            for (const Entry& each : all) {
                if (each.bytes.overlaps(bytes) && test(*each.request)) return &*each.request;
            }
            return nullptr;
        }
        const Request* find(Extent bytes) const {
            return find(bytes, [](const Request&) { return true; });
        }
    };

    Text name(const Buffer* buffer, Extent bytes) const;

    Tracker& tracker_;
    Ledger& ledger_;
    Transfers reads_, writes_, atomics_, incoming_;
    Transfers outputs_;  // writes to tensors, until they are acknowledged; no other core waits for those
    std::array<Transfers, 2>
        unheard_;  // by role: others' writes that have landed since it last looked at a signal
};

}  // namespace sim
