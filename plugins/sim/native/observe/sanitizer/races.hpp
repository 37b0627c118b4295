// Whether anything orders two cores' accesses to the same bytes, whichever came first in this run.
//
// Each core has a vector clock. Its own entry, the epoch, goes up with each signal that it sends, and a load
// of the signalled word takes in the sender's clock. A write over the NoC has landed only for who knows of
// its acknowledgement, or of a signal that followed it on the same virtual channel.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "observe/sanitizer/ledger.hpp"
#include "observe/sanitizer/shadow.hpp"

namespace sim {

class Races {
public:
    // What can be no right program's goes to `sure`. The rest is a fault only if another timing changes the
    // output.
    Races(Ledger& sure, Ledger& undecided) : sure_(sure), undecided_(undecided) {}

    void add(const Core& core);

    // On its own core.
    void touches(const Actor& actor, const Deed& deed, Extent bytes);
    void loads_word(const Processor& processor, u32 address);
    void stores_word(const Actor& actor, u32 address, u32 value);
    // A wait has ended that no other value would have ended.
    void awaits_exactly(const Actor& actor, u32 address, u32 value);

    void issues(Request& request);
    void receives(const Request& request, Core& core);
    void is_answered(const Request& request);
    void sees_acknowledgements(const Core& core, u32 noc);

private:
    using Clock = std::vector<i32>;
    static constexpr u32 kLocal = ~0U;

    struct Access {
        Actor actor;
        const Deed* deed;
        i32 epoch;
        u32 channel = kLocal;
        u32 unanswered = 0;
        i32 acknowledged = 0;  // the epoch in which its core saw that
    };
    struct Memory {
        Shadow reads, writes;
    };
    // A semaphore, or a flag.
    struct Word {
        Clock unread;
        std::map<std::pair<u32, u32>, i32> carried;  // by sender and channel: the latest epoch that has come
        struct Setting {
            Actor actor;
            i32 epoch = 0;
            std::optional<u32> value;  // none for an atomic
            Actor follows;             // the signal that its core had just sent, if it had
        };
        Setting store, signal;  // the last by its own core, and by another
        Setting exact_wait;     // unless its own core has changed it since
    };
    struct Member {
        Clock clock;
        std::map<u32, Word> words;
        // By sender and channel: what it sent up to that epoch was known here to have landed in this one.
        std::map<std::pair<u32, u32>, std::vector<std::pair<i32, i32>>> landed;
        std::vector<u32> unacknowledged;
        std::map<std::tuple<Actor, const Deed*, u32, u32>, u32> latest;
        Actor last_signal;  // until it next hears of another core
    };

    Member& member(const Core& core) { return members_[core.number]; }
    u32 access(const Actor& actor, const Deed& deed, u32 channel, u32 transaction = 0);
    void check(u32 number, Tile& tile, Extent bytes);
    bool is_known(const Access& earlier, const Core& by, const Tile& where);
    void report(const Access& earlier, const Access& later, Tile& tile, Extent bytes);
    void report(const Word::Setting& store, const Word::Setting& signal, Core& core, u32 address,
                bool is_late);
    void signals(Request& request);
    void check_exact_wait(const Request& request, Core& core, Word& word);

    Ledger &sure_, &undecided_;
    u32 cores_ = 0;
    std::vector<Member> members_;  // by core
    std::map<const void*, Memory> memories_;
    std::deque<Access> accesses_;
};

}  // namespace sim
